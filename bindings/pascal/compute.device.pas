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
  Options: kw_context_options;
  Cause: TMessage;
begin
  kw_context_options_init(@Options, SizeOf(Options));
  Options.needs_f64 := 1;
  Check(kw_context_create(Name, @Options, @Result, @Cause, SizeOf(Cause)), Cause);
end;

function Describe(const Opened: pkw_context): string;
var
  Name, Description: TMessage;
begin
  kw_context_device(Opened, @Name, SizeOf(Name), @Description, SizeOf(Description));
  Result := Format('%s (%s)', [PAnsiChar(@Name), PAnsiChar(@Description)]);
end;

procedure OpenDevice(const PreferGPU: boolean; const Log: TLogProc);
var
  Opened: pkw_context;
begin
  if PreferGPU then
    Opened := Open('auto')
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
