{ Transforms: an expression's plan, bound to buffers and to the variables' values, and queued. }
unit Compute.Detail;

{$mode delphi}

interface

uses
  Compute.Future.Detail, Compute.Nodes, Compute.Storage;

{ With a Count of ScalarCount it takes Value, and otherwise Table. }
procedure BindVariable(const Name: string; const Count: integer; const Value: double;
  const Table: IStorage);
procedure UnbindVariables(const Name: string);

{ Over as many elements as the first input has. `IsBorrowed` says that the memory is the host's. }
function QueueTransform(const Node: TNode; const Inputs: array of IStorage; const Output: IStorage;
  const IsBorrowed: boolean = False): IMark;

{ Waits. Copies as much as both have. }
procedure CopyStorage(const Source, Destination: IStorage);

implementation

uses
  Math, SysUtils, Kernweld, Compute.Device, Compute.ExprTrees, Compute.Marks;

type
  TBinding = record
    Key: string;
    Value: double;
    Table: IStorage;
  end;

var
  Bindings: TArray<TBinding>;
  Lock: TRTLCriticalSection; { guards those, and every node's plan }

{ ---- Variables ---- }

function KeyOf(const Name: string; const Count: integer): string;
var
  Named: TVariable;
begin
  Named.Name := Name;
  Named.Count := Count;
  Result := Named.Key;
end;

function Find(const Key: string): integer;
begin
  Result := High(Bindings);
  while (Result >= 0) and (Bindings[Result].Key <> Key) do
    Dec(Result);
end;

procedure Remove(const Key: string);
begin
  if Find(Key) >= 0 then
    Delete(Bindings, Find(Key), 1);
end;

procedure BindVariable(const Name: string; const Count: integer; const Value: double;
  const Table: IStorage);
var
  Binding: TBinding;
begin
  Binding.Key := KeyOf(Name, Count);
  Binding.Value := Value;
  Binding.Table := Table;
  EnterCriticalSection(Lock);
  try
    Remove(Binding.Key);
    Insert(Binding, Bindings, Length(Bindings));
  finally
    LeaveCriticalSection(Lock);
  end;
end;

procedure UnbindVariables(const Name: string);
begin
  EnterCriticalSection(Lock);
  try
    Remove(KeyOf(Name, ScalarCount));
    Remove(KeyOf(Name, 0));
  finally
    LeaveCriticalSection(Lock);
  end;
end;

function BindingOf(const Named: TVariable): TBinding;
begin
  if Find(Named.Key) < 0 then
    raise EArgumentException.CreateFmt('%s has no value: call Bind first', [Named.Key]);
  Result := Bindings[Find(Named.Key)];
  if (Result.Table <> nil) and (Result.Table.Count <> Named.Count) then
    raise EArgumentException.CreateFmt('%s has %d elements, but is bound to %d',
      [Named.Key, Named.Count, Result.Table.Count]);
end;

{ ---- Plans ---- }

procedure BindAll(const Plan: pkw_plan; const Node: TNode; const Inputs: TArray<IStorage>);
var
  Named: TVariable;
  Binding: TBinding;
  k: integer;
begin
  for k := 1 to Node.Arity do
    Require(kw_plan_bind(Plan, InputNames[k], KW_ROLE_PARAMETER, Inputs[k - 1].Handle, nil));
  for Named in Node.Variables do
  begin
    Binding := BindingOf(Named);
    if Binding.Table = nil then
      Require(kw_plan_set(Plan, PAnsiChar(Binding.Key), Binding.Value))
    else
      Require(kw_plan_bind(Plan, PAnsiChar(Binding.Key), KW_ROLE_PARAMETER, Binding.Table.Handle,
        nil));
  end;
end;

{ The plan outlives the transform, and must not keep its buffers alive. }
procedure LetGo(const Plan: pkw_plan; const Node: TNode);
var
  Named: TVariable;
  k: integer;
begin
  for k := 1 to Node.Arity do
    kw_plan_set(Plan, InputNames[k], 0);
  for Named in Node.Variables do
    kw_plan_set(Plan, PAnsiChar(Named.Key), 0);
end;

function HasArrays(const Node: TNode): boolean;
var
  Named: TVariable;
begin
  Result := False;
  for Named in Node.Variables do
    Result := Result or (Named.Count <> ScalarCount);
end;

{ A trial run into one number. So a bad index is raised by the call, and spoils no buffer. }
procedure CheckIndices(const Node: TNode; const Inputs: TArray<IStorage>);
var
  Plan: pkw_plan;
  Largest: pkw_array;
  Ignored: double;
begin
  Largest := nil;
  Require(kw_map_create(Context, Node.Formula, KW_REDUCE_MAX, nil, @Plan));
  try
    BindAll(Plan, Node, Inputs);
    Require(kw_array_create(Context, KW_F64, 0, nil, @Largest));
    Require(kw_plan_run(Plan, Largest, nil));
    Require(kw_array_read(Largest, KW_F64, @Ignored, 1));
  finally
    kw_array_destroy(Largest);
    kw_plan_destroy(Plan);
  end;
end;

{ Returns whether the plan is new. }
function Run(const Node: TNode; const Inputs: TArray<IStorage>; const Output: IStorage;
  const IsBorrowed: boolean): boolean;
var
  Plan: pkw_plan;
begin
  Plan := nil;
  EnterCriticalSection(Lock);
  try
    if HasArrays(Node) and (Output.Count > 0) then
      CheckIndices(Node, Inputs);
    Plan := Node.Plan(Context, Result);
    BindAll(Plan, Node, Inputs);
    if Output.Count > 0 then
      Require(kw_plan_run(Plan, Output.Handle, nil));
  finally
    LetGo(Plan, Node);
    if IsBorrowed then { on a GPU, the plan holds copies of the host's arrays }
      Node.DropPlan;
    LeaveCriticalSection(Lock);
  end;
end;

function Explanation: string;
var
  Text: TBytes;
begin
  Text := nil;
  SetLength(Text, kw_context_explain(Context, nil, 0));
  kw_context_explain(Context, Pointer(Text), Length(Text));
  Result := PAnsiChar(Text);
end;

{ ---- Transforms ---- }

function FirstOf(const Whole: IStorage; const Count: Int64; const What: string;
  var Lent: TArray<IStorage>): IStorage;
begin
  if Whole.Count < Count then
    raise EArgumentException.CreateFmt('%s has %d elements, but the first input has %d',
      [What, Whole.Count, Count]);
  Result := Whole.Prefix(Count);
  if Result <> Whole then
    Lent := Lent + [Result];
end;

function QueueTransform(const Node: TNode; const Inputs: array of IStorage; const Output: IStorage;
  const IsBorrowed: boolean): IMark;
const
  Ordinals: array[0..2] of string = ('the first input', 'the second input', 'the third input');
var
  Sources, Lent: TArray<IStorage>;
  IsNew: boolean;
  i: integer;
begin
  if Node.Arity > Length(Inputs) then
    raise EArgumentException.CreateFmt('the expression uses _%d, but the transform has only %d',
      [Node.Arity, Length(Inputs)]);
  Sources := nil;
  Lent := nil;
  if IsBorrowed then
    Lent := [Inputs[0], Output];
  SetLength(Sources, Length(Inputs));
  for i := 0 to High(Inputs) do
    Sources[i] := FirstOf(Inputs[i], Inputs[0].Count, Ordinals[i], Lent);
  IsNew := Run(Node, Sources, FirstOf(Output, Inputs[0].Count, 'the output', Lent), IsBorrowed);
  Result := NewMark(Lent);
  if IsNew and Assigned(DebugLog) and (Inputs[0].Count > 0) then
    DebugLog(Explanation);
end;

procedure CopyStorage(const Source, Destination: IStorage);
var
  From, Onto: IStorage;
  Bytes: TBytes;
  Identity: Expr;
begin
  From := Source.Prefix(Min(Source.Count, Destination.Count));
  Onto := Destination.Prefix(From.Count);
  if kw_array_type(From.Handle) in [KW_F64, KW_F32] then
  begin
    Identity := _1;
    Run(Identity.Node, [From], Onto, False);
    NewMark(nil).Wait;
  end
  else { formulas give only floats }
  begin
    Bytes := nil;
    SetLength(Bytes, From.Size);
    From.Save(Pointer(Bytes));
    Onto.Load(Pointer(Bytes));
  end;
end;

initialization
  InitCriticalSection(Lock);

finalization
  DoneCriticalSection(Lock);

end.
