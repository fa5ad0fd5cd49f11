{ Checks of unit Compute. It prints each one's name, and then "ok" or what went wrong. }
program Checks;

{$mode delphi}

uses
  cthreads, Math, SysUtils, Kernweld, Compute, Compute.Device, Compute.Functions,
  Compute.Future.Detail;

type
  TDoubles = TArray<double>;
  TBuffer = Buffer<double>;
  TFuture = Future<TBuffer>;

procedure Expect(const Holds: boolean; const What: string);
begin
  if not Holds then
    raise Exception.Create('not so: ' + What);
end;

procedure Same(const Found: TDoubles; const Expected: array of double; const Tolerance: double = 0);
var
  i: integer;
begin
  Expect(Length(Found) = Length(Expected), Format('%d values', [Length(Expected)]));
  for i := 0 to High(Found) do
    if IsNan(Found[i]) or IsNan(Expected[i]) then
      Expect(IsNan(Found[i]) = IsNan(Expected[i]), Format('NaN at %d', [i]))
    else
      Expect((Found[i] = Expected[i]) or (Abs(Found[i] - Expected[i]) <= Tolerance),
        Format('%.17g is %.17g at %d', [Found[i], Expected[i], i]));
end;

function Filled(const Values: TDoubles): TBuffer;
begin
  Result := TBuffer.Create(Values);
end;

function Of2(const A, B: TDoubles; const Expression: Expr): TDoubles;
begin
  Result := AsyncTransform(Filled(A), Filled(B), Filled(A), Expression).Value.ToArray;
end;

{ In an `except` block. }
procedure Raised(const Kind: ExceptClass; const Words: string);
var
  Error: Exception;
begin
  Error := ExceptObject as Exception;
  Expect((Error.ClassType = Kind) and (Pos(Words, Error.Message) > 0),
    Format('%s "%s" is %s "%s"', [Error.ClassName, Error.Message, Kind.ClassName, Words]));
end;

procedure Unreachable;
begin
  Expect(False, 'the call fails');
end;

function MemoryInUse: Int64;
begin
  Require(kw_context_wait(Context));
  kw_context_memory(Context, @Result, nil);
end;

var
  Logged, DebugLogged: string;

procedure Log(const Msg: string);
begin
  Logged := Msg;
end;

procedure DebugLog(const Msg: string);
begin
  DebugLogged := Msg;
end;

{ This one comes first. }
procedure CheckSetUp;
var
  Kept: TBuffer;
begin
  try
    TBuffer.Create(1);
    Unreachable;
  except
    Raised(EComputeError, 'InitializeCompute must');
  end;
  InitializeCompute(PreferCPUDevice, Log);
  Expect(Logged.StartsWith('cpu:'), 'the log names the CPU');
  InitializeCompute(PreferGPUDevice, Log, DebugLog);
  Expect(Logged.StartsWith(GetEnvironmentVariable('KERNWELD_DEVICE')), 'the log names the device');
  Kept := Filled([3, 8]);
  Same(Transform([3, 8], Func.Sqrt(_1 + 1)), [2, 3]);
  Expect(Pos('map', DebugLogged) > 0, 'the debug log has the kernel');
  InitializeCompute;
  Same(AsyncTransform(Kept, -_1).Value.ToArray, [-3, -8]);
end;

procedure CheckOperators;
var
  a, b: TDoubles;
begin
  a := [1, 2, 0, NaN, -6];
  b := [2, 2, 0, 1, 0];
  Same(Of2(a, b, _1 + _2 * 3 - 1), [6, 7, -1, NaN, -7]);
  Same(Of2(a, b, _1 / _2), [0.5, 1, NaN, NaN, NegInfinity]);
  Same(Of2(a, b, _1 = _2), [0, 1, 1, 0, 0]);
  Same(Of2(a, b, _1 <> _2), [1, 0, 0, 1, 1]);
  Same(Of2(a, b, _1 < _2), [1, 0, 0, 0, 1]);
  Same(Of2(a, b, _1 <= _2), [1, 1, 1, 0, 1]);
  Same(Of2(a, b, _1 > 1), [0, 1, 0, 0, 0]);
  Same(Of2(a, b, 2 * (_1 >= _2)), [0, 2, 2, 0, 0]);
  Same(Of2(a, b, _1 and _2), [1, 1, 0, 1, 0]);
  Same(Of2(a, b, _1 or _2), [1, 1, 0, 1, 1]);
end;

{ Pascal traps floating-point errors, which none of this may raise. }
procedure CheckConstants;
var
  Third: double;
begin
  Third := 1 / 3;
  Same(Transform([0], Constant(1) / Constant(2)), [0.5]);
  Same(Transform([0, 0], Third), [Third, Third]);
  Same(Transform([0], Constant(1) / 0), [Infinity]);
  Same(Transform([0], Func.Sqrt(-1)), [NaN]);
  Same(Transform([1e308], _1 * 10 + NaN), [NaN]);
end;

procedure CheckBuiltIns;
begin
  Same(Transform([0.5], Func.Sin(_1)), [0.479425538604203], 1e-15);
  Same(Transform([0.5], Func.Cos(_1)), [0.8775825618903728], 1e-15);
  Same(Of2([8, -2, -2], [1 / 3, 3, 0.5], Func.Pow(_1, _2)), [2, -8, NaN], 4e-15);
  Same(Of2([1, NaN, 5], [2, 3, NaN], Func.Min(_1, _2)), [1, 3, 5]);
  Same(Of2([1, NaN, 5], [2, 3, NaN], Func.Max(_1, _2)), [2, 3, 5]);
  Same(Transform([-3], Func.Sqrt(Func.Sqr(_1))), [3]);
  Same(Transform([-4, 4], 10 * Func.IfThen(_1 < 0, 7, Func.Sqrt(_1)) + 1), [71, 21]);
end;

procedure CheckFunctions;
var
  Less, Namesake: Expr.Func2;
  Twice: Expr.Func1;
  Digits: Expr.Func3;
begin
  Less := Func2('double', _1 - _2);
  Namesake := Func2('double', _2 - _1);
  Twice := Func1('twice', Less[_1, -_1]);
  Digits := Func3('', 100 * _1 + 10 * _2 + _3);
  Same(Of2([5], [3], Digits[Less[_1, _2], Namesake[_2, 9], Twice[Less[_2, 1]]]), [264]);
  Same(Of2([5], [3], Less[_2, _1]), [-2]);
  try
    Func2('wide', _1 + _3);
    Unreachable;
  except
    Raised(EArgumentException, 'wide uses _3');
  end;
  Twice := Func.Sqr;
  Twice := Func1('fourth', Twice[Twice[_1]]);
  Less := Func.Min;
  Digits := Func.IfThen;
  Same(Transform([-2, 1], Digits[_1 < 0, Twice[_1], Less[_1, 0]]), [16, 0]);
end;

procedure CheckSharedTrees;
var
  e: Expr;
  i: integer;
begin
  e := _1;
  for i := 1 to 200 do
    e := e + e;
  Same(Transform([1], e), [IntPower(2, 200)]);
end;

procedure CheckVariables;
var
  Scaled: Expr;
  Scale: Expr.Func1;
  First, Second: Future<TDoubles>;
begin
  Scale := Func1('scale', _1 * Variable('pi'));
  Scaled := Scale[_1] + Variable('_1');
  Bind('pi', 2);
  Bind('_1', 100);
  First := AsyncTransform(TDoubles.Create(1, 2), Scaled);
  Bind('pi', 3);
  Second := AsyncTransform(TDoubles.Create(1, 2), Scaled);
  Same(First.Value, [102, 104]);
  Same(Second.Value, [103, 106]);
  Unbind('pi');
  try
    Transform([1], Scaled);
    Unreachable;
  except
    Raised(EArgumentException, 'variable pi has no value');
  end;
end;

procedure CheckArrayVariables;
var
  Bias: Expr.ArrayVariable;
  Second: Expr.Func2;
  Values: TDoubles;
  Data: TBuffer;
begin
  Bias := ArrayVariable('bias', 3);
  Values := [10, 20, 30];
  Bind('bias', Values);
  Values[0] := -1;
  Same(Transform([0, 0.5, 1.5, 2.4], Bias[_1] + Bias[1]), [30, 30, 50, 50]);
  Same(Transform([1, 7], Func.IfThen(_1 < 3, Bias[_1], 0)), [20, 0]);
  Same(Transform([1, 2], Func.Pow(Bias[_1], 0) + 0 * Bias[0]), [1, 1]);
  Same(Transform([1, 2], Func.Pow(Bias[_1], 0)), [1, 1]);
  Same(Transform([1, 2], Func.IfThen(1, 5, Bias[_1])), [5, 5]);
  Second := Func2('second', _2);
  Same(Transform([1, 2], Second[Bias[_1], _1]), [1, 2]);

  Data := Filled([1, 3]);
  try
    AsyncTransform(Data, Data, Bias[_1]);
    Unreachable;
  except
    Raised(EArgumentException, '3');
  end;
  Same(AsyncTransform(Data, _1).Value.ToArray, [1, 3]);
  Bind('bias', [1, 2]);
  try
    Transform([0], Bias[_1]);
    Unreachable;
  except
    Raised(EArgumentException, 'array bias has 3 elements, but is bound to 2');
  end;
end;

procedure CheckBuffers;
var
  a, b, Alias: TBuffer;
  Host: array[0..1] of single;
begin
  a := TBuffer.Create(3);
  Expect((a.NumElements = 3) and (a.Size = 24), 'the sizes');
  Same(a.ToArray, [0, 0, 0]);
  b := Filled([1, 2]);
  Alias := a;
  b.CopyTo(a);
  Same(Alias.ToArray, [1, 2, 0]);
  Filled([7, 8, 9]).CopyTo(b);
  a.SwapWith(b);
  a.CopyTo(a);
  Same(a.ToArray, [7, 8]);
  Same(Alias.ToArray, [1, 2, 0]);
  Require(kw_array_read(a.Handle, KW_F32, @Host, 2));
  Expect(Host[1] = 8, 'the handle is the array');
end;

type
  TPixel = packed record
    Red, Green, Blue: byte;
  end;

procedure CheckOtherElements;
var
  Wide, Longer: Buffer<Int64>;
  Pixels: TArray<TPixel>;
  One: Buffer<TPixel>;
begin
  Wide := Buffer<Int64>.Create(TArray<Int64>.Create(High(Int64) - 1));
  Longer := Buffer<Int64>.Create(2);
  Wide.CopyTo(Longer);
  Expect((Longer.ToArray[0] = High(Int64) - 1) and (Longer.ToArray[1] = 0), 'all bits are copied');
  Expect(kw_array_type(Wide.Handle) = KW_I64, 'the array has the type');
  Pixels := nil;
  SetLength(Pixels, 2);
  Pixels[0].Blue := 200;
  One := Buffer<TPixel>.Create(1);
  Buffer<TPixel>.Create(Pixels).CopyTo(One);
  Expect((One.Size = 3) and (One.NumElements = 1) and (One.ToArray[0].Blue = 200), 'records');
end;

procedure CheckLengths;
var
  Output: TBuffer;
  None: TDoubles;
begin
  Output := Filled([9, 9, 9]);
  Expect(AsyncTransform(Filled([1, 2]), Filled([10, 20, 30]), Filled([4, 5, 6, 7]), Output,
    _1 + _2 * _3).Value.Handle = Output.Handle, 'the result is the output');
  Same(Output.ToArray, [41, 102, 9]);
  AsyncTransform(Filled([0]), Output, Output, -_2);
  Same(Output.ToArray, [-41, 102, 9]);
  None := nil;
  Same(Transform(None, _1), []);
  Same(AsyncTransform(Filled(None), 1).Value.ToArray, []);
  try
    AsyncTransform(Output, Filled([1]), Output, _1);
    Unreachable;
  except
    Raised(EArgumentException, 'the second input has 1 elements, but the first input has 3');
  end;
  try
    AsyncTransform(Output, Filled([1]), _1);
    Unreachable;
  except
    Raised(EArgumentException, 'the output has 1');
  end;
end;

var
  Unset: record
    Expression: Expr;
    Data: TBuffer;
    Pending: TFuture;
  end;

procedure CheckMisuse;
begin
  try
    Transform([1], _1 + _2);
    Unreachable;
  except
    Raised(EArgumentException, 'uses _2');
  end;
  try
    Transform([1], Unset.Expression + 1);
    Unreachable;
  except
    Raised(EArgumentException, 'an expression or a function is used before');
  end;
  try
    Unset.Data.ToArray;
    Unreachable;
  except
    Raised(EArgumentException, 'a buffer is used before');
  end;
  try
    Unset.Pending.Wait;
    Unreachable;
  except
    Raised(EArgumentException, 'a future is used before');
  end;
  try
    TBuffer.Create(High(UInt64) div 4);
    Unreachable;
  except
    Raised(EArgumentException, 'cannot have');
  end;
  try
    TBuffer.Create(UInt64(1) shl 58);
    Unreachable;
  except
    Raised(EComputeError, 'limit');
  end;
end;

type
  { A program's own future, whose buffer is filled only by waiting. }
  TLateFuture = class(TReadyFutureImpl<TBuffer>)
    procedure Wait; override;
  end;

procedure TLateFuture.Wait;
begin
  Filled([6]).CopyTo(GetPeekValue);
end;

procedure CheckFutures;
var
  a, b, Ready: TFuture;
  Late: IFuture<TBuffer>;
  i: integer;
begin
  Ready := Filled([1]);
  Expect(Ready.Done, 'a value is ready');
  a := Filled([0]);
  b := Filled([0]);
  for i := 1 to 10 do { Fibonacci's numbers }
  begin
    a := AsyncTransform(a, b, a, Func.Max(_1 + _2, 1));
    a.SwapWith(b);
  end;
  while not b.Done do
    Sleep(1);
  Same(b.Value.ToArray, [55]);
  a.Wait;
  Expect(a.Done, 'done after waiting');
  Same(a.Value.ToArray, [34]);
  Late := TLateFuture.Create(Filled([0]));
  Same(AsyncTransform(Late, Ready, _1 + 1).Value.ToArray, [7]);
end;

procedure DropWork(const Output: TBuffer; const Slow: Expr);
var
  Values: TDoubles;
begin
  Values := nil;
  SetLength(Values, 300000);
  AsyncTransform(Values, Slow);
  AsyncTransform(Output, Filled(Values), Output, Slow + _2);
end;

{ heaptrc fills what is freed, which would spoil work that lost its memory. }
procedure CheckDroppedFutures;
var
  Slow: Expr;
  Output: TBuffer;
  Before: Int64;
  i: integer;
begin
  Slow := Func.Pow(_1 + 2, Func.Sin(_1));
  Output := TBuffer.Create(1);
  DropWork(Output, Slow);
  AsyncTransform(Output, Output, 0).Wait;
  Before := MemoryInUse;
  for i := 1 to 4 do
    DropWork(Output, 1 + 0 * Slow + _1);
  AsyncTransform(Output, Output, _1).Wait;
  Same(Output.ToArray, [4]);
  Expect(MemoryInUse < Before + 1000000, 'the buffers are freed');
  DropWork(Output, Slow); { perhaps until the program ends }
end;

var
  SharedSum: Expr;

function CountUp(Total: Pointer): PtrInt;
var
  Counter: TFuture;
  i: integer;
begin
  Counter := Filled([PDouble(Total)^]);
  for i := 1 to 200 do
    Counter := AsyncTransform(Counter, Counter, SharedSum);
  PDouble(Total)^ := Counter.Value.ToArray[0];
  Result := 0;
end;

procedure CheckThreads;
var
  Totals: TDoubles;
  Threads: array[0..2] of TThreadID;
  i: integer;
begin
  SharedSum := _1 + 1;
  Totals := [1000, 2000, 3000];
  for i := 0 to High(Threads) do
    Threads[i] := BeginThread(CountUp, @Totals[i]);
  for i := 0 to High(Threads) do
    WaitForThreadTerminate(Threads[i], 0);
  Same(Totals, [1200, 2200, 3200]);
end;

procedure Run(const Name: string; const Check: TProcedure);
begin
  try
    Check;
    WriteLn(Name, ': ok');
  except
    on Error: Exception do
      WriteLn(Name, ': ', Error.ClassName, ': ', Error.Message);
  end;
end;

begin
  Run('set-up', CheckSetUp);
  Run('operators', CheckOperators);
  Run('constants', CheckConstants);
  Run('built-ins', CheckBuiltIns);
  Run('functions', CheckFunctions);
  Run('shared trees', CheckSharedTrees);
  Run('variables', CheckVariables);
  Run('array variables', CheckArrayVariables);
  Run('buffers', CheckBuffers);
  Run('other elements', CheckOtherElements);
  Run('lengths', CheckLengths);
  Run('misuse', CheckMisuse);
  Run('futures', CheckFutures);
  Run('threads', CheckThreads);
  Run('dropped futures', CheckDroppedFutures);
end.
