{ The errors of unit Compute. }
unit Compute.Common;

{$mode delphi}

interface

uses
  SysUtils, Kernweld;

type
  { Any failure but a bad argument, which is an EArgumentException. }
  EComputeError = class(Exception);

  TMessage = array[0..KW_MESSAGE_SIZE - 1] of AnsiChar;

{ These raise unless the status is KW_OK. }
procedure Check(const Status: kw_status; const Cause: TMessage); overload;
procedure Check(const Status: kw_status; const Context: pkw_context); overload;

implementation

procedure Check(const Status: kw_status; const Cause: TMessage);
begin
  if Status = KW_INVALID then
    raise EArgumentException.Create(PAnsiChar(@Cause));
  if Status <> KW_OK then
    raise EComputeError.Create(PAnsiChar(@Cause));
end;

procedure Check(const Status: kw_status; const Context: pkw_context);
var
  Cause: TMessage;
begin
  if Status = KW_OK then
    Exit;
  kw_context_message(Context, @Cause, SizeOf(Cause));
  Check(Status, Cause);
end;

end.
