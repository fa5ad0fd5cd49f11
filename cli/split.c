#include "split.h"

#include <stdlib.h>
#include <string.h>

#include "samples.h"

outcome draw_split(split *self, int64_t total) {
    int64_t *rows = self->rows = allocate(total, 1, sizeof *rows);
    if (!rows) return FAILURE;
    self->held = (int64_t)(self->validation * (double)total);
    self->learnt = total - self->held;
    for (int64_t row = 0; row < total; row++)
        rows[row] = row;
    for (int64_t last = total - 1; last >= 0 && last >= self->learnt; last--) {
        const int64_t drawn = (int64_t)(random_bits(self->seed, last, 0) % (uint64_t)(last + 1));
        const int64_t row = rows[drawn];
        rows[drawn] = rows[last];
        rows[last] = row;
    }
    const row_range learnt = share_of(self->learnt), held = share_of(self->held);
    self->own_learnt = learnt.count;
    self->own_held = held.count;
    memmove(rows, rows + learnt.first, (size_t)learnt.count * sizeof *rows);
    memmove(rows + learnt.count, rows + self->learnt + held.first,
            (size_t)held.count * sizeof *rows);
    return SUCCESS;
}
