/* A network, with what `train` tells `predict` about its data. That is kept in the file's notes. */
#ifndef KW_CLI_MODEL_H
#define KW_CLI_MODEL_H

#include "series.h"

/* Zero it first, and release it in any case. */
typedef struct model {
    kw_context *context; /* borrowed */
    kw_net *net;
    bool classifies;
    const char *columns, *target; /* or NULL; borrowed, or within `notes` */
    series_settings series;
    int64_t trained_rows; /* of a series, with their fingerprint */
    double fingerprint;
    char *notes;
} model;

outcome load_model(kw_context *context, const char *path, model *self);
outcome save_model(const model *self, const char *path, bool with_training);
void release_model(model *self);

/* The values in one sample's output. */
int64_t output_width(const model *self);

/* Gives a sample's targets the shape that the network's loss takes, and checks any labels. */
outcome shape_targets(const model *self, const char *path, row_set *targets);

/* Leaves a row for each of those of `x` in `*outputs`, for the caller to free. */
outcome run_model(const model *self, const row_set *x, row_range rows, double **outputs);

/* The position of the largest of `count` scores. */
int64_t best_class(const double *scores, int64_t count);

/* Prints how near `outputs` come to the targets: the accuracy, or the error. */
void score_outputs(const model *self, const row_set *targets, const double *outputs,
                   const char *which);

#endif
