/* The rules of a training step, which the host and every device share, and what a device may add
 * to speed one up. Valid in C and in CUDA. */
#ifndef KW_DEVICES_TRAINING_H
#define KW_DEVICES_TRAINING_H

#include <math.h>

#include "base/error.h"
#include "base/view.h"
#include "kernweld_nn.h"

struct kw_device;

/* ---- The optimisers ------------------------------------------------------------------------- */

typedef struct kw_descent {
    kw_optimizer optimizer;
    double learning_rate, momentum, beta2, epsilon, weight_decay;
} kw_descent;

/* One step's coefficients. With g = gain * gradient + decay * w:
 *
 *     m = keep1 * m + take1 * g
 *     v = keep2 * v + take2 * g * g                                    (if adaptive)
 *     w = shrink * w - rate * (adaptive ? m / (sqrt(v) * unbias + epsilon) : m)
 *
 * A device rounds them to the parameters' type, and may flush subnormal moments to 0. */
typedef struct kw_rates {
    double gain, decay, keep1, take1, keep2, take2, shrink, rate, unbias, epsilon;
    bool adaptive;
} kw_rates;

/* `step` counts from 1. */
KW_SHARED kw_rates kw_rates_at(const kw_descent *d, int64_t step, double gain) {
    const bool adaptive = d->optimizer != KW_MOMENTUM;
    const bool decoupled = d->optimizer == KW_ADAMW;
    kw_rates rates;
    rates.gain = gain;
    rates.decay = decoupled ? 0 : d->weight_decay;
    rates.keep1 = d->momentum;
    rates.take1 = adaptive ? 1 - d->momentum : 1;
    rates.keep2 = d->beta2;
    rates.take2 = 1 - d->beta2;
    rates.shrink = decoupled ? 1 - d->learning_rate * d->weight_decay : 1;
    rates.rate = d->learning_rate / (adaptive ? 1 - pow(d->momentum, (double)step) : 1);
    rates.unbias = 1 / sqrt(1 - pow(d->beta2, (double)step));
    rates.epsilon = d->epsilon;
    rates.adaptive = adaptive;
    return rates;
}

/* ---- The ledger ----------------------------------------------------------------------------- */

typedef enum {
    KW_FAULT_NONE,
    KW_FAULT_LABEL,    /* not a whole number below the count of classes */
    KW_FAULT_OVERFLOW, /* the forward pass rounded something to an f16 infinity */
    KW_FAULT_LOSS,     /* not finite */
    KW_FAULT_GRADIENT  /* not below KW_GRADIENT_LIMIT, and no lower loss scale is left to try */
} kw_fault;

/* Of the mean gradient's magnitude: Adam squares it in f32. */
#define KW_GRADIENT_LIMIT 0x1p63F

enum {
    /* The loss scale is 2 to these powers. It halves when a gradient overflows, and doubles after
     * so many steps in which none did. */
    KW_LEAST_LOSS_SCALE = -14,
    KW_FIRST_LOSS_SCALE = 7,
    KW_MOST_LOSS_SCALE = 15,
    KW_CLEAN_STEPS = 1000
};

/* The running account of training. A fused step keeps it on the device, and so needs no wait. */
typedef struct kw_ledger {
    int64_t steps;   /* that the optimiser has taken */
    int64_t skipped; /* for overflow, in f16 */
    int64_t loss_scale, clean_steps;
    int64_t rows;    /* of the steps taken or skipped... */
    double loss_sum; /* ...and the sum of their losses, a term for each row */
    double loss;     /* of the latest step */
    int64_t fault;   /* a kw_fault; it stays until the host clears it */
} kw_ledger;

KW_SHARED bool kw_is_label(double value, int64_t classes) {
    return value >= 0 && value < (double)classes && value == floor(value);
}

/* What the passes over a batch found. */
typedef struct kw_findings {
    int64_t rows;
    double loss; /* the mean */
    bool bad_label, overflow, bad_gradient;
} kw_findings;

/* Enters a batch, and says whether to take step number `ledger->steps`. */
KW_SHARED bool kw_ledger_enter(kw_ledger *ledger, const kw_findings *found, bool half) {
    if (ledger->fault) return false;
    const bool can_rescale = half && ledger->loss_scale > KW_LEAST_LOSS_SCALE;
    ledger->loss = found->loss;
    ledger->fault = found->bad_label                      ? KW_FAULT_LABEL
                    : found->overflow                     ? KW_FAULT_OVERFLOW
                    : !isfinite(found->loss)              ? KW_FAULT_LOSS
                    : found->bad_gradient && !can_rescale ? KW_FAULT_GRADIENT
                                                          : KW_FAULT_NONE;
    if (ledger->fault) return false;
    ledger->rows += found->rows;
    ledger->loss_sum += found->loss * (double)found->rows;
    if (found->bad_gradient) {
        ledger->skipped++;
        ledger->loss_scale--;
        ledger->clean_steps = 0;
        return false;
    }
    ledger->steps++;
    if (half && ++ledger->clean_steps >= KW_CLEAN_STEPS) {
        ledger->loss_scale = kw_min(ledger->loss_scale + 1, KW_MOST_LOSS_SCALE);
        ledger->clean_steps = 0;
    }
    return true;
}

/* ---- Shuffling ------------------------------------------------------------------------------ */

/* SplitMix64's finaliser. */
KW_SHARED uint64_t kw_mix(uint64_t bits) {
    bits += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* Entry `position` of the permutation of [0, count) that `key` picks. It is a Feistel network on
 * the next power of four, applied until it lands in range, so an epoch's order is never stored. */
KW_SHARED int64_t kw_permuted(uint64_t key, int64_t count, int64_t position) {
    int bits = 1;
    while ((count - 1) >> 2 * bits)
        bits++;
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    uint64_t at = (uint64_t)position;
    do {
        for (uint64_t round = 0; round < 4; round++)
            at =
                (at & mask) << bits | ((at >> bits ^ kw_mix(key + 4 * (at & mask) + round)) & mask);
    } while (at >= (uint64_t)count);
    return (int64_t)at;
}

/* ---- The kernels ---------------------------------------------------------------------------- */

/* Dense, on the device, and aligned only to their elements. */
typedef struct kw_update_job {
    int64_t count; /* at least 1 */
    const float *gradient;
    float *parameters, *first, *second; /* the second moment is NULL unless adaptive */
    kw_rates rates;
} kw_update_job;

/* Row r of `to` = row kw_permuted(key, total, first + r) of `from`. Both are dense, on the device,
 * and aligned only to their elements, which may be bytes. */
typedef struct kw_gather_job {
    const char *from;
    char *to;
    int64_t total, first, rows, row_bytes; /* all but `first` are at least 1 */
    uint64_t key;
} kw_gather_job;

/* What a device remembers of some work that comes again and again, to start it sooner. */
typedef struct kw_replay kw_replay;

typedef struct kw_training_table {
    /* Neither waits, allocates, heeds cancelling or counts progress. Either may be NULL: src/nn
     * then updates with three maps, or gathers on the host. */
    kw_status (*update)(struct kw_device *device, const kw_update_job *job, kw_error *error);
    kw_status (*gather)(struct kw_device *device, const kw_gather_job *job, kw_error *error);

    /* All three, or none. The first two go around such work, within one task and thread, and change
     * nothing in what it does: it need not be the same as the last time. `*replay` starts as NULL,
     * and may stay so. The third may be called as `release` may. */
    void (*begin_replay)(struct kw_device *device, kw_replay **replay);
    kw_status (*end_replay)(struct kw_device *device, kw_error *error);
    void (*destroy_replay)(struct kw_device *device, kw_replay *replay);
} kw_training_table;

#endif
