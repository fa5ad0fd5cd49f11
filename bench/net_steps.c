/* Times a network's Adam steps from C, for bench/nn.py.
 *
 *     net_steps DEVICE DESCRIPTION INPUTS BATCH mse|cross_entropy SECONDS < VALUES
 *
 * VALUES is f32: the parameters in order, the inputs, and the targets. It prints the loss of the
 * tenth step, then the least mean time of a step over runs of a few milliseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernweld_nn.h"

static void require(kw_context *context, kw_status status) {
    if (status == KW_OK) return;
    char message[KW_MESSAGE_SIZE];
    kw_context_message(context, message, sizeof message);
    (void)fprintf(stderr, "%s\n", message);
    exit(1);
}

static float *read_values(int32_t rank, const int64_t *shape, int64_t *count) {
    *count = 1;
    for (int axis = 0; axis < rank; axis++)
        *count *= shape[axis];
    float *values = malloc((size_t)*count * sizeof *values);
    if (values && fread(values, sizeof *values, (size_t)*count, stdin) == (size_t)*count)
        return values;
    (void)fprintf(stderr, "the values end early\n");
    exit(1);
}

static void read_parameters(kw_context *context, kw_net *net) {
    char name[KW_TENSOR_NAME_SIZE];
    kw_tensor_kind kind;
    int32_t rank;
    int64_t shape[4];
    int64_t count;
    for (int i = 0; !kw_net_tensor(net, i, name, sizeof name, &kind, NULL, &rank, shape); i++) {
        if (kind != KW_TENSOR_PARAMETER) continue;
        float *values = read_values(rank, shape, &count);
        require(context, kw_net_write(net, name, KW_F32, values, count));
        free(values);
    }
}

static kw_array *read_array(kw_context *context, int32_t rank, const int64_t *shape) {
    kw_array *array;
    int64_t count;
    float *values = read_values(rank, shape, &count);
    require(context, kw_array_create(context, KW_F32, rank, shape, &array));
    require(context, kw_array_write(array, KW_F32, values, count));
    free(values);
    return array;
}

static double now(void) {
    struct timespec time;
    (void)timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char **arguments) {
    if (count != 7) return 2;
    int64_t shape[] = {strtoll(arguments[4], NULL, 10), strtoll(arguments[3], NULL, 10)};
    kw_train_options options;
    kw_train_options_init(&options, sizeof options);
    options.loss = strcmp(arguments[5], "mse") == 0 ? KW_SQUARED_ERROR : KW_CROSS_ENTROPY;
    kw_context *context;
    kw_net *net;
    require(NULL, kw_context_create(arguments[1], NULL, &context, NULL, 0));
    require(context, kw_net_create(context, arguments[2], 1, &shape[1], NULL, &net));
    read_parameters(context, net);
    kw_array *x = read_array(context, 2, shape);
    kw_net_output_shape(net, &shape[1]);
    kw_array *y = read_array(context, options.loss == KW_SQUARED_ERROR ? 2 : 1, shape);

    double loss;
    for (int step = 0; step < 10; step++)
        require(context, kw_net_step(net, x, y, &options, &loss));
    printf("%.9g\n", loss);

    double best = 1e9;
    for (const double end = now() + strtod(arguments[6], NULL); now() < end;) {
        const double start = now();
        int steps = 0;
        for (; now() < start + 5e-3; steps++)
            require(context, kw_net_step(net, x, y, &options, &loss));
        const double mean = (now() - start) / steps;
        if (mean < best) best = mean;
    }
    printf("%.9g\n", best);
    kw_array_destroy(y);
    kw_array_destroy(x);
    kw_net_destroy(net);
    kw_context_destroy(context);
    return 0;
}
