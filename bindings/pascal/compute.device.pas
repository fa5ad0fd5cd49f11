{ The process's Kernweld context, which unit Compute has no handle for. }
unit Compute.Device;

{$mode delphi}

interface

uses
  Kernweld, Compute.OpenCL;

var
  { Nil, or takes the code of each new kernel. }
  DebugLog: TLogProc;

procedure OpenDevice(const PreferGPU: boolean; const Log: TLogProc);

{ Raises if no device is open. }
function Context: pkw_context;

{ Raises the context's message unless the status is KW_OK. }
procedure Require(const Status: kw_status);

implementation

uses
  SysUtils, Compute.Common;

var
  Current: pkw_context;

function Context: pkw_context;
begin
  if Current = nil then
    raise EComputeError.Create('InitializeCompute must be called first');
  Result := Current;
end;

procedure Require(const Status: kw_status);
begin
  Check(Status, Current);
end;

function Open(const Name: PAnsiChar): pkw_context;
var
  Cause: TMessage;
begin
  Check(kw_context_create(Name, nil, @Result, @Cause, SizeOf(Cause)), Cause);
end;

function Describe(const Opened: pkw_context): string;
var
  Name, Description: TMessage;
begin
  kw_context_device(Opened, @Name, SizeOf(Name), @Description, SizeOf(Description));
  Result := Format('%s (%s)', [PAnsiChar(@Name), PAnsiChar(@Description)]);
end;

function HasDoubles(const Opened: pkw_context): boolean;
var
  Formula: pkw_formula;
  Plan: pkw_plan;
  Value: pkw_array;
begin
  Plan := nil;
  Value := nil;
  Result := (kw_formula_parse('x * x', @Formula, nil, 0) = KW_OK) and
    (kw_map_create(Opened, Formula, KW_REDUCE_NONE, nil, @Plan) = KW_OK) and
    (kw_array_create(Opened, KW_F64, 0, nil, @Value) = KW_OK) and
    (kw_plan_bind(Plan, 'x', KW_ROLE_PARAMETER, Value, nil) = KW_OK) and
    (kw_plan_run(Plan, Value, nil) = KW_OK) and (kw_context_wait(Opened) = KW_OK);
  kw_array_destroy(Value);
  kw_plan_destroy(Plan);
  kw_formula_destroy(Formula);
end;

function OpenBest: pkw_context;
var
  Refused: string;
begin
  Result := Open('auto');
  if HasDoubles(Result) then
    Exit;
  Refused := Describe(Result);
  kw_context_destroy(Result);
  if GetEnvironmentVariable('KERNWELD_DEVICE') <> '' then
    raise EComputeError.CreateFmt('KERNWELD_DEVICE names %s, which cannot use doubles', [Refused]);
  Result := Open('cpu');
end;

procedure OpenDevice(const PreferGPU: boolean; const Log: TLogProc);
var
  Opened: pkw_context;
begin
  if PreferGPU then
    Opened := OpenBest
  else
    Opened := Open('cpu');
  if (Current <> nil) and (Describe(Current) = Describe(Opened)) then
    kw_context_destroy(Opened) { so that its buffers stay of use }
  else
  begin
    kw_context_destroy(Current);
    Current := Opened;
  end;
  if Assigned(Log) then
    Log(Describe(Current));
end;

finalization
  kw_context_destroy(Current);

end.
