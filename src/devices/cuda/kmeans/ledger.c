/* Decides when the clusters' running sums are worth keeping, and keeps them. */
#include "devices/cuda/kmeans/clustering.h"

enum {
    ENTRY_BYTES = 2 * sizeof(double) + sizeof(uint32_t),
    FEWEST_COLUMNS = 48,     /* narrower rows are summed as soon as their movers are found */
    FEWEST_VALUES = 1 << 23, /* and fewer, as soon as two more kernels are launched */
    MOST_COLUMNS = 65535 * KW_BOOKED_COLUMNS, /* that a grid has room for */
    RESUMMED_SHARE = 16 /* with more inexact columns, hardly a line of the points is spared */
};

static int64_t count_entries(const kw_gpu_clustering *self) {
    return self->job->k * self->d;
}

/* Weights and factors make products, which round. So, nearly always, do sums of f64. */
void kw_gpu_ledger_plan(kw_gpu_clustering *self, int64_t spare) {
    const kw_kmeans_job *job = self->job;
    const bool pays = job->method == KW_METHOD_AUTO && !job->weights && !job->points.factors &&
                      job->points.rows.type != KW_F64 && self->d >= FEWEST_COLUMNS &&
                      self->d <= MOST_COLUMNS && self->n * self->d >= FEWEST_VALUES &&
                      count_entries(self) * ENTRY_BYTES + self->n / 8 <= spare / 8;
    self->ledger.use = pays ? KW_LEDGER_STALE : KW_LEDGER_UNUSED;
}

void kw_gpu_ledger_lay_out(kw_gpu_clustering *self, kw_arena *arena) {
    if (self->ledger.use == KW_LEDGER_UNUSED) return;
    const int64_t entries = count_entries(self);
    kw_ledger *books = &self->ledger.books;
    self->ledger.moved = kw_arena_take(arena, kw_ceil_div(self->n, 32), sizeof(uint32_t));
    books->sums = kw_arena_take(arena, entries, ENTRY_BYTES);
    if (!books->sums) return;
    books->magnitudes = books->sums + entries;
    books->grains = (uint32_t *)(books->magnitudes + entries);
}

void kw_gpu_ledger_lapse(kw_gpu_clustering *self) {
    if (self->ledger.use == KW_LEDGER_CURRENT) self->ledger.use = KW_LEDGER_STALE;
}

static kw_status book(const kw_gpu_clustering *self, const uint32_t *moved, bool are_gains,
                      kw_error *error) {
    kw_book_arguments arguments = {.points = self->job->points.rows,
                                   .members = self->members,
                                   .starts = self->starts,
                                   .k = (int32_t)self->job->k,
                                   .moved = moved,
                                   .are_gains = are_gains,
                                   .ledger = self->ledger.books,
                                   .course = self->course};
    const kw_grid grid = {
        {kw_ceil_div(self->n, KW_BOOKED_PLACES), kw_ceil_div(self->d, KW_BOOKED_COLUMNS)},
        KW_FLAT_THREADS,
        0};
    return kw_gpu_launch(self->gpu, KW_KERNEL_kmeans_book, grid, &arguments, error);
}

kw_status kw_gpu_book_losses(kw_gpu_clustering *self, kw_error *error) {
    if (self->ledger.use != KW_LEDGER_CURRENT) return KW_OK;
    return book(self, self->ledger.moved, false, error);
}

kw_status kw_gpu_book_gains(kw_gpu_clustering *self, bool may_open, kw_error *error) {
    kw_gpu_ledger *ledger = &self->ledger;
    if (ledger->use == KW_LEDGER_CURRENT) return book(self, ledger->moved, true, error);
    if (ledger->use == KW_LEDGER_UNUSED || !may_open) return KW_OK;
    ledger->use = KW_LEDGER_CURRENT;
    self->all_stirred = true; /* so that the move tests every sum */
    if (kw_gpu_zero(self->gpu, ledger->books.sums, count_entries(self) * ENTRY_BYTES, error))
        return error->status;
    return book(self, NULL, true, error);
}

/* A halt may come between the books and their audit. */
void kw_gpu_ledger_review(kw_gpu_clustering *self, const kw_course *course) {
    if (course->halted) kw_gpu_ledger_lapse(self);
    if (course->overdrawn ||
        course->resummed * RESUMMED_SHARE > course->moves * count_entries(self))
        self->ledger.use = KW_LEDGER_UNUSED;
}
