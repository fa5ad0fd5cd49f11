{ Kernweld vectors with counted references: what a Buffer<T> refers to, whatever its T. }
unit Compute.Storage;

{$mode delphi}

interface

uses
  Kernweld;

type
  IStorage = interface
    function Handle: pkw_array;
    function Count: Int64; { of the array's elements, which are bytes for a T that Kernweld lacks }
    function Size: Int64;
    { Its first `Elements`: itself, or a view, which keeps it alive. }
    function Prefix(const Elements: Int64): IStorage;
    { These wait, and copy all of it. }
    procedure Load(const Source: Pointer);
    procedure Save(const Destination: Pointer);
  end;

{ Zeros, for `Items` values of the type that `Info` describes. }
function NewStorage(const Info: Pointer; const ItemSize: SizeInt; const Items: UInt64): IStorage;

{ Over the host's array, which it keeps alive. }
function Borrow(const Values: TArray<double>): IStorage;

implementation

uses
  SysUtils, Compute.Common, Compute.Device;

const
  ElementSizes: array[KW_F64..KW_I64] of Int64 = (8, 4, 2, 1, 1, 4, 8);

type
  TStorage = class(TInterfacedObject, IStorage)
    FHandle: pkw_array;
    FContext: pkw_context;
    FWhole: IStorage;         { of a view }
    FValues: TArray<double>;  { if borrowed }
    destructor Destroy; override;
    function Handle: pkw_array;
    function Count: Int64;
    function Size: Int64;
    function Prefix(const Elements: Int64): IStorage;
    procedure Load(const Source: Pointer);
    procedure Save(const Destination: Pointer);
  end;

function Empty(const Owner: pkw_context; out Reference: IStorage): TStorage;
begin
  Result := TStorage.Create;
  Result.FContext := Owner;
  Reference := Result;
end;

destructor TStorage.Destroy;
begin
  kw_array_destroy(FHandle);
  inherited;
end;

function TStorage.Handle: pkw_array;
begin
  Result := FHandle;
end;

function TStorage.Count: Int64;
begin
  Result := kw_array_shape(FHandle, 0);
end;

function TStorage.Size: Int64;
begin
  Result := Count * ElementSizes[kw_array_type(FHandle)];
end;

function TStorage.Prefix(const Elements: Int64): IStorage;
var
  View: TStorage;
begin
  if Elements = Count then
    Exit(Self);
  View := Empty(FContext, Result);
  View.FWhole := Self;
  Check(kw_array_wrap(FContext, kw_array_type(FHandle), 1, @Elements, nil, kw_array_data(FHandle),
    KW_WRAP_DEVICE, @View.FHandle), FContext);
end;

procedure TStorage.Load(const Source: Pointer);
begin
  Check(kw_array_write(FHandle, kw_array_type(FHandle), Source, Count), FContext);
end;

procedure TStorage.Save(const Destination: Pointer);
begin
  Check(kw_array_read(FHandle, kw_array_type(FHandle), Destination, Count), FContext);
end;

function ElementType(const Info: Pointer): kw_type;
begin
  if Info = TypeInfo(double) then
    Result := KW_F64
  else if Info = TypeInfo(single) then
    Result := KW_F32
  else if Info = TypeInfo(Int64) then
    Result := KW_I64
  else if Info = TypeInfo(Int32) then
    Result := KW_I32
  else if Info = TypeInfo(Int8) then
    Result := KW_I8
  else
    Result := KW_U8;
end;

function NewStorage(const Info: Pointer; const ItemSize: SizeInt; const Items: UInt64): IStorage;
var
  Kind: kw_type;
  Elements: Int64;
begin
  if (ItemSize > 0) and (Items > UInt64(High(Int64) div ItemSize)) then
    raise EArgumentException.CreateFmt('a buffer cannot have %u elements', [Items]);
  Kind := ElementType(Info);
  Elements := Int64(Items) * ItemSize div ElementSizes[Kind];
  Require(kw_array_create(Context, Kind, 1, @Elements, @Empty(Context, Result).FHandle));
end;

function Borrow(const Values: TArray<double>): IStorage;
var
  Made: TStorage;
  Elements: Int64;
begin
  Made := Empty(Context, Result);
  Made.FValues := Values;
  Elements := Length(Values);
  Require(kw_array_wrap(Context, KW_F64, 1, @Elements, nil, Pointer(Values), 0, @Made.FHandle));
end;

end.
