{ The types that Delphi Compute's interface takes from its OpenCL unit. }
unit Compute.OpenCL;

{$mode delphi}

interface

uses
  Kernweld;

type
  TLogProc = procedure(const Msg: string);

  CLBuffer = pkw_array;

implementation

end.
