// kernweld.dll for MQL5. The C headers are the reference, and docs/windows.md has an example.
//
// A handle or an address is a long, and 0 is NULL. Text is UTF-8 in a uchar array. Options go by
// reference and cannot be NULL, so fill them with their _init function.
#ifndef KERNWELD_MQH
#define KERNWELD_MQH

// Handles
#define kw_context long
#define kw_array long
#define kw_future long
#define kw_index long
#define kw_formula long
#define kw_plan long
#define kw_net long
#define kw_layer long
#define kw_kernel long

// ---- kernweld.h ----

#define KW_OK 0
#define KW_INVALID 1
#define KW_UNSUPPORTED 2
#define KW_UNAVAILABLE 3
#define KW_NO_MEMORY 4
#define KW_LIMIT 5
#define KW_CANCELLED 6
#define KW_DEVICE_FAILED 7
#define KW_IO 8
#define KW_PENDING 9
#define KW_MESSAGE_SIZE 512

#define KW_F64 0
#define KW_F32 1
#define KW_F16 2
#define KW_U8 3
#define KW_I8 4
#define KW_I32 5
#define KW_I64 6
#define KW_MAX_RANK 8
#define KW_WRAP_READ_ONLY 1
#define KW_WRAP_DEVICE 2
#define KW_WRAP_MAPPED 4
#define KW_MAX_FORMULA_LENGTH 1048576
#define KW_MAX_FORMULA_DEPTH 256

#define KW_REDUCE_NONE 0
#define KW_REDUCE_SUM 1
#define KW_REDUCE_MIN 2
#define KW_REDUCE_MAX 3
#define KW_REDUCE_LOGSUMEXP 4
#define KW_REDUCE_ARGMIN 5
#define KW_REDUCE_ARGMAX 6
#define KW_REDUCE_KMIN 7
#define KW_REDUCE_KMAX 8

#define KW_ROLE_PARAMETER 0
#define KW_ROLE_I 1
#define KW_ROLE_J 2

#define KW_EUCLIDEAN 0
#define KW_SQEUCLIDEAN 1
#define KW_MANHATTAN 2
#define KW_CHEBYSHEV 3
#define KW_COSINE 4
#define KW_DOT 5

#define KW_METHOD_AUTO 0
#define KW_METHOD_PLAIN 1
#define KW_METHOD_REFERENCE 2

#define KW_SEED_PLUS_PLUS 0
#define KW_SEED_RANDOM 1

struct kw_context_options {
    long size;
    long memory_limit;
    int threads;
    int adopt_stream;
    ulong stream;
    long expected_work;
    long needs_f64;
};

struct kw_plan_options {
    long size;
    long k;
    long precision;
};

struct kw_index_options {
    long size;
    int metric;
    int method;
    long borrow;
    kw_formula formula;
};

struct kw_search_options {
    long size;
    double max_distance;
    kw_array mask;
    long limit;
    long pairs_once;
};

struct kw_kmeans_options {
    long size;
    int metric;
    int method;
    long max_iterations;
    double tolerance;
    long seeding;
    ulong seed;
    kw_array start;
    kw_array weights;
};

struct kw_gemm_options {
    long size;
    double alpha;
    double beta;
    int transpose_a;
    int transpose_b;
    int f64_sums;
    int strassen;
    kw_array bias;
    long relu;
    kw_formula formula;
    kw_array a_addresses;
    kw_array b_addresses;
    kw_array c_addresses;
};

struct kw_norms_options {
    long size;
    kw_array x_addresses;
    kw_array norms_addresses;
};

struct kw_conv2d_options {
    long size;
    long stride_y;
    long stride_x;
    long padding_y;
    long padding_x;
    kw_array bias;
    long relu;
    long pool_y;
    long pool_x;
};

// ---- kernweld_nn.h ----

#define KW_MAX_SAMPLE_RANK 3
#define KW_MAX_LAYERS 256
#define KW_TENSOR_NAME_SIZE 64

#define KW_SQUARED_ERROR 0
#define KW_CROSS_ENTROPY 1

#define KW_MOMENTUM 0
#define KW_ADAM 1
#define KW_ADAMW 2

#define KW_STREAM_NONE 0
#define KW_STREAM_START 1
#define KW_STREAM_CONTINUE 2

#define KW_TENSOR_PARAMETER 0
#define KW_TENSOR_SCALING 1
#define KW_TENSOR_TRAINING 2

struct kw_net_options {
    long size;
    ulong seed;
    long precision;
    long most_values;
};

struct kw_train_options {
    long size;
    int loss;
    int optimizer;
    double learning_rate;
    double momentum;
    double beta2;
    double epsilon;
    double weight_decay;
    long epochs;
    long batch_size;
    long shuffle;
};

struct kw_predict_options {
    long size;
    long stream;
};

struct kw_layer_options {
    long size;
    long training;
    ulong seed;
    kw_array state;
};

// ---- kernweld_coop.h ----

#define KW_COOP_ROW_MAJOR 0
#define KW_COOP_COLUMN_MAJOR 1
#define KW_COOP_TRAINING_OPTIMAL 2

struct kw_coop_places {
    long weights;
    long biases;
    long weight_gradient;
    long bias_gradient;
    long optimal_weight_gradient;
};

struct kw_coop_layer {
    long size;
    kw_array weights;
    kw_array weight_gradient;
    kw_array biases;
    kw_array bias_gradient;
    double slope;
    double backward_slope;
};

struct kw_coop_adam_options {
    long size;
    double learning_rate;
    double beta1;
    double beta2;
    double epsilon;
};

// ---- kernweld_kernel.h ----

#define KW_OPENCL_C 0
#define KW_HLSL 1
#define KW_DXBC 2
#define KW_C_FUNCTION 3
#define KW_PTX 4
#define KW_MAX_KERNEL_ARGUMENTS 256

#define KW_KERNEL_READS 0
#define KW_KERNEL_WRITES 1

struct kw_kernel_options {
    long size;
    long flags;
};

#import "kernweld.dll"
// kernweld.h
int kw_version();
int kw_device_describe(int position, uchar &name[], long name_size, uchar &description[],
                       long description_size);
void kw_context_options_init(kw_context_options &options, long size);
int kw_context_create(const uchar &device[], const kw_context_options &options, kw_context &context,
                      uchar &message[], long message_size);
void kw_context_destroy(kw_context context);
void kw_context_message(kw_context context, uchar &message[], long message_size);
void kw_context_device(kw_context context, uchar &name[], long name_size, uchar &description[],
                       long description_size);
ulong kw_context_stream(kw_context context);
int kw_context_wait(kw_context context);
int kw_context_flush(kw_context context);
void kw_context_cancel(kw_context context);
double kw_context_progress(kw_context context);
void kw_context_memory(kw_context context, long &used, long &peak);
long kw_context_explain(kw_context context, uchar &text[], long text_size);
int kw_future_create(kw_context context, kw_future &future);
int kw_future_wait(kw_future future, long milliseconds);
void kw_future_destroy(kw_future future);
int kw_array_create(kw_context context, int type, int rank, const long &shape[], kw_array &array);
int kw_array_wrap(kw_context context, int type, int rank, const long &shape[],
                  const long &strides[], long data, int flags, kw_array &array);
void kw_array_destroy(kw_array array);
int kw_array_write(kw_array array, int type, const double &host[], long count);
int kw_array_write(kw_array array, int type, const float &host[], long count);
int kw_array_write(kw_array array, int type, const uchar &host[], long count);
int kw_array_write(kw_array array, int type, const int &host[], long count);
int kw_array_write(kw_array array, int type, const long &host[], long count);
int kw_array_read(kw_array array, int type, double &host[], long count);
int kw_array_read(kw_array array, int type, float &host[], long count);
int kw_array_read(kw_array array, int type, uchar &host[], long count);
int kw_array_read(kw_array array, int type, int &host[], long count);
int kw_array_read(kw_array array, int type, long &host[], long count);
int kw_array_type(kw_array array);
int kw_array_rank(kw_array array);
long kw_array_shape(kw_array array, int axis);
long kw_array_data(kw_array array);
int kw_formula_parse(const uchar &text[], kw_formula &formula, uchar &message[], long message_size);
int kw_formula_number(double value, kw_formula &formula, uchar &message[], long message_size);
int kw_formula_name(const uchar &name[], kw_formula &formula, uchar &message[], long message_size);
int kw_formula_apply(const uchar &operation[], int count, kw_formula &operands[],
                     kw_formula &formula, uchar &message[], long message_size);
int kw_formula_call(kw_formula body, int count, kw_formula &operands[], kw_formula &formula,
                    uchar &message[], long message_size);
int kw_formula_derivative(kw_formula of, const uchar &name[], kw_formula &formula, uchar &message[],
                          long message_size);
void kw_formula_destroy(kw_formula formula);
void kw_plan_options_init(kw_plan_options &options, long size);
int kw_map_create(kw_context context, kw_formula formula, int reduction,
                  const kw_plan_options &options, kw_plan &plan);
int kw_pairwise_create(kw_context context, kw_formula formula, int reduction,
                       const kw_plan_options &options, kw_plan &plan);
int kw_plan_bind(kw_plan plan, const uchar &name[], int role, kw_array array, kw_array rows);
int kw_plan_set(kw_plan plan, const uchar &name[], double value);
int kw_plan_result(kw_plan plan, int &type, int &rank, long &shape[]);
int kw_plan_run(kw_plan plan, kw_array values, kw_array indices);
int kw_plan_gradient(kw_plan plan, const uchar &name[], const uchar &cotangent[],
                     kw_plan &gradient);
void kw_plan_destroy(kw_plan plan);
void kw_index_options_init(kw_index_options &options, long size);
void kw_search_options_init(kw_search_options &options, long size);
int kw_index_create(kw_context context, kw_array base, const kw_index_options &options,
                    kw_index &index);
int kw_index_add(kw_index index, kw_array points);
long kw_index_count(kw_index index);
int kw_index_read(kw_index index, long first, kw_array points);
void kw_index_destroy(kw_index index);
int kw_index_search(kw_index index, kw_array queries, long k, const kw_search_options &options,
                    kw_array distances, kw_array indices);
int kw_index_radius(kw_index index, kw_array queries, double radius,
                    const kw_search_options &options, kw_array &offsets, kw_array &distances,
                    kw_array &indices);
int kw_knn(kw_context context, kw_array base, kw_array queries, long k,
           const kw_index_options &index_options, const kw_search_options &search_options,
           kw_array distances, kw_array indices);
int kw_radius(kw_context context, kw_array base, kw_array queries, double radius,
              const kw_index_options &index_options, const kw_search_options &search_options,
              kw_array &offsets, kw_array &distances, kw_array &indices);
void kw_kmeans_options_init(kw_kmeans_options &options, long size);
int kw_kmeans(kw_context context, kw_array points, long k, const kw_kmeans_options &options,
              kw_array centers, kw_array labels, kw_array inertia, kw_array iterations);
void kw_gemm_options_init(kw_gemm_options &options, long size);
int kw_gemm(kw_context context, kw_array a, kw_array b, const kw_gemm_options &options, kw_array c);
void kw_norms_options_init(kw_norms_options &options, long size);
int kw_squared_norms(kw_context context, kw_array x, const kw_norms_options &options,
                     kw_array norms);
void kw_conv2d_options_init(kw_conv2d_options &options, long size);
int kw_conv2d(kw_context context, kw_array images, kw_array filters,
              const kw_conv2d_options &options, kw_array out);
int kw_conv2d_image_gradient(kw_context context, kw_array out_gradient, kw_array filters,
                             const kw_conv2d_options &options, kw_array image_gradient);
int kw_conv2d_filter_gradient(kw_context context, kw_array out_gradient, kw_array images,
                              const kw_conv2d_options &options, kw_array filter_gradient);

// kernweld_nn.h
void kw_net_options_init(kw_net_options &options, long size);
void kw_train_options_init(kw_train_options &options, long size);
int kw_net_create(kw_context context, const uchar &description[], int input_rank,
                  const long &input_shape[], const kw_net_options &options, kw_net &net);
void kw_net_destroy(kw_net net);
long kw_net_describe(kw_net net, uchar &description[], long description_size,
                     kw_net_options &options);
int kw_net_input_shape(kw_net net, long &shape[]);
int kw_net_output_shape(kw_net net, long &shape[]);
int kw_net_fit(kw_net net, kw_array x, kw_array y, const kw_train_options &options,
               kw_array losses);
int kw_net_step(kw_net net, kw_array x, kw_array y, const kw_train_options &options, double &loss);
void kw_predict_options_init(kw_predict_options &options, long size);
int kw_net_predict(kw_net net, kw_array x, const kw_predict_options &options, kw_array out);
int kw_net_evaluate(kw_net net, kw_array x, kw_array y, const kw_train_options &options,
                    kw_array loss);
int kw_net_input_gradient(kw_net net, kw_array x, kw_array out_gradient, kw_array x_gradient);
int kw_net_tensor(kw_net net, long position, uchar &name[], long name_size, int &kind, int &type,
                  int &rank, long &shape[]);
int kw_net_read(kw_net net, const uchar &name[], int type, double &host[], long count);
int kw_net_read(kw_net net, const uchar &name[], int type, float &host[], long count);
int kw_net_read(kw_net net, const uchar &name[], int type, long &host[], long count);
int kw_net_write(kw_net net, const uchar &name[], int type, const double &host[], long count);
int kw_net_write(kw_net net, const uchar &name[], int type, const float &host[], long count);
int kw_net_write(kw_net net, const uchar &name[], int type, const long &host[], long count);
int kw_layer_create(kw_context context, const uchar &description[], int input_rank,
                    const long &input_shape[], const kw_net_options &options, kw_layer &layer);
void kw_layer_destroy(kw_layer layer);
int kw_layer_output_shape(kw_layer layer, long &shape[]);
int kw_layer_parameter_shape(kw_layer layer, int position, long &shape[]);
void kw_layer_options_init(kw_layer_options &options, long size);
int kw_layer_forward(kw_layer layer, const kw_array &parameters[], kw_array x,
                     const kw_layer_options &options, kw_array out);
int kw_layer_backward(kw_layer layer, const kw_array &parameters[], kw_array x,
                      kw_array out_gradient, const kw_layer_options &options, kw_array x_gradient,
                      kw_array &parameter_gradients[]);
int kw_loss(kw_context context, kw_array out, kw_array targets, const kw_train_options &options,
            kw_array loss, kw_array out_gradient);
int kw_optimize(kw_context context, kw_array gradient, long step, const kw_train_options &options,
                kw_array parameters, kw_array first_moment, kw_array second_moment);

// kernweld_coop.h
void kw_floats_to_halves(const float &floats[], ushort &halves[], long count);
void kw_halves_to_floats(const ushort &halves[], float &floats[], long count);
long kw_coop_size(long rows, long columns, int layout, long stride);
int kw_coop_wrap(kw_context context, long rows, long columns, int layout, long stride, long data,
                 int flags, kw_array &matrix_);
int kw_coop_convert(kw_context context, kw_array from, kw_array to);
long kw_coop_plan(int layers, const long &widths[], kw_coop_places &places[]);
int kw_coop_multiply(kw_context context, kw_array matrix_, kw_array x, kw_array bias, kw_array y);
int kw_coop_add_outer(kw_context context, kw_array a, kw_array b, kw_array matrix_);
int kw_coop_add_vector(kw_context context, kw_array a, kw_array sum);
int kw_coop_max(kw_context context, kw_array a, kw_array b, kw_array out);
int kw_coop_add(kw_context context, kw_array a, kw_array b, kw_array out);
int kw_coop_scale(kw_context context, kw_array a, double factor, kw_array out);
void kw_coop_layer_init(kw_coop_layer &layer, long size);
int kw_coop_eval(kw_context context, const kw_coop_layer &layer, kw_array x, kw_array y);
int kw_coop_eval_backward(kw_context context, const kw_coop_layer &layer, kw_array x,
                          kw_array y_gradient, kw_array x_gradient);
int kw_coop_squared_error(kw_context context, kw_array out, kw_array target, kw_array gradient,
                          kw_array largest);
void kw_coop_adam_options_init(kw_coop_adam_options &options, long size);
int kw_coop_adam(kw_context context, const kw_coop_adam_options &options, kw_array parameters,
                 kw_array gradients, kw_array state);

// kernweld_kernel.h
void kw_kernel_options_init(kw_kernel_options &options, long size);
int kw_kernel_create(kw_context context, int language, const uchar &code[], long code_size,
                     const uchar &entry[], const kw_kernel_options &options, kw_kernel &kernel);
int kw_kernel_find(kw_kernel kernel, const uchar &name[], int &position);
int kw_kernel_bind(kw_kernel kernel, int position, kw_array array, int access);
int kw_kernel_set(kw_kernel kernel, int position, const double &value[], long size);
int kw_kernel_set(kw_kernel kernel, int position, const float &value[], long size);
int kw_kernel_set(kw_kernel kernel, int position, const uchar &value[], long size);
int kw_kernel_set(kw_kernel kernel, int position, const int &value[], long size);
int kw_kernel_set(kw_kernel kernel, int position, const long &value[], long size);
int kw_kernel_launch(kw_kernel kernel, int rank, const long &threads[], const long &group_[],
                     const long &offset[]);
void kw_kernel_destroy(kw_kernel kernel);
#import

// Makes text to pass, with its terminator.
void KwText(const string text, uchar &bytes[]) {
    StringToCharArray(text, bytes, 0, WHOLE_ARRAY, CP_UTF8);
}

// The cause of the context's latest failure.
string KwMessage(kw_context context) {
    uchar message[KW_MESSAGE_SIZE];
    kw_context_message(context, message, KW_MESSAGE_SIZE);
    return CharArrayToString(message, 0, WHOLE_ARRAY, CP_UTF8);
}

#endif
