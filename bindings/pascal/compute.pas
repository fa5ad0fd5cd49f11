{ Delphi Compute's interface, on Kernweld. docs/pascal.md has the details.

    InitializeCompute;
    Roots := Transform(Values, Func.Sqrt(_1 + 1));

  A bad argument raises EArgumentException, and any other failure EComputeError. }
unit Compute;

{$mode delphi}

interface

uses
  Compute.Common, Compute.ExprTrees, Compute.Future.Detail, Compute.OpenCL, Compute.Storage;

type
  Expr = Compute.ExprTrees.Expr;
  TLogProc = Compute.OpenCL.TLogProc;
  EComputeError = Compute.Common.EComputeError;

  ComputeDeviceSelection = (PreferCPUDevice, PreferGPUDevice);

  { A shared reference to the device's memory. T is plain data, with no strings or interfaces. }
  Buffer<T> = record
  private
    FStorage: IStorage;
    function Storage: IStorage;
    function GetNumElements: UInt64;
    function GetSize: UInt64;
    function GetHandle: CLBuffer;
  public
    { Zeros, or a copy of the data. }
    class function Create(const NumElements: UInt64): Buffer<T>; overload; static;
    class function Create(const InitialData: TArray<T>): Buffer<T>; overload; static;

    { Copies as much as both buffers hold. Like ToArray, it waits for all earlier transforms. }
    procedure CopyTo(const DestBuffer: Buffer<T>);
    { Exchanges what the two variables refer to. }
    procedure SwapWith(var OtherBuffer: Buffer<T>);

    function ToArray: TArray<T>;

    property NumElements: UInt64 read GetNumElements;
    property Size: UInt64 read GetSize; { in bytes }
    { The Kernweld array, which lasts as long as the buffer. }
    property Handle: CLBuffer read GetHandle;
  end;

  { Dropping one does not cancel its work. }
  Future<T> = record
  private
    FImpl: IFuture<T>;
    function Impl: IFuture<T>;
    function GetDone: boolean;
    function GetValue: T;
  public
    class operator Implicit(const Impl: IFuture<T>): Future<T>;
    { A future that is ready. }
    class operator Implicit(const Value: T): Future<T>;

    { Exchanges the two variables, without waiting. }
    procedure SwapWith(var OtherFuture: Future<T>);

    procedure Wait;

    property Done: boolean read GetDone;
    property Value: T read GetValue; { waits }
  end;

function Constant(const Value: double): Expr.Constant;
function Variable(const Name: string): Expr.Variable;
function ArrayVariable(const Name: string; const Count: integer): Expr.ArrayVariable;

{ Call one as f[x, y]. In a body, _k is its own argument k. The name is only for messages. }
function Func1(const Name: string; const FuncBody: Expr): Expr.Func1;
function Func2(const Name: string; const FuncBody: Expr): Expr.Func2;
function Func3(const Name: string; const FuncBody: Expr): Expr.Func3;

{ Outside a function, these are the elements of a transform's inputs. }
function _1: Expr.LambdaParam;
function _2: Expr.LambdaParam;
function _3: Expr.LambdaParam;

{ LogProc takes the device's name, and DebugLogProc the code of each expression's kernel. }
procedure InitializeCompute(const DeviceSelection: ComputeDeviceSelection = PreferGPUDevice;
  const LogProc: TLogProc = nil; const DebugLogProc: TLogProc = nil);

{ Gives the Variable, or the ArrayVariable, of this name its value in later transforms. }
procedure Bind(const Name: string; const Value: double); overload;
procedure Bind(const Name: string; const Values: array of double); overload;
procedure Unbind(const Name: string);

{ Transforms run in order, over as many elements as the first input has. This form makes its
  output; the next three fill OutputBuffer, which may be an input, and return it. }
function AsyncTransform(const InputBuffer: Buffer<double>;
  const Expression: Expr): Future<Buffer<double>>; overload;
function AsyncTransform(const InputBuffer, OutputBuffer: Future<Buffer<double>>;
  const Expression: Expr): Future<Buffer<double>>; overload;
function AsyncTransform(const InputBuffer1, InputBuffer2, OutputBuffer: Future<Buffer<double>>;
  const Expression: Expr): Future<Buffer<double>>; overload;
function AsyncTransform(const InputBuffer1, InputBuffer2, InputBuffer3,
  OutputBuffer: Future<Buffer<double>>; const Expression: Expr): Future<Buffer<double>>; overload;

{ Input is not copied: leave its elements as they are until the future is done. }
function AsyncTransform(const Input: TArray<double>;
  const Expression: Expr): Future<TArray<double>>; overload;
function Transform(const Input: TArray<double>; const Expression: Expr): TArray<double>;

implementation

uses
  SysUtils, Compute.Detail, Compute.Device, Compute.Nodes;

{ ---- Buffers ---- }

class function Buffer<T>.Create(const NumElements: UInt64): Buffer<T>;
begin
  Result.FStorage := NewStorage(TypeInfo(T), SizeOf(T), NumElements);
end;

class function Buffer<T>.Create(const InitialData: TArray<T>): Buffer<T>;
begin
  Result.FStorage := NewStorage(TypeInfo(T), SizeOf(T), Length(InitialData));
  Result.FStorage.Load(Pointer(InitialData));
end;

function Buffer<T>.Storage: IStorage;
begin
  if FStorage = nil then
    raise EArgumentException.Create('a buffer is used before it is created');
  Result := FStorage;
end;

function Buffer<T>.GetNumElements: UInt64;
begin
  Result := Storage.Size div SizeOf(T);
end;

function Buffer<T>.GetSize: UInt64;
begin
  Result := Storage.Size;
end;

function Buffer<T>.GetHandle: CLBuffer;
begin
  Result := Storage.Handle;
end;

procedure Buffer<T>.CopyTo(const DestBuffer: Buffer<T>);
begin
  CopyStorage(Storage, DestBuffer.Storage);
end;

procedure Buffer<T>.SwapWith(var OtherBuffer: Buffer<T>);
var
  Ours: IStorage;
begin
  Ours := FStorage;
  FStorage := OtherBuffer.FStorage;
  OtherBuffer.FStorage := Ours;
end;

function Buffer<T>.ToArray: TArray<T>;
begin
  Result := nil;
  SetLength(Result, NumElements);
  Storage.Save(Pointer(Result));
end;

{ ---- Futures ---- }

class operator Future<T>.Implicit(const Impl: IFuture<T>): Future<T>;
begin
  Result.FImpl := Impl;
end;

class operator Future<T>.Implicit(const Value: T): Future<T>;
begin
  Result.FImpl := TReadyFutureImpl<T>.Create(Value);
end;

function Future<T>.Impl: IFuture<T>;
begin
  if FImpl = nil then
    raise EArgumentException.Create('a future is used before it is assigned');
  Result := FImpl;
end;

function Future<T>.GetDone: boolean;
begin
  Result := Impl.Done;
end;

function Future<T>.GetValue: T;
begin
  Result := Impl.Value;
end;

procedure Future<T>.SwapWith(var OtherFuture: Future<T>);
var
  Ours: IFuture<T>;
begin
  Ours := FImpl;
  FImpl := OtherFuture.FImpl;
  OtherFuture.FImpl := Ours;
end;

procedure Future<T>.Wait;
begin
  Impl.Wait;
end;

{ ---- Expressions ---- }

function Constant(const Value: double): Expr.Constant;
begin
  Result := Compute.ExprTrees.Constant(Value);
end;

function Variable(const Name: string): Expr.Variable;
begin
  Result := Compute.ExprTrees.Variable(Name);
end;

function ArrayVariable(const Name: string; const Count: integer): Expr.ArrayVariable;
begin
  Result := Compute.ExprTrees.ArrayVariable(Name, Count);
end;

function Func1(const Name: string; const FuncBody: Expr): Expr.Func1;
begin
  Result := Compute.ExprTrees.Func1(Name, FuncBody);
end;

function Func2(const Name: string; const FuncBody: Expr): Expr.Func2;
begin
  Result := Compute.ExprTrees.Func2(Name, FuncBody);
end;

function Func3(const Name: string; const FuncBody: Expr): Expr.Func3;
begin
  Result := Compute.ExprTrees.Func3(Name, FuncBody);
end;

function _1: Expr.LambdaParam;
begin
  Result := Compute.ExprTrees._1;
end;

function _2: Expr.LambdaParam;
begin
  Result := Compute.ExprTrees._2;
end;

function _3: Expr.LambdaParam;
begin
  Result := Compute.ExprTrees._3;
end;

procedure Bind(const Name: string; const Value: double);
begin
  BindVariable(Name, ScalarCount, Value, nil);
end;

procedure Bind(const Name: string; const Values: array of double);
var
  Table: IStorage;
begin
  Table := NewStorage(TypeInfo(double), SizeOf(double), Length(Values));
  Table.Load(@Values);
  BindVariable(Name, Length(Values), 0, Table);
end;

procedure Unbind(const Name: string);
begin
  UnbindVariables(Name);
end;

{ ---- Transforms ---- }

procedure InitializeCompute(const DeviceSelection: ComputeDeviceSelection; const LogProc: TLogProc;
  const DebugLogProc: TLogProc);
begin
  OpenDevice(DeviceSelection = PreferGPUDevice, LogProc);
  DebugLog := DebugLogProc;
end;

type
  TDoubles = Buffer<double>;
  TQueuedArray = TQueuedFutureImpl<TArray<double>>;

{ The queue keeps our own futures in order, so only a program's own must be waited for. }
function BufferOf(const Pending: Future<TDoubles>): TDoubles;
begin
  if Supports(Pending.Impl, IMark) then
    Result := Pending.Impl.PeekValue
  else
    Result := Pending.Value;
end;

function Queue(const Inputs: array of IStorage; const Output: TDoubles;
  const Expression: Expr): Future<TDoubles>;
var
  Mark: IMark;
begin
  Mark := QueueTransform(Expression.Node, Inputs, Output.Storage);
  Result.FImpl := TQueuedFutureImpl<TDoubles>.Create(Output, Mark);
end;

function AsyncTransform(const InputBuffer: Buffer<double>;
  const Expression: Expr): Future<Buffer<double>>;
begin
  Result := Queue([InputBuffer.Storage], TDoubles.Create(InputBuffer.NumElements), Expression);
end;

function AsyncTransform(const InputBuffer, OutputBuffer: Future<Buffer<double>>;
  const Expression: Expr): Future<Buffer<double>>;
begin
  Result := Queue([BufferOf(InputBuffer).Storage], BufferOf(OutputBuffer), Expression);
end;

function AsyncTransform(const InputBuffer1, InputBuffer2, OutputBuffer: Future<Buffer<double>>;
  const Expression: Expr): Future<Buffer<double>>;
begin
  Result := Queue([BufferOf(InputBuffer1).Storage, BufferOf(InputBuffer2).Storage],
    BufferOf(OutputBuffer), Expression);
end;

function AsyncTransform(const InputBuffer1, InputBuffer2, InputBuffer3,
  OutputBuffer: Future<Buffer<double>>; const Expression: Expr): Future<Buffer<double>>;
begin
  Result := Queue([BufferOf(InputBuffer1).Storage, BufferOf(InputBuffer2).Storage,
    BufferOf(InputBuffer3).Storage], BufferOf(OutputBuffer), Expression);
end;

function AsyncTransform(const Input: TArray<double>;
  const Expression: Expr): Future<TArray<double>>;
var
  Output: TArray<double>;
  Mark: IMark;
begin
  Output := nil;
  SetLength(Output, Length(Input));
  Mark := QueueTransform(Expression.Node, [Borrow(Input)], Borrow(Output), True);
  Result.FImpl := TQueuedArray.Create(Output, Mark);
end;

function Transform(const Input: TArray<double>; const Expression: Expr): TArray<double>;
begin
  Result := AsyncTransform(Input, Expression).Value;
end;

end.
