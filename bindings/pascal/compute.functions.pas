{ The built-in functions. }
unit Compute.Functions;

{$mode delphi}

interface

uses
  Compute.ExprTrees;

type
  Func = record
    class function Sqr(const A: Expr): Expr; overload; static;
    class function Sqrt(const A: Expr): Expr; overload; static;
    class function Sin(const A: Expr): Expr; overload; static;
    class function Cos(const A: Expr): Expr; overload; static;
    class function Pow(const A, B: Expr): Expr; overload; static;
    { These two pass over a NaN. }
    class function Min(const A, B: Expr): Expr; overload; static;
    class function Max(const A, B: Expr): Expr; overload; static;
    { The value that is not chosen has no effect, even if it is NaN or a bad index. }
    class function IfThen(const Condition, A, B: Expr): Expr; overload; static;

    { The same as values, for `f := Func.Sqr`. }
    class function Sqr: Expr.Func1; overload; static;
    class function Sqrt: Expr.Func1; overload; static;
    class function Sin: Expr.Func1; overload; static;
    class function Cos: Expr.Func1; overload; static;
    class function Pow: Expr.Func2; overload; static;
    class function Min: Expr.Func2; overload; static;
    class function Max: Expr.Func2; overload; static;
    class function IfThen: Expr.Func3; overload; static;
  end;

implementation

uses
  Compute.Nodes;

class function Func.Sqr(const A: Expr): Expr;
begin
  Result := A * A;
end;

class function Func.Sqr: Expr.Func1;
begin
  Result := Func1('sqr', Func.Sqr(_1));
end;

class function Func.Sqrt(const A: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('sqrt', [A.Node]));
end;

class function Func.Sqrt: Expr.Func1;
begin
  Result := Func1('sqrt', Func.Sqrt(_1));
end;

class function Func.Sin(const A: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('sin', [A.Node]));
end;

class function Func.Sin: Expr.Func1;
begin
  Result := Func1('sin', Func.Sin(_1));
end;

class function Func.Cos(const A: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('cos', [A.Node]));
end;

class function Func.Cos: Expr.Func1;
begin
  Result := Func1('cos', Func.Cos(_1));
end;

class function Func.Pow(const A, B: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('pow', [A.Node, B.Node]));
end;

class function Func.Pow: Expr.Func2;
begin
  Result := Func2('pow', Func.Pow(_1, _2));
end;

class function Func.Min(const A, B: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('min', [A.Node, B.Node]));
end;

class function Func.Min: Expr.Func2;
begin
  Result := Func2('min', Func.Min(_1, _2));
end;

class function Func.Max(const A, B: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('max', [A.Node, B.Node]));
end;

class function Func.Max: Expr.Func2;
begin
  Result := Func2('max', Func.Max(_1, _2));
end;

class function Func.IfThen(const Condition, A, B: Expr): Expr;
begin
  Result := Expr.Own(TNode.Apply('where', [Condition.Node, A.Node, B.Node]));
end;

class function Func.IfThen: Expr.Func3;
begin
  Result := Func3('ifthen', Func.IfThen(_1, _2, _3));
end;

end.
