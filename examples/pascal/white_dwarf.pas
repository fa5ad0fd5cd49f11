{ The radius and mass of many white dwarfs at once, by Euler's method from the centre outward. It
  writes white_dwarf.tsv, and then white_dwarf_host.tsv by the same loop in plain Pascal, which
  takes minutes for the default of 100,000 stars.

    white_dwarf [STARS [MOST_STEPS]] }
program WhiteDwarf;

{$mode delphi}

uses
  Math, SysUtils, Compute, Compute.Functions;

const
  h: double = 1e-4;       { a step }
  r0: double = 1e-9;      { the first radius }
  Surface: double = 1e-9; { the density at which a star ends }
  StepsBetweenLooks = 1000;

type
  TStars = record
    r, m, rho: TArray<double>;
  end;

  TSolver = function(const Central: TArray<double>; const MostSteps: integer): TStars;

function OnDevice(const Central: TArray<double>; const MostSteps: integer): TStars;
var
  Slope, Gamma, Floored: Expr.Func1;
  MassSlope, DensitySlope: Expr.Func3;
  dmdr, drhodr, Euler, Outward: Expr;
  r, m, rho, dm, drho, NextR, NextM, NextRho: Future<Buffer<double>>;
  Step: integer;

  function Spare: Future<Buffer<double>>;
  begin
    Result := Buffer<double>.Create(Length(Central));
  end;

begin
  Slope := Func1('slope', _1 / (3 * Func.Sqrt(1 + _1)));
  Gamma := Func1('gamma', Slope[Func.Pow(_1, 2 / 3)]);
  Floored := Func1('floored', Func.Max(Surface, _1));
  { Of the radius, the mass and the density. }
  MassSlope := Func3('dmdr', Func.Sqr(_1) * Floored[_3]);
  DensitySlope := Func3('drhodr', -_2 * Floored[_3] / (Gamma[Floored[_3]] * Func.Sqr(_1)));
  dmdr := MassSlope[_1, _2, _3];
  drhodr := DensitySlope[_1, _2, _3];
  { Of the density, a value and its slope. A star that has ended stays as it is. }
  Euler := Func.IfThen(_1 < Surface, _2, _2 + h * _3);
  Outward := Func.IfThen(_1 < Surface, _2, _2 + h);

  r := Spare;
  m := Buffer<double>.Create(Central);
  rho := Buffer<double>.Create(Central);
  r := AsyncTransform(r, r, r0);
  m := AsyncTransform(m, m, _1 * (r0 * r0 * r0) / 3);
  rho := AsyncTransform(rho, rho, Gamma[_1] * _1 / (Gamma[_1] + r0 * r0 * _1 / 3));
  dm := Spare;
  drho := Spare;
  NextR := Spare;
  NextM := Spare;
  NextRho := Spare;

  for Step := 1 to MostSteps do
  begin
    dm := AsyncTransform(r, m, rho, dm, dmdr);
    drho := AsyncTransform(r, m, rho, drho, drhodr);
    NextM := AsyncTransform(rho, m, dm, NextM, Euler);
    NextRho := AsyncTransform(rho, rho, drho, NextRho, Euler);
    NextR := AsyncTransform(rho, r, NextR, Outward);
    m.SwapWith(NextM);
    rho.SwapWith(NextRho);
    r.SwapWith(NextR);
    if (Step mod StepsBetweenLooks = 0) and (MaxValue(rho.Value.ToArray) <= Surface) then
      Break;
  end;
  Result.r := r.Value.ToArray;
  Result.m := m.Value.ToArray;
  Result.rho := rho.Value.ToArray;
end;

function Gamma(const Density: double): double; inline;
var
  q: double;
begin
  q := Exp(Ln(Density) * (2 / 3)); { Power is several times slower }
  Result := q / (3 * Sqrt(1 + q));
end;

function OnHost(const Central: TArray<double>; const MostSteps: integer): TStars;
var
  r, m, rho: TArray<double>;
  Floored, dm, drho: double;
  Step, i: integer;
begin
  r := Copy(Central);
  m := Copy(Central);
  rho := Copy(Central);
  for i := 0 to High(Central) do
  begin
    r[i] := r0;
    m[i] := m[i] * (r0 * r0 * r0) / 3;
    rho[i] := Gamma(rho[i]) * rho[i] / (Gamma(rho[i]) + r0 * r0 * rho[i] / 3);
  end;

  for Step := 1 to MostSteps do
  begin
    for i := 0 to High(Central) do
    begin
      Floored := Max(Surface, rho[i]);
      dm := Sqr(r[i]) * Floored;
      drho := -m[i] * Floored / (Gamma(Floored) * Sqr(r[i]));
      if rho[i] < Surface then
        Continue;
      m[i] := m[i] + h * dm;
      rho[i] := rho[i] + h * drho;
      r[i] := r[i] + h;
    end;
    if (Step mod StepsBetweenLooks = 0) and (MaxValue(rho) <= Surface) then
      Break;
  end;
  Result.r := r;
  Result.m := m;
  Result.rho := rho;
end;

procedure Solve(const Solver: TSolver; const Central: TArray<double>; const FileName: string);
var
  Started: QWord;
  Stars: TStars;
  Table: TextFile;
  i: integer;
begin
  Started := GetTickCount64;
  Stars := Solver(Central, StrToIntDef(ParamStr(2), MaxInt));
  WriteLn(FileName, ': ', GetTickCount64 - Started, ' ms');

  AssignFile(Table, FileName);
  Rewrite(Table);
  WriteLn(Table, 'central density'#9'radius'#9'mass'#9'density');
  for i := 0 to High(Central) do
    WriteLn(Table, Format('%.15g'#9'%.15g'#9'%.15g'#9'%.15g',
      [Central[i], Stars.r[i], Stars.m[i], Stars.rho[i]]));
  CloseFile(Table);
end;

procedure Say(const Msg: string);
begin
  WriteLn(Msg);
end;

var
  Central: TArray<double>;
  i: integer;
begin
  SetLength(Central, Max(2, StrToIntDef(ParamStr(1), 100000)));
  for i := 0 to High(Central) do
    Central[i] := Power(10, -1 + 7 * i / High(Central));
  InitializeCompute(PreferGPUDevice, Say);
  Solve(OnDevice, Central, 'white_dwarf.tsv');
  Solve(OnHost, Central, 'white_dwarf_host.tsv');
end.
