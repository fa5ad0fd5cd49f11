{ What an expression is: a Kernweld formula, and what a transform must give it. }
unit Compute.Nodes;

{$mode delphi}

interface

uses
  Kernweld;

const
  ScalarCount = -1;

type
  TPosition = 1..3;

  TVariable = record
    Name: string;
    Count: integer; { of an array's elements, or ScalarCount }
    { Its name in the formula, which no input or built-in constant has. }
    function Key: string;
  end;

  { It never changes once made, but for its plan. }
  TNode = class(TInterfacedObject)
  private
    FFormula: pkw_formula;
    FInputs: set of TPosition;
    FVariables: TArray<TVariable>;
    FPlan: pkw_plan;
    FPlanContext: pkw_context;
    procedure AddVariables(const Others: TArray<TVariable>);
    procedure TakeName(const Name: string);
  public
    constructor Number(const Value: double);
    constructor Input(const Position: TPosition);
    constructor Variable(const Name: string; const Count: integer);
    { `Operation` is spelled as in Kernweld's formulas. }
    constructor Apply(const Operation: string; const Operands: array of TNode);
    constructor Call(const Body: TNode; const Arguments: array of TNode);
    destructor Destroy; override;

    { The highest k of its placeholders _k, or 0. }
    function Arity: integer;

    { Keeps the plan for the next call. `IsNew` tells whether this call made it. }
    function Plan(const Context: pkw_context; out IsNew: boolean): pkw_plan;
    procedure DropPlan;

    property Formula: pkw_formula read FFormula;
    property Variables: TArray<TVariable> read FVariables;
  end;

const
  InputNames: array[TPosition] of PAnsiChar = ('_1', '_2', '_3');

implementation

uses
  Compute.Common;

function TVariable.Key: string;
begin
  if Count = ScalarCount then
    Result := 'variable ' + Name
  else
    Result := 'array ' + Name;
end;

procedure TNode.AddVariables(const Others: TArray<TVariable>);
var
  Other, Own: TVariable;
  IsKnown: boolean;
begin
  for Other in Others do
  begin
    IsKnown := False;
    for Own in FVariables do
      IsKnown := IsKnown or ((Own.Name = Other.Name) and (Own.Count = Other.Count));
    if not IsKnown then
      FVariables := FVariables + [Other];
  end;
end;

procedure TNode.TakeName(const Name: string);
var
  Cause: TMessage;
begin
  Check(kw_formula_name(PAnsiChar(Name), @FFormula, @Cause, SizeOf(Cause)), Cause);
end;

constructor TNode.Number(const Value: double);
var
  Cause: TMessage;
begin
  Check(kw_formula_number(Value, @FFormula, @Cause, SizeOf(Cause)), Cause);
end;

constructor TNode.Input(const Position: TPosition);
begin
  FInputs := [Position];
  TakeName(InputNames[Position]);
end;

constructor TNode.Variable(const Name: string; const Count: integer);
begin
  SetLength(FVariables, 1);
  FVariables[0].Name := Name;
  FVariables[0].Count := Count;
  TakeName(FVariables[0].Key);
end;

constructor TNode.Apply(const Operation: string; const Operands: array of TNode);
var
  Formulas: array[0..High(TPosition) - 1] of pkw_formula;
  Cause: TMessage;
  i: integer;
begin
  for i := 0 to High(Operands) do
  begin
    Formulas[i] := Operands[i].FFormula;
    FInputs := FInputs + Operands[i].FInputs;
    AddVariables(Operands[i].FVariables);
  end;
  Check(kw_formula_apply(PAnsiChar(Operation), Length(Operands), @Formulas[0], @FFormula, @Cause,
    SizeOf(Cause)), Cause);
end;

constructor TNode.Call(const Body: TNode; const Arguments: array of TNode);
var
  Formulas: array[0..High(TPosition) - 1] of pkw_formula;
  Cause: TMessage;
  i: integer;
begin
  FVariables := Body.FVariables;
  for i := 0 to High(Arguments) do
  begin
    Formulas[i] := Arguments[i].FFormula;
    if i + 1 in Body.FInputs then { an argument that the body ignores needs nothing }
    begin
      FInputs := FInputs + Arguments[i].FInputs;
      AddVariables(Arguments[i].FVariables);
    end;
  end;
  Check(kw_formula_call(Body.FFormula, Length(Arguments), @Formulas[0], @FFormula, @Cause,
    SizeOf(Cause)), Cause);
end;

destructor TNode.Destroy;
begin
  kw_plan_destroy(FPlan);
  kw_formula_destroy(FFormula);
  inherited;
end;

function TNode.Arity: integer;
begin
  Result := High(TPosition);
  while (Result > 0) and not (Result in FInputs) do
    Dec(Result);
end;

function TNode.Plan(const Context: pkw_context; out IsNew: boolean): pkw_plan;
begin
  IsNew := (FPlan = nil) or (FPlanContext <> Context);
  if IsNew then
  begin
    DropPlan;
    FPlanContext := Context;
    Check(kw_map_create(Context, FFormula, KW_REDUCE_NONE, nil, @FPlan), Context);
  end;
  Result := FPlan;
end;

procedure TNode.DropPlan;
begin
  kw_plan_destroy(FPlan);
  FPlan := nil;
end;

end.
