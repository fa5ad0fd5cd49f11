{ Kernweld's C interface. The comments in its headers are the reference: names and arguments are
  theirs, with an underscore after a reserved word, and a C pointer is a Pascal one. }
unit Kernweld;

{$mode delphi}
{$packrecords c}
{$ifdef unix}{$linklib c}{$endif} { so that the C runtime starts and ends as it should }

interface

const
  KernweldLibrary = 'kernweld';

{ ---- kernweld.h ---- }

const
  KW_VERSION_MAJOR = 0;
  KW_VERSION_MINOR = 1;
  KW_VERSION_PATCH = 0;

  KW_OK = 0;
  KW_INVALID = 1;
  KW_UNSUPPORTED = 2;
  KW_UNAVAILABLE = 3;
  KW_NO_MEMORY = 4;
  KW_LIMIT = 5;
  KW_CANCELLED = 6;
  KW_DEVICE_FAILED = 7;
  KW_IO = 8;
  KW_PENDING = 9;

  KW_MESSAGE_SIZE = 512;

  KW_F64 = 0;
  KW_F32 = 1;
  KW_F16 = 2;
  KW_U8 = 3;
  KW_I8 = 4;
  KW_I32 = 5;
  KW_I64 = 6;

  KW_MAX_RANK = 8;

  KW_WRAP_READ_ONLY = 1;
  KW_WRAP_DEVICE = 2;
  KW_WRAP_MAPPED = 4;

  KW_MAX_FORMULA_LENGTH = 1048576;
  KW_MAX_FORMULA_DEPTH = 256;

  KW_REDUCE_NONE = 0;
  KW_REDUCE_SUM = 1;
  KW_REDUCE_MIN = 2;
  KW_REDUCE_MAX = 3;
  KW_REDUCE_LOGSUMEXP = 4;
  KW_REDUCE_ARGMIN = 5;
  KW_REDUCE_ARGMAX = 6;
  KW_REDUCE_KMIN = 7;
  KW_REDUCE_KMAX = 8;

  KW_ROLE_PARAMETER = 0;
  KW_ROLE_I = 1;
  KW_ROLE_J = 2;

  KW_EUCLIDEAN = 0;
  KW_SQEUCLIDEAN = 1;
  KW_MANHATTAN = 2;
  KW_CHEBYSHEV = 3;
  KW_COSINE = 4;
  KW_DOT = 5;

  KW_METHOD_AUTO = 0;
  KW_METHOD_PLAIN = 1;
  KW_METHOD_REFERENCE = 2;

  KW_SEED_PLUS_PLUS = 0;
  KW_SEED_RANDOM = 1;

type
  kw_status = Int32; pkw_status = ^kw_status;
  kw_type = Int32; pkw_type = ^kw_type;
  kw_reduction = Int32; pkw_reduction = ^kw_reduction;
  kw_role = Int32; pkw_role = ^kw_role;
  kw_metric = Int32; pkw_metric = ^kw_metric;
  kw_method = Int32; pkw_method = ^kw_method;
  kw_context = record end; pkw_context = ^kw_context; ppkw_context = ^pkw_context;
  kw_array = record end; pkw_array = ^kw_array; ppkw_array = ^pkw_array;
  kw_future = record end; pkw_future = ^kw_future; ppkw_future = ^pkw_future;
  kw_index = record end; pkw_index = ^kw_index; ppkw_index = ^pkw_index;
  kw_formula = record end; pkw_formula = ^kw_formula; ppkw_formula = ^pkw_formula;
  kw_plan = record end; pkw_plan = ^kw_plan; ppkw_plan = ^pkw_plan;

  kw_context_options = record
    size: Int64;
    memory_limit: Int64;
    threads: Int32;
    adopt_stream: Int32;
    stream: UInt64;
    expected_work: Int64;
    needs_f64: Int64;
  end;
  pkw_context_options = ^kw_context_options;

  kw_plan_options = record
    size: Int64;
    k: Int64;
    precision: Int64;
  end;
  pkw_plan_options = ^kw_plan_options;

  kw_index_options = record
    size: Int64;
    metric: kw_metric;
    method: kw_method;
    borrow: Int64;
    formula: pkw_formula;
  end;
  pkw_index_options = ^kw_index_options;

  kw_search_options = record
    size: Int64;
    max_distance: Double;
    mask: pkw_array;
    limit: Int64;
    pairs_once: Int64;
  end;
  pkw_search_options = ^kw_search_options;

  kw_kmeans_options = record
    size: Int64;
    metric: kw_metric;
    method: kw_method;
    max_iterations: Int64;
    tolerance: Double;
    seeding: Int64;
    seed: UInt64;
    start: pkw_array;
    weights: pkw_array;
  end;
  pkw_kmeans_options = ^kw_kmeans_options;

  kw_gemm_options = record
    size: Int64;
    alpha: Double;
    beta: Double;
    transpose_a: Int32;
    transpose_b: Int32;
    f64_sums: Int32;
    strassen: Int32;
    bias: pkw_array;
    relu: Int64;
    formula: pkw_formula;
    a_addresses: pkw_array;
    b_addresses: pkw_array;
    c_addresses: pkw_array;
  end;
  pkw_gemm_options = ^kw_gemm_options;

  kw_norms_options = record
    size: Int64;
    x_addresses: pkw_array;
    norms_addresses: pkw_array;
  end;
  pkw_norms_options = ^kw_norms_options;

  kw_conv2d_options = record
    size: Int64;
    stride_y: Int64;
    stride_x: Int64;
    padding_y: Int64;
    padding_x: Int64;
    bias: pkw_array;
    relu: Int64;
    pool_y: Int64;
    pool_x: Int64;
  end;
  pkw_conv2d_options = ^kw_conv2d_options;

function kw_version: Int32; cdecl; external KernweldLibrary;
function kw_device_describe(position: Int32; name: PAnsiChar; name_size: Int64;
  description: PAnsiChar; description_size: Int64): kw_status; cdecl; external KernweldLibrary;
procedure kw_context_options_init(options: pkw_context_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_context_create(device: PAnsiChar; options: pkw_context_options; context: ppkw_context;
  message: PAnsiChar; message_size: Int64): kw_status; cdecl; external KernweldLibrary;
procedure kw_context_destroy(context: pkw_context); cdecl; external KernweldLibrary;
procedure kw_context_message(context: pkw_context; message: PAnsiChar; message_size: Int64);
  cdecl; external KernweldLibrary;
procedure kw_context_device(context: pkw_context; name: PAnsiChar; name_size: Int64;
  description: PAnsiChar; description_size: Int64); cdecl; external KernweldLibrary;
function kw_context_stream(context: pkw_context): UInt64; cdecl; external KernweldLibrary;
function kw_context_wait(context: pkw_context): kw_status; cdecl; external KernweldLibrary;
function kw_context_flush(context: pkw_context): kw_status; cdecl; external KernweldLibrary;
procedure kw_context_cancel(context: pkw_context); cdecl; external KernweldLibrary;
function kw_context_progress(context: pkw_context): Double; cdecl; external KernweldLibrary;
procedure kw_context_memory(context: pkw_context; used: PInt64; peak: PInt64);
  cdecl; external KernweldLibrary;
function kw_context_explain(context: pkw_context; text: PAnsiChar; text_size: Int64): Int64;
  cdecl; external KernweldLibrary;
function kw_future_create(context: pkw_context; future: ppkw_future): kw_status;
  cdecl; external KernweldLibrary;
function kw_future_wait(future: pkw_future; milliseconds: Int64): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_future_destroy(future: pkw_future); cdecl; external KernweldLibrary;
function kw_array_create(context: pkw_context; type_: kw_type; rank: Int32; shape: PInt64;
  array_: ppkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_array_wrap(context: pkw_context; type_: kw_type; rank: Int32; shape: PInt64;
  strides: PInt64; data: Pointer; flags: Int32; array_: ppkw_array): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_array_destroy(array_: pkw_array); cdecl; external KernweldLibrary;
function kw_array_write(array_: pkw_array; type_: kw_type; host: Pointer; count: Int64): kw_status;
  cdecl; external KernweldLibrary;
function kw_array_read(array_: pkw_array; type_: kw_type; host: Pointer; count: Int64): kw_status;
  cdecl; external KernweldLibrary;
function kw_array_type(array_: pkw_array): kw_type; cdecl; external KernweldLibrary;
function kw_array_rank(array_: pkw_array): Int32; cdecl; external KernweldLibrary;
function kw_array_shape(array_: pkw_array; axis: Int32): Int64; cdecl; external KernweldLibrary;
function kw_array_data(array_: pkw_array): Pointer; cdecl; external KernweldLibrary;
function kw_formula_parse(text: PAnsiChar; formula: ppkw_formula; message: PAnsiChar;
  message_size: Int64): kw_status; cdecl; external KernweldLibrary;
function kw_formula_number(value: Double; formula: ppkw_formula; message: PAnsiChar;
  message_size: Int64): kw_status; cdecl; external KernweldLibrary;
function kw_formula_name(name: PAnsiChar; formula: ppkw_formula; message: PAnsiChar;
  message_size: Int64): kw_status; cdecl; external KernweldLibrary;
function kw_formula_apply(operation: PAnsiChar; count: Int32; operands: ppkw_formula;
  formula: ppkw_formula; message: PAnsiChar; message_size: Int64): kw_status;
  cdecl; external KernweldLibrary;
function kw_formula_call(body: pkw_formula; count: Int32; operands: ppkw_formula;
  formula: ppkw_formula; message: PAnsiChar; message_size: Int64): kw_status;
  cdecl; external KernweldLibrary;
function kw_formula_derivative(of_: pkw_formula; name: PAnsiChar; formula: ppkw_formula;
  message: PAnsiChar; message_size: Int64): kw_status; cdecl; external KernweldLibrary;
procedure kw_formula_destroy(formula: pkw_formula); cdecl; external KernweldLibrary;
procedure kw_plan_options_init(options: pkw_plan_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_map_create(context: pkw_context; formula: pkw_formula; reduction: kw_reduction;
  options: pkw_plan_options; plan: ppkw_plan): kw_status; cdecl; external KernweldLibrary;
function kw_pairwise_create(context: pkw_context; formula: pkw_formula; reduction: kw_reduction;
  options: pkw_plan_options; plan: ppkw_plan): kw_status; cdecl; external KernweldLibrary;
function kw_plan_bind(plan: pkw_plan; name: PAnsiChar; role: kw_role; array_: pkw_array;
  rows: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_plan_set(plan: pkw_plan; name: PAnsiChar; value: Double): kw_status;
  cdecl; external KernweldLibrary;
function kw_plan_result(plan: pkw_plan; type_: pkw_type; rank: PInt32; shape: PInt64): kw_status;
  cdecl; external KernweldLibrary;
function kw_plan_run(plan: pkw_plan; values: pkw_array; indices: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_plan_gradient(plan: pkw_plan; name: PAnsiChar; cotangent: PAnsiChar;
  gradient: ppkw_plan): kw_status; cdecl; external KernweldLibrary;
procedure kw_plan_destroy(plan: pkw_plan); cdecl; external KernweldLibrary;
procedure kw_index_options_init(options: pkw_index_options; size: Int64);
  cdecl; external KernweldLibrary;
procedure kw_search_options_init(options: pkw_search_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_index_create(context: pkw_context; base: pkw_array; options: pkw_index_options;
  index: ppkw_index): kw_status; cdecl; external KernweldLibrary;
function kw_index_add(index: pkw_index; points: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_index_count(index: pkw_index): Int64; cdecl; external KernweldLibrary;
function kw_index_read(index: pkw_index; first: Int64; points: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_index_destroy(index: pkw_index); cdecl; external KernweldLibrary;
function kw_index_search(index: pkw_index; queries: pkw_array; k: Int64;
  options: pkw_search_options; distances: pkw_array; indices: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_index_radius(index: pkw_index; queries: pkw_array; radius: Double;
  options: pkw_search_options; offsets: ppkw_array; distances: ppkw_array;
  indices: ppkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_knn(context: pkw_context; base: pkw_array; queries: pkw_array; k: Int64;
  index_options: pkw_index_options; search_options: pkw_search_options; distances: pkw_array;
  indices: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_radius(context: pkw_context; base: pkw_array; queries: pkw_array; radius: Double;
  index_options: pkw_index_options; search_options: pkw_search_options; offsets: ppkw_array;
  distances: ppkw_array; indices: ppkw_array): kw_status; cdecl; external KernweldLibrary;
procedure kw_kmeans_options_init(options: pkw_kmeans_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_kmeans(context: pkw_context; points: pkw_array; k: Int64; options: pkw_kmeans_options;
  centers: pkw_array; labels: pkw_array; inertia: pkw_array; iterations: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_gemm_options_init(options: pkw_gemm_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_gemm(context: pkw_context; a: pkw_array; b: pkw_array; options: pkw_gemm_options;
  c: pkw_array): kw_status; cdecl; external KernweldLibrary;
procedure kw_norms_options_init(options: pkw_norms_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_squared_norms(context: pkw_context; x: pkw_array; options: pkw_norms_options;
  norms: pkw_array): kw_status; cdecl; external KernweldLibrary;
procedure kw_conv2d_options_init(options: pkw_conv2d_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_conv2d(context: pkw_context; images: pkw_array; filters: pkw_array;
  options: pkw_conv2d_options; out_: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_conv2d_image_gradient(context: pkw_context; out_gradient: pkw_array; filters: pkw_array;
  options: pkw_conv2d_options; image_gradient: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_conv2d_filter_gradient(context: pkw_context; out_gradient: pkw_array; images: pkw_array;
  options: pkw_conv2d_options; filter_gradient: pkw_array): kw_status;
  cdecl; external KernweldLibrary;

{ ---- kernweld_coop.h ---- }

const
  KW_COOP_ROW_MAJOR = 0;
  KW_COOP_COLUMN_MAJOR = 1;
  KW_COOP_TRAINING_OPTIMAL = 2;

type
  kw_coop_layout = Int32; pkw_coop_layout = ^kw_coop_layout;

  kw_coop_places = record
    weights: Int64;
    biases: Int64;
    weight_gradient: Int64;
    bias_gradient: Int64;
    optimal_weight_gradient: Int64;
  end;
  pkw_coop_places = ^kw_coop_places;

  kw_coop_layer = record
    size: Int64;
    weights: pkw_array;
    weight_gradient: pkw_array;
    biases: pkw_array;
    bias_gradient: pkw_array;
    slope: Double;
    backward_slope: Double;
  end;
  pkw_coop_layer = ^kw_coop_layer;

  kw_coop_adam_options = record
    size: Int64;
    learning_rate: Double;
    beta1: Double;
    beta2: Double;
    epsilon: Double;
  end;
  pkw_coop_adam_options = ^kw_coop_adam_options;

procedure kw_floats_to_halves(floats: PSingle; halves: PUInt16; count: Int64);
  cdecl; external KernweldLibrary;
procedure kw_halves_to_floats(halves: PUInt16; floats: PSingle; count: Int64);
  cdecl; external KernweldLibrary;
function kw_coop_size(rows: Int64; columns: Int64; layout: kw_coop_layout; stride: Int64): Int64;
  cdecl; external KernweldLibrary;
function kw_coop_wrap(context: pkw_context; rows: Int64; columns: Int64; layout: kw_coop_layout;
  stride: Int64; data: Pointer; flags: Int32; matrix: ppkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_coop_convert(context: pkw_context; from: pkw_array; to_: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_coop_plan(layers: Int32; widths: PInt64; places: pkw_coop_places): Int64;
  cdecl; external KernweldLibrary;
function kw_coop_multiply(context: pkw_context; matrix: pkw_array; x: pkw_array; bias: pkw_array;
  y: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_coop_add_outer(context: pkw_context; a: pkw_array; b: pkw_array;
  matrix: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_coop_add_vector(context: pkw_context; a: pkw_array; sum: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_coop_max(context: pkw_context; a: pkw_array; b: pkw_array; out_: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_coop_add(context: pkw_context; a: pkw_array; b: pkw_array; out_: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_coop_scale(context: pkw_context; a: pkw_array; factor: Double;
  out_: pkw_array): kw_status; cdecl; external KernweldLibrary;
procedure kw_coop_layer_init(layer: pkw_coop_layer; size: Int64); cdecl; external KernweldLibrary;
function kw_coop_eval(context: pkw_context; layer: pkw_coop_layer; x: pkw_array;
  y: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_coop_eval_backward(context: pkw_context; layer: pkw_coop_layer; x: pkw_array;
  y_gradient: pkw_array; x_gradient: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_coop_squared_error(context: pkw_context; out_: pkw_array; target: pkw_array;
  gradient: pkw_array; largest: pkw_array): kw_status; cdecl; external KernweldLibrary;
procedure kw_coop_adam_options_init(options: pkw_coop_adam_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_coop_adam(context: pkw_context; options: pkw_coop_adam_options; parameters: pkw_array;
  gradients: pkw_array; state: pkw_array): kw_status; cdecl; external KernweldLibrary;

{ ---- kernweld_kernel.h ---- }

const
  KW_OPENCL_C = 0;
  KW_HLSL = 1;
  KW_DXBC = 2;
  KW_C_FUNCTION = 3;
  KW_PTX = 4;

  KW_MAX_KERNEL_ARGUMENTS = 256;

  KW_KERNEL_READS = 0;
  KW_KERNEL_WRITES = 1;

type
  kw_language = Int32; pkw_language = ^kw_language;
  kw_kernel = record end; pkw_kernel = ^kw_kernel; ppkw_kernel = ^pkw_kernel;

  kw_kernel_options = record
    size: Int64;
    flags: PAnsiChar;
  end;
  pkw_kernel_options = ^kw_kernel_options;

procedure kw_kernel_options_init(options: pkw_kernel_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_kernel_create(context: pkw_context; language: kw_language; code: Pointer;
  code_size: Int64; entry: PAnsiChar; options: pkw_kernel_options; kernel: ppkw_kernel): kw_status;
  cdecl; external KernweldLibrary;
function kw_kernel_find(kernel: pkw_kernel; name: PAnsiChar; position: PInt32): kw_status;
  cdecl; external KernweldLibrary;
function kw_kernel_bind(kernel: pkw_kernel; position: Int32; array_: pkw_array;
  access: Int32): kw_status; cdecl; external KernweldLibrary;
function kw_kernel_set(kernel: pkw_kernel; position: Int32; value: Pointer; size: Int64): kw_status;
  cdecl; external KernweldLibrary;
function kw_kernel_launch(kernel: pkw_kernel; rank: Int32; threads: PInt64; group: PInt64;
  offset: PInt64): kw_status; cdecl; external KernweldLibrary;
procedure kw_kernel_destroy(kernel: pkw_kernel); cdecl; external KernweldLibrary;

{ ---- kernweld_nn.h ---- }

const
  KW_MAX_SAMPLE_RANK = 3;
  KW_MAX_LAYERS = 256;
  KW_TENSOR_NAME_SIZE = 64;

  KW_SQUARED_ERROR = 0;
  KW_CROSS_ENTROPY = 1;

  KW_MOMENTUM = 0;
  KW_ADAM = 1;
  KW_ADAMW = 2;

  KW_STREAM_NONE = 0;
  KW_STREAM_START = 1;
  KW_STREAM_CONTINUE = 2;

  KW_TENSOR_PARAMETER = 0;
  KW_TENSOR_SCALING = 1;
  KW_TENSOR_TRAINING = 2;

type
  kw_loss_kind = Int32; pkw_loss_kind = ^kw_loss_kind;
  kw_optimizer = Int32; pkw_optimizer = ^kw_optimizer;
  kw_tensor_kind = Int32; pkw_tensor_kind = ^kw_tensor_kind;
  kw_net = record end; pkw_net = ^kw_net; ppkw_net = ^pkw_net;
  kw_layer = record end; pkw_layer = ^kw_layer; ppkw_layer = ^pkw_layer;

  kw_net_options = record
    size: Int64;
    seed: UInt64;
    precision: Int64;
    most_values: Int64;
  end;
  pkw_net_options = ^kw_net_options;

  kw_train_options = record
    size: Int64;
    loss: kw_loss_kind;
    optimizer: kw_optimizer;
    learning_rate: Double;
    momentum: Double;
    beta2: Double;
    epsilon: Double;
    weight_decay: Double;
    epochs: Int64;
    batch_size: Int64;
    shuffle: Int64;
  end;
  pkw_train_options = ^kw_train_options;

  kw_predict_options = record
    size: Int64;
    stream: Int64;
  end;
  pkw_predict_options = ^kw_predict_options;

  kw_layer_options = record
    size: Int64;
    training: Int64;
    seed: UInt64;
    state: pkw_array;
  end;
  pkw_layer_options = ^kw_layer_options;

procedure kw_net_options_init(options: pkw_net_options; size: Int64);
  cdecl; external KernweldLibrary;
procedure kw_train_options_init(options: pkw_train_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_net_create(context: pkw_context; description: PAnsiChar; input_rank: Int32;
  input_shape: PInt64; options: pkw_net_options; net: ppkw_net): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_net_destroy(net: pkw_net); cdecl; external KernweldLibrary;
function kw_net_describe(net: pkw_net; description: PAnsiChar; description_size: Int64;
  options: pkw_net_options): Int64; cdecl; external KernweldLibrary;
function kw_net_input_shape(net: pkw_net; shape: PInt64): Int32; cdecl; external KernweldLibrary;
function kw_net_output_shape(net: pkw_net; shape: PInt64): Int32; cdecl; external KernweldLibrary;
function kw_net_fit(net: pkw_net; x: pkw_array; y: pkw_array; options: pkw_train_options;
  losses: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_net_step(net: pkw_net; x: pkw_array; y: pkw_array; options: pkw_train_options;
  loss: PDouble): kw_status; cdecl; external KernweldLibrary;
procedure kw_predict_options_init(options: pkw_predict_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_net_predict(net: pkw_net; x: pkw_array; options: pkw_predict_options;
  out_: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_net_evaluate(net: pkw_net; x: pkw_array; y: pkw_array; options: pkw_train_options;
  loss: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_net_input_gradient(net: pkw_net; x: pkw_array; out_gradient: pkw_array;
  x_gradient: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_net_tensor(net: pkw_net; position: Int64; name: PAnsiChar; name_size: Int64;
  kind: pkw_tensor_kind; type_: pkw_type; rank: PInt32; shape: PInt64): kw_status;
  cdecl; external KernweldLibrary;
function kw_net_read(net: pkw_net; name: PAnsiChar; type_: kw_type; host: Pointer;
  count: Int64): kw_status; cdecl; external KernweldLibrary;
function kw_net_write(net: pkw_net; name: PAnsiChar; type_: kw_type; host: Pointer;
  count: Int64): kw_status; cdecl; external KernweldLibrary;
function kw_layer_create(context: pkw_context; description: PAnsiChar; input_rank: Int32;
  input_shape: PInt64; options: pkw_net_options; layer: ppkw_layer): kw_status;
  cdecl; external KernweldLibrary;
procedure kw_layer_destroy(layer: pkw_layer); cdecl; external KernweldLibrary;
function kw_layer_output_shape(layer: pkw_layer; shape: PInt64): Int32;
  cdecl; external KernweldLibrary;
function kw_layer_parameter_shape(layer: pkw_layer; position: Int32; shape: PInt64): Int32;
  cdecl; external KernweldLibrary;
procedure kw_layer_options_init(options: pkw_layer_options; size: Int64);
  cdecl; external KernweldLibrary;
function kw_layer_forward(layer: pkw_layer; parameters: ppkw_array; x: pkw_array;
  options: pkw_layer_options; out_: pkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_layer_backward(layer: pkw_layer; parameters: ppkw_array; x: pkw_array;
  out_gradient: pkw_array; options: pkw_layer_options; x_gradient: pkw_array;
  parameter_gradients: ppkw_array): kw_status; cdecl; external KernweldLibrary;
function kw_loss(context: pkw_context; out_: pkw_array; targets: pkw_array;
  options: pkw_train_options; loss: pkw_array; out_gradient: pkw_array): kw_status;
  cdecl; external KernweldLibrary;
function kw_optimize(context: pkw_context; gradient: pkw_array; step: Int64;
  options: pkw_train_options; parameters: pkw_array; first_moment: pkw_array;
  second_moment: pkw_array): kw_status; cdecl; external KernweldLibrary;

implementation

end.
