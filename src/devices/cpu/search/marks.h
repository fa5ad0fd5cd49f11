/* One query's survivors in a block, as the bits that a select kernel has set. */
#ifndef KW_DEVICES_CPU_SEARCH_MARKS_H
#define KW_DEVICES_CPU_SEARCH_MARKS_H

#include "base/bits.h"
#include "devices/cpu/kernels/codes.h"
#include "devices/cpu/nest.h"

/* Lists their positions and clears the marks. Stops once it has `most`, which is at least 1. The
 * loop's only branch is its end, since survivors lie at random. */
static inline int64_t kw_take_marks(kw_marks *marks, kw_range block, int64_t most, int32_t *list) {
    uint64_t *words = marks->words, used = 0;
    const int64_t last = (block.count - 1) / 64;
    words[last] &= kw_low_bits(block.count - 64 * last);
    for (int word = 0; word < KW_COUNT_OF(marks->words); word++)
        used |= (uint64_t)(words[word] != 0) << word;
    int64_t count = 0;
    while (used && count < most) {
        const int word = kw_pop_bit(&(uint64_t){used});
        list[count++] = (int32_t)block.first + 64 * word + kw_pop_bit(&words[word]);
        used ^= (uint64_t)(words[word] == 0) << word;
    }
    if (used) *marks = (kw_marks){0};
    return count;
}

#endif
