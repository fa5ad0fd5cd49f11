{ Places in the device's queue. }
unit Compute.Marks;

{$mode delphi}

interface

uses
  Compute.Future.Detail, Compute.Storage;

{ Marks the work queued so far. `Lent` stays alive until that is done, even if the mark is dropped:
  Kernweld holds its own arrays, but not the memory that they wrap. }
function NewMark(const Lent: TArray<IStorage>): IMark;

implementation

uses
  Kernweld, Compute.Common, Compute.Device;

type
  TMark = class(TInterfacedObject, IMark)
    FHandle: pkw_future;
    FContext: pkw_context;
    destructor Destroy; override;
    function GetDone: boolean;
    procedure Wait;
  end;

  PLoan = ^TLoan;
  TLoan = record
    Mark: IMark;
    Lent: TArray<IStorage>;
    Next: PLoan;
  end;

var
  Oldest, Newest: PLoan;
  LoansLock: TRTLCriticalSection;

procedure EndOldestLoan;
var
  Ended: PLoan;
begin
  Ended := Oldest;
  Oldest := Ended.Next;
  Dispose(Ended);
end;

procedure EndFinishedLoans;
begin
  EnterCriticalSection(LoansLock);
  while (Oldest <> nil) and Oldest.Mark.GetDone do
    EndOldestLoan;
  LeaveCriticalSection(LoansLock);
end;

procedure AddLoan(const Mark: IMark; const Lent: TArray<IStorage>);
var
  Loan: PLoan;
begin
  New(Loan);
  Loan.Mark := Mark;
  Loan.Lent := Lent;
  Loan.Next := nil;
  EnterCriticalSection(LoansLock);
  if Oldest = nil then
    Oldest := Loan
  else
    Newest.Next := Loan;
  Newest := Loan;
  LeaveCriticalSection(LoansLock);
end;

destructor TMark.Destroy;
begin
  kw_future_destroy(FHandle);
  inherited;
end;

function TMark.GetDone: boolean;
begin
  Result := kw_future_wait(FHandle, 0) <> KW_PENDING;
end;

procedure TMark.Wait;
begin
  Check(kw_future_wait(FHandle, -1), FContext);
  EndFinishedLoans;
end;

function NewMark(const Lent: TArray<IStorage>): IMark;
var
  Made: TMark;
begin
  Made := TMark.Create;
  Result := Made;
  Made.FContext := Context;
  if kw_future_create(Context, @Made.FHandle) <> KW_OK then
  begin
    kw_context_wait(Context); { the exception will free what is lent }
    raise EComputeError.Create('out of memory for a future');
  end;
  EndFinishedLoans;
  if Lent <> nil then
    AddLoan(Result, Lent);
end;

initialization
  InitCriticalSection(LoansLock);

finalization
  while Oldest <> nil do
  begin
    kw_future_wait((Oldest.Mark as TMark).FHandle, -1);
    EndOldestLoan;
  end;
  DoneCriticalSection(LoansLock);

end.
