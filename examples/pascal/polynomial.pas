{ A polynomial of degree 10 on [-1, 1]: over an array, in a buffer, and by a plain loop.

    polynomial [POINTS] }
program Polynomial;

{$mode delphi}

uses
  Math, SysUtils, Compute, Compute.Functions;

function ByHand(const x: double): double;
var
  s: double;
begin
  s := x * x;
  Result := (1 / 256) * ((((46189 * s - 109395) * s + 90090) * s - 30030) * s + 3465) * s - 63;
end;

procedure Compare(const What: string; const Started: QWord; const Points, Found: TArray<double>);
var
  Elapsed: QWord;
  Error: double;
  i: SizeInt;
begin
  Elapsed := GetTickCount64 - Started;
  Error := 0;
  for i := 0 to High(Points) do
    Error := Max(Error, Abs(Found[i] - ByHand(Points[i])));
  WriteLn(Format('%s: %d ms, from %g to %g, largest error %g',
    [What, Elapsed, Found[0], Found[High(Found)], Error]));
  if Error > 1e-6 then
    ExitCode := 1;
end;

procedure Run(const Count: SizeInt);
var
  Points: TArray<double>;
  s, y: Expr;
  InBuffer: Future<Buffer<double>>;
  Started: QWord;
  i: SizeInt;
begin
  Points := nil;
  SetLength(Points, Count);
  for i := 0 to High(Points) do
    Points[i] := 2 * i / High(Points) - 1;

  InitializeCompute;
  s := Func.Sqr(_1);
  y := (1 / 256) * ((((46189 * s - 109395) * s + 90090) * s - 30030) * s + 3465) * s - 63;

  Started := GetTickCount64;
  Compare('array', Started, Points, Transform(Points, y));

  InBuffer := Buffer<double>.Create(Points);
  Started := GetTickCount64;
  InBuffer := AsyncTransform(InBuffer, InBuffer, y);
  Compare('buffer', Started, Points, InBuffer.Value.ToArray);
end;

begin
  Run(Max(2, StrToInt64Def(ParamStr(1), 20000000)));
end.
