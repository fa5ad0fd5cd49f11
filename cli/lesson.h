/* Prepares a training: the network, the samples that it learns from, and those that are held out.
 */
#ifndef KW_CLI_LESSON_H
#define KW_CLI_LESSON_H

#include "model.h"

enum { LOSS_AUTO, LOSS_MSE, LOSS_CROSS_ENTROPY };

typedef struct lesson_settings {
    data_source source;
    series_settings series;
    const char *layers, *shape, *resume;
    int64_t loss, precision, seed; /* the first two are positions among their options' choices */
    double validation;
    bool unscaled;
} lesson_settings;

/* Zero it first, and release it in any case. */
typedef struct lesson {
    model model;
    dataset given, windows;
    dataset *samples; /* one of those two */
    split split;
    row_range learnt, held; /* this rank's, among the samples */
} lesson;

outcome prepare_lesson(kw_context *context, const lesson_settings *settings, lesson *self);
void release_lesson(lesson *self);

/* Prints how the network does on the samples that were held out, if any were. */
outcome score_lesson(const lesson *self);

#endif
