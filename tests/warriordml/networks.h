/* Small networks that learn through DML_ calls alone. */
#ifndef KW_TESTS_WARRIORDML_NETWORKS_H
#define KW_TESTS_WARRIORDML_NETWORKS_H

#include "client.h"

enum { SAMPLES = 8, MOST_LAYERS = 4 };

typedef struct layer {
    enum { DENSE = 1, CONV, POOL, LSTM } kind;
    int outputs, activation;
    int window, step, filters;
    int inputs;
    int o, g, w, m, v;                                /* buffers */
    int gates, gates_g, w_g, memory, hidden, earlier; /* those of an LSTM */
} layer;

typedef struct design {
    const char *name;
    int inputs;
    double (*sample)(int index, double *input); /* returns the target */
    layer layers[MOST_LAYERS];
} design;

extern const design dense_design;

typedef struct network {
    DmlHandle ctx;
    bool adam;
    int depth, steps;
    layer layers[MOST_LAYERS];
    int inputs[SAMPLES], targets[SAMPLES];
    double wanted[SAMPLES];
} network;

network create_network(DmlHandle ctx, const design *plan, bool adam, uint64_t seed);

/* One step for each sample. */
void train_an_epoch(network *net);

/* The mean squared error. */
double loss_of(network *net);

#endif
