#include "devices/cpu/search/projection.h"

#include "runtime/pool.h"

enum {
    STEP = KW_CODE_PADDING, /* components come in groups of this many */
    MOST_COMPONENTS = 192,
    PROBES = 48,    /* sample rows held out of the fit, to judge it */
    ITERATIONS = 2, /* of subspace iteration; more gain little, since any subspace is valid */
    ROWS_PER_ITEM = 48
};

typedef struct fit {
    const kw_cpu *cpu;
    const float *points, *probes; /* (rows, columns) and (PROBES, columns) */
    int64_t rows, columns, components;
    kw_packed by_row, by_column; /* the points, and their transpose */
    kw_packed directions;        /* the basis */
    float *basis;                /* (components, columns), strongest first */
    float *scores;               /* (components, rows): the points along the basis */
    float *probe_scores;         /* (PROBES, components) */
    float *gaps;                 /* (PROBES, rows): squared distances */
    double *wide;                /* the basis in f64 */
    char *scratch;
    int64_t scratch_bytes; /* for each worker */
} fit;

int64_t kw_projection_sample_rows(int64_t points, int64_t columns, int64_t pairs, int64_t bytes) {
    enum { FEWEST_ROWS = 384, VALUE_BYTES = 24 /* that the fit takes for each of the sample's */ };
    if (columns < 8 * (int64_t)STEP || columns > 4096) return 0;
    const int64_t rows = kw_min(2048, kw_min(1 << 21, bytes / VALUE_BYTES) / columns);
    if (rows < FEWEST_ROWS) return 0;
    /* The fit costs about as much as screening 25 pairs for each entry of `scores`. */
    const int64_t cost = 25 * rows * kw_min(MOST_COMPONENTS, columns / 4);
    return points >= 2 * rows && pairs >= 8 * cost ? rows : 0;
}

static void lay_out(fit *self, kw_arena *arena) {
    self->by_row.panels = kw_arena_take(arena, kw_packed_floats(&self->by_row), sizeof(float));
    self->by_column.panels =
        kw_arena_take(arena, kw_packed_floats(&self->by_column), sizeof(float));
    self->directions.panels =
        kw_arena_take(arena, kw_packed_floats(&self->directions), sizeof(float));
    self->basis = kw_arena_take(arena, self->components * self->columns, sizeof(float));
    self->scores = kw_arena_take(arena, self->components * self->rows, sizeof(float));
    self->probe_scores = kw_arena_take(arena, PROBES * self->components, sizeof(float));
    self->gaps = kw_arena_take(arena, PROBES * self->rows, sizeof(float));
    self->wide = kw_arena_take(arena, self->components * self->columns, sizeof(double));
    self->scratch_bytes = kw_max(kw_product_scratch(&self->by_row, ROWS_PER_ITEM),
                                 kw_product_scratch(&self->by_column, ROWS_PER_ITEM));
    self->scratch = kw_arena_take(arena, MOST_COMPONENTS / ROWS_PER_ITEM, self->scratch_bytes);
}

typedef struct multiplication {
    const fit *fit;
    const kw_packed *packed;
    const float *rows;
    int64_t count;
    float *out;
} multiplication;

static void multiply_piece(void *argument, int64_t item, int32_t worker) {
    const multiplication *work = argument;
    const kw_packed *packed = work->packed;
    const kw_range rows = kw_range_piece((kw_range){0, work->count}, item, ROWS_PER_ITEM);
    kw_product(packed, work->rows + rows.first * packed->depth, packed->depth, rows.count,
               work->out + rows.first * packed->columns, packed->columns,
               work->fit->scratch + worker * work->fit->scratch_bytes);
}

/* Dense operands, of at most MOST_COMPONENTS rows. */
static void multiply(const fit *self, const float *rows, int64_t count, const kw_packed *packed,
                     float *out) {
    multiplication work = {self, packed, rows, count, out};
    kw_pool_run(self->cpu->device.host.pool, kw_ceil_div(count, ROWS_PER_ITEM), multiply_piece,
                &work);
}

static void widen_basis(const fit *self) {
    self->cpu->isa->wide->widen(self->wide, (const char *)self->basis, KW_F32,
                                self->components * self->columns);
}

/* Gram-Schmidt. A row that adds no direction becomes zero. */
static void orthonormalise(const fit *self) {
    double (*dot)(const double *, const double *, int64_t) = self->cpu->isa->wide->dot;
    const int64_t columns = self->columns;
    widen_basis(self);
    for (int64_t i = 0; i < self->components; i++) {
        double *restrict row = self->wide + i * columns;
        const double before = dot(row, row, columns);
        for (const double *earlier = self->wide; earlier < row; earlier += columns) {
            const double shared = dot(row, earlier, columns);
            for (int64_t c = 0; c < columns; c++)
                row[c] -= shared * earlier[c];
        }
        const double after = dot(row, row, columns);
        const double factor = after > before * 0x1p-60 ? 1 / sqrt(after) : 0;
        for (int64_t c = 0; c < columns; c++) {
            row[c] *= factor;
            self->basis[i * columns + c] = (float)row[c];
        }
    }
}

static void find_basis(const fit *self) {
    memcpy(self->basis, self->points, (size_t)(self->components * self->columns) * sizeof(float));
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        multiply(self, self->basis, self->components, &self->by_row, self->scores);
        multiply(self, self->scores, self->components, &self->by_column, self->basis);
        orthonormalise(self);
    }
}

static float squared_length(const float *row, int64_t columns) {
    float squares = 0;
    for (int64_t c = 0; c < columns; c++)
        squares += row[c] * row[c];
    return squares;
}

/* The squared distance from each probe to the nearest point of the sample. That is about the bound
 * that a query holds through most of a search. */
static void find_nearest(const fit *self, float nearest[PROBES]) {
    multiply(self, self->probes, PROBES, &self->by_row, self->gaps);
    for (int i = 0; i < PROBES; i++)
        nearest[i] = INFINITY;
    for (int64_t j = 0; j < self->rows; j++) {
        const float squares = squared_length(self->points + j * self->columns, self->columns);
        for (int i = 0; i < PROBES; i++)
            nearest[i] = fminf(nearest[i], squares - 2 * self->gaps[i * self->rows + j]);
    }
    for (int i = 0; i < PROBES; i++)
        nearest[i] += squared_length(self->probes + i * self->columns, self->columns);
}

/* Adds STEP more components to the probes' gaps, and returns the share of pairs still in. */
static double share_kept(const fit *self, int64_t first, const float nearest[PROBES]) {
    int64_t kept = 0;
    for (int i = 0; i < PROBES; i++) {
        float *restrict gaps = self->gaps + i * self->rows;
        for (int64_t r = first; r < first + STEP; r++) {
            const float score = self->probe_scores[i * self->components + r];
            const float *scores = self->scores + r * self->rows;
            for (int64_t j = 0; j < self->rows; j++)
                gaps[j] += (score - scores[j]) * (score - scores[j]);
        }
        for (int64_t j = 0; j < self->rows; j++)
            kept += gaps[j] <= nearest[i];
    }
    return (double)kept / (double)(PROBES * self->rows);
}

/* Costs count what a byte tile spends on one column of one pair. */
static int64_t cheapest_components(const fit *self, int64_t queries) {
    float nearest[PROBES];
    find_nearest(self, nearest);
    kw_packed_fill(&self->directions, self->basis, self->columns, 1);
    multiply(self, self->probes, PROBES, &self->directions, self->probe_scores);
    multiply(self, self->basis, self->components, &self->by_row, self->scores);
    memset(self->gaps, 0, (size_t)(PROBES * self->rows) * sizeof(float));

    const double columns = (double)self->columns;
    const double per_component = 1 + 4 * columns / (double)queries; /* projecting is f32 work */
    const double per_survivor = 8 * columns + 2048;
    double least = 0.7 * columns;
    int64_t best = 0;
    for (int64_t count = STEP; count <= self->components; count += STEP) {
        const double cost =
            (double)count * per_component + share_kept(self, count - STEP, nearest) * per_survivor;
        if (cost < least) {
            least = cost;
            best = count;
        }
    }
    return best;
}

/* A Hadamard transform spreads each strong component over 16 coordinates. No distance changes, and
 * coordinates of like size lose far less to one rounding step. */
static void mix(const fit *self) {
    const int64_t group = self->components / STEP * self->columns;
    for (int64_t bit = 1; bit < STEP; bit *= 2) {
        for (int64_t g = 0; g < STEP; g++) {
            if (g & bit) continue;
            float *a = self->basis + g * group;
            float *b = a + bit * group;
            for (int64_t c = 0; c < group; c++) {
                const float sum = a[c] + b[c];
                b[c] = a[c] - b[c];
                a[c] = sum;
            }
        }
    }
}

/* Exactness rests on this alone, not on how good the basis is. By Gershgorin, no eigenvalue of the
 * Gram matrix exceeds its largest absolute row sum. False if the basis is not finite. */
static bool shrink_to_unit_norm(const fit *self) {
    widen_basis(self);
    double largest = 0;
    for (int64_t i = 0; i < self->components; i++) {
        double sum = 0;
        for (int64_t j = 0; j < self->components; j++)
            sum += fabs(self->cpu->isa->wide->dot(self->wide + i * self->columns,
                                                  self->wide + j * self->columns, self->columns));
        if (!isfinite(sum)) return false;
        largest = fmax(largest, sum);
    }
    /* Rounding to f32 adds at most 2^-24 sqrt(components) to the norm. */
    const double factor = (1 - 0x1p-19) / sqrt(fmax(largest, 1));
    for (int64_t c = 0; c < self->components * self->columns; c++)
        self->basis[c] = (float)(self->wide[c] * factor);
    return true;
}

kw_status kw_projection_fit(const kw_cpu *cpu, const float *sample, int64_t rows, int64_t columns,
                            int64_t queries, kw_packed *projection, kw_error *error) {
    fit self = {.cpu = cpu,
                .probes = sample,
                .points = sample + PROBES * columns,
                .rows = rows - PROBES,
                .columns = columns,
                .components = kw_min(MOST_COMPONENTS, columns / 4 / STEP * STEP)};
    self.by_row = kw_packed_shape(cpu->isa, self.rows, columns);
    self.by_column = kw_packed_shape(cpu->isa, columns, self.rows);
    self.directions = kw_packed_shape(cpu->isa, self.components, columns);
    *projection = (kw_packed){0};
    kw_arena arena = {0};
    lay_out(&self, &arena);
    arena = (kw_arena){kw_allocate(cpu->device.host.memory, arena.bytes, error), 0};
    if (!arena.base) return KW_NO_MEMORY;
    lay_out(&self, &arena);

    kw_packed_fill(&self.by_row, self.points, columns, 1);
    kw_packed_fill(&self.by_column, self.points, 1, columns);
    find_basis(&self);
    self.components = cheapest_components(&self, queries);
    mix(&self);
    kw_status status = KW_OK;
    if (self.components > 0 && shrink_to_unit_norm(&self)) {
        *projection = kw_packed_shape(cpu->isa, self.components, columns);
        projection->panels = kw_allocate(cpu->device.host.memory,
                                         kw_packed_floats(projection) * KW_SIZE_OF(float), error);
        if (projection->panels) kw_packed_fill(projection, self.basis, columns, 1);
        status = projection->panels ? KW_OK : KW_NO_MEMORY;
    }
    kw_free(arena.base);
    return status;
}
