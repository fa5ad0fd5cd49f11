/* The order in which a screen visits a part's rows. Any run of positions is spread evenly over the
 * part, so the first few give a fair bound even when the base is sorted. Valid in C and in CUDA. */
#ifndef KW_DEVICES_COMMON_SHUFFLE_H
#define KW_DEVICES_COMMON_SHUFFLE_H

#include "base/sizes.h"

typedef struct kw_shuffle {
    int64_t rows; /* 1 to 2^31 */
    int64_t step; /* shares no factor with `rows`; 1 keeps the order */
} kw_shuffle;

/* Steps by the golden section, which leaves the most even gaps. */
KW_SHARED kw_shuffle kw_shuffle_of(int64_t rows) {
    for (int64_t step = (int64_t)((double)rows * 0.6180339887498949) + 1;; step++) {
        int64_t divisor = rows;
        for (int64_t rest = step; rest != 0;) {
            const int64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
        if (divisor == 1) {
            const kw_shuffle shuffle = {rows, step};
            return shuffle;
        }
    }
}

KW_SHARED int64_t kw_shuffle_row(kw_shuffle shuffle, int64_t position) {
    return shuffle.step == 1 ? position : position * shuffle.step % shuffle.rows;
}

#endif
