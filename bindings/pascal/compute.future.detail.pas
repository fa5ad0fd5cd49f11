{ What a Future<T> refers to. }
unit Compute.Future.Detail;

{$mode delphi}

interface

type
  IFuture<T> = interface
    function GetDone: boolean;
    function GetValue: T;
    function GetPeekValue: T;
    procedure Wait;
    property Done: boolean read GetDone;
    property Value: T read GetValue;
    { The value as it is now, without waiting. }
    property PeekValue: T read GetPeekValue;
  end;

  { A place in the device's queue. Work that is queued later need not wait for a future that has
    this interface. }
  IMark = interface
    ['{6B1F0C52-7A3E-4D89-9C41-0E5D2B8F73A6}']
    function GetDone: boolean;
    procedure Wait;
  end;

  TReadyFutureImpl<T> = class(TInterfacedObject, IFuture<T>)
  strict private
    FValue: T;
  public
    constructor Create(const Value: T);
    function GetDone: boolean; virtual;
    function GetValue: T;
    function GetPeekValue: T;
    procedure Wait; virtual;
  end;

  { A value that queued work is filling. }
  TQueuedFutureImpl<T> = class(TReadyFutureImpl<T>, IMark)
  strict private
    FMark: IMark;
  public
    constructor Create(const Value: T; const Mark: IMark);
    function GetDone: boolean; override;
    procedure Wait; override;
  end;

implementation

constructor TReadyFutureImpl<T>.Create(const Value: T);
begin
  FValue := Value;
end;

function TReadyFutureImpl<T>.GetDone: boolean;
begin
  Result := True;
end;

function TReadyFutureImpl<T>.GetValue: T;
begin
  Wait;
  Result := FValue;
end;

function TReadyFutureImpl<T>.GetPeekValue: T;
begin
  Result := FValue;
end;

procedure TReadyFutureImpl<T>.Wait;
begin
end;

constructor TQueuedFutureImpl<T>.Create(const Value: T; const Mark: IMark);
begin
  inherited Create(Value);
  FMark := Mark;
end;

function TQueuedFutureImpl<T>.GetDone: boolean;
begin
  Result := FMark.GetDone;
end;

procedure TQueuedFutureImpl<T>.Wait;
begin
  FMark.Wait;
end;

end.
