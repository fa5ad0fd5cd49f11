{ Expressions, built with Pascal's operators. Each is immutable, and may be shared. }
unit Compute.ExprTrees;

{$mode delphi}

interface

uses
  Compute.Nodes;

type
  Expr = record
  private
    FNode: IInterface;
    function GetNode: TNode;
  public
    { These two are for the Compute units. }
    class function Own(const Made: TNode): Expr; static;
    property Node: TNode read GetNode;

    class operator Implicit(const Value: double): Expr;
    class operator Negative(const A: Expr): Expr;
    class operator Add(const A, B: Expr): Expr;
    class operator Subtract(const A, B: Expr): Expr;
    class operator Multiply(const A, B: Expr): Expr;
    class operator Divide(const A, B: Expr): Expr;
    class operator Equal(const A, B: Expr): Expr;
    class operator NotEqual(const A, B: Expr): Expr;
    class operator LessThan(const A, B: Expr): Expr;
    class operator LessThanOrEqual(const A, B: Expr): Expr;
    class operator GreaterThan(const A, B: Expr): Expr;
    class operator GreaterThanOrEqual(const A, B: Expr): Expr;
    class operator LogicalAnd(const A, B: Expr): Expr;
    class operator LogicalOr(const A, B: Expr): Expr;
  public type
    Constant = Expr;
    Variable = Expr;
    ArrayElement = Expr;
    LambdaParam = Expr;

    { Called as f[x] or f[x, y]. Only a procedural type could take round brackets, and Free Pascal
      3.2 silently drops a call of one from the right side of `g := Func1('g', f(_1))`. }
    Func1 = record
    private
      FBody: IInterface;
      function Call(const A: Expr): Expr;
    public
      property Calls[const A: Expr]: Expr read Call; default;
    end;

    Func2 = record
    private
      FBody: IInterface;
      function Call(const A, B: Expr): Expr;
    public
      property Calls[const A, B: Expr]: Expr read Call; default;
    end;

    Func3 = record
    private
      FBody: IInterface;
      function Call(const A, B, C: Expr): Expr;
    public
      property Calls[const A, B, C: Expr]: Expr read Call; default;
    end;

    ArrayVariable = record
    private
      FName: string;
      FCount: integer;
      function GetElement(const Index: Expr): Expr;
    public
      property Name: string read FName;
      property Count: integer read FCount;
      { From 0. The index is rounded to the nearest whole number, and checked. }
      property Elements[const Index: Expr]: Expr read GetElement; default;
    end;
  end;

function Constant(const Value: double): Expr.Constant;
function Variable(const Name: string): Expr.Variable;
function ArrayVariable(const Name: string; const Count: integer): Expr.ArrayVariable;
function Func1(const Name: string; const FuncBody: Expr): Expr.Func1;
function Func2(const Name: string; const FuncBody: Expr): Expr.Func2;
function Func3(const Name: string; const FuncBody: Expr): Expr.Func3;
function _1: Expr.LambdaParam;
function _2: Expr.LambdaParam;
function _3: Expr.LambdaParam;

implementation

uses
  SysUtils;

function NodeOf(const Reference: IInterface): TNode;
begin
  if Reference = nil then
    raise EArgumentException.Create('an expression or a function is used before it is assigned');
  Result := Reference as TNode;
end;

class function Expr.Own(const Made: TNode): Expr;
begin
  Result.FNode := Made;
end;

function Expr.GetNode: TNode;
begin
  Result := NodeOf(FNode);
end;

function Apply(const Operation: string; const Operands: array of TNode): Expr;
begin
  Result := Expr.Own(TNode.Apply(Operation, Operands));
end;

class operator Expr.Implicit(const Value: double): Expr;
begin
  Result := Own(TNode.Number(Value));
end;

class operator Expr.Negative(const A: Expr): Expr;
begin
  Result := Apply('-', [A.Node]);
end;

class operator Expr.Add(const A, B: Expr): Expr;
begin
  Result := Apply('+', [A.Node, B.Node]);
end;

class operator Expr.Subtract(const A, B: Expr): Expr;
begin
  Result := Apply('-', [A.Node, B.Node]);
end;

class operator Expr.Multiply(const A, B: Expr): Expr;
begin
  Result := Apply('*', [A.Node, B.Node]);
end;

class operator Expr.Divide(const A, B: Expr): Expr;
begin
  Result := Apply('/', [A.Node, B.Node]);
end;

class operator Expr.Equal(const A, B: Expr): Expr;
begin
  Result := Apply('==', [A.Node, B.Node]);
end;

class operator Expr.NotEqual(const A, B: Expr): Expr;
begin
  Result := Apply('!=', [A.Node, B.Node]);
end;

class operator Expr.LessThan(const A, B: Expr): Expr;
begin
  Result := Apply('<', [A.Node, B.Node]);
end;

class operator Expr.LessThanOrEqual(const A, B: Expr): Expr;
begin
  Result := Apply('<=', [A.Node, B.Node]);
end;

class operator Expr.GreaterThan(const A, B: Expr): Expr;
begin
  Result := Apply('>', [A.Node, B.Node]);
end;

class operator Expr.GreaterThanOrEqual(const A, B: Expr): Expr;
begin
  Result := Apply('>=', [A.Node, B.Node]);
end;

class operator Expr.LogicalAnd(const A, B: Expr): Expr;
begin
  Result := Apply('and', [A.Node, B.Node]);
end;

class operator Expr.LogicalOr(const A, B: Expr): Expr;
begin
  Result := Apply('or', [A.Node, B.Node]);
end;

function Expr.ArrayVariable.GetElement(const Index: Expr): Expr;
var
  Table: Expr;
begin
  Table := Expr.Own(TNode.Variable(FName, FCount));
  Result := Apply('[]', [Table.Node, Index.Node]);
end;

function Constant(const Value: double): Expr.Constant;
begin
  Result := Value;
end;

function Variable(const Name: string): Expr.Variable;
begin
  Result := Expr.Own(TNode.Variable(Name, ScalarCount));
end;

function ArrayVariable(const Name: string; const Count: integer): Expr.ArrayVariable;
begin
  if Count < 0 then
    raise EArgumentException.CreateFmt('array %s cannot have %d elements', [Name, Count]);
  Result.FName := Name;
  Result.FCount := Count;
end;

function _1: Expr.LambdaParam;
begin
  Result := Expr.Own(TNode.Input(1));
end;

function _2: Expr.LambdaParam;
begin
  Result := Expr.Own(TNode.Input(2));
end;

function _3: Expr.LambdaParam;
begin
  Result := Expr.Own(TNode.Input(3));
end;

{ ---- Functions ---- }

function CheckedBody(const Name: string; const Body: Expr; const Arity: integer): IInterface;
begin
  if Body.Node.Arity > Arity then
    raise EArgumentException.CreateFmt('function %s uses _%d, but is a Func%d',
      [Name, Body.Node.Arity, Arity]);
  Result := Body.Node;
end;

function CallOf(const Body: IInterface; const Arguments: array of TNode): Expr;
begin
  Result := Expr.Own(TNode.Call(NodeOf(Body), Arguments));
end;

function Func1(const Name: string; const FuncBody: Expr): Expr.Func1;
begin
  Result.FBody := CheckedBody(Name, FuncBody, 1);
end;

function Expr.Func1.Call(const A: Expr): Expr;
begin
  Result := CallOf(FBody, [A.Node]);
end;

function Func2(const Name: string; const FuncBody: Expr): Expr.Func2;
begin
  Result.FBody := CheckedBody(Name, FuncBody, 2);
end;

function Expr.Func2.Call(const A, B: Expr): Expr;
begin
  Result := CallOf(FBody, [A.Node, B.Node]);
end;

function Func3(const Name: string; const FuncBody: Expr): Expr.Func3;
begin
  Result.FBody := CheckedBody(Name, FuncBody, 3);
end;

function Expr.Func3.Call(const A, B, C: Expr): Expr;
begin
  Result := CallOf(FBody, [A.Node, B.Node, C.Node]);
end;

end.
