{ Trains a small network to tell two spirals apart, through Kernweld's C interface. }
program TrainNetwork;

{$mode delphi}

uses
  SysUtils, Kernweld;

const
  Samples = 2000;

var
  Context: pkw_context;
  Cause: array[0..KW_MESSAGE_SIZE - 1] of AnsiChar;

procedure Check(const Status: kw_status);
begin
  if Status = KW_OK then
    Exit;
  if Context <> nil then
    kw_context_message(Context, @Cause, SizeOf(Cause));
  WriteLn(StdErr, PAnsiChar(@Cause));
  Halt(1);
end;

function Wrap(const Kind: kw_type; const Shape: array of Int64; const Data: Pointer): pkw_array;
begin
  Check(kw_array_wrap(Context, Kind, Length(Shape), @Shape[0], nil, Data, 0, @Result));
end;

var
  Points, Scores: array[0..Samples - 1, 0..1] of single;
  Labels: array[0..Samples - 1] of Int32;

procedure DrawSpirals;
var
  Radius, Angle: double;
  i: integer;
begin
  for i := 0 to Samples - 1 do
  begin
    Labels[i] := Random(2);
    Radius := 0.2 + Random;
    Angle := 6 * Radius + Pi * Labels[i] + 0.5 * Random;
    Points[i, 0] := Radius * Cos(Angle);
    Points[i, 1] := Radius * Sin(Angle);
  end;
end;

var
  Net: pkw_net;
  x, y, Predicted: pkw_array;
  Training: kw_train_options;
  Features: Int64 = 2;
  Right, i: integer;
begin
  Check(kw_context_create('auto', nil, @Context, @Cause, SizeOf(Cause)));
  x := Wrap(KW_F32, [Samples, 2], @Points);
  y := Wrap(KW_I32, [Samples], @Labels);
  Predicted := Wrap(KW_F32, [Samples, 2], @Scores);
  Check(kw_net_create(Context, 'dense 32 relu, dense 32 relu, dense 2', 1, @Features, nil, @Net));

  kw_train_options_init(@Training, SizeOf(Training));
  Training.loss := KW_CROSS_ENTROPY;
  Training.learning_rate := 0.01;
  Training.epochs := 20;
  DrawSpirals;
  Check(kw_net_fit(Net, x, y, @Training, nil));
  Check(kw_context_wait(Context));

  DrawSpirals; { new ones }
  Check(kw_net_predict(Net, x, nil, Predicted));
  Check(kw_context_wait(Context));
  Right := 0;
  for i := 0 to Samples - 1 do
    Inc(Right, Ord(Ord(Scores[i, 1] > Scores[i, 0]) = Labels[i]));
  WriteLn('accuracy on new points: ', Right / Samples:0:3);

  kw_net_destroy(Net);
  kw_array_destroy(Predicted);
  kw_array_destroy(y);
  kw_array_destroy(x);
  kw_context_destroy(Context);
end.
