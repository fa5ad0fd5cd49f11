/* A map: the job's elements, in row-major order, are cut into items for the threads, and those into
 * blocks for the loop. A reduction takes in each block's values while they are in L1. */
#include "devices/cpu/formulas/map.h"

#include <stdlib.h>
#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/formulas/port.h"
#include "devices/cpu/formulas/routine.h"
#include "runtime/pool.h"

enum {
    BLOCK = 1024,   /* elements; a multiple of every tile's width */
    LONG_RUN = 256, /* elements: below this, copying several runs beats a pass over each */
    /* Elements times instructions: some tens of microseconds, which is worth waking a thread. */
    ITEM_WORK = 1 << 22,
    MEMORY_WORK = 24 /* what moving an element is worth, in instructions */
};

typedef struct map_kernel {
    const kw_map_recipe *recipe;
    kw_routine routine;
} map_kernel;

/* What one thread has to itself. */
typedef struct workspace {
    char *scratch;
    char *buffers;        /* a block for each input, then one for the values */
    const char **streams; /* of each input */
    const char **filled;  /* the element, if any, that fills all of an input's buffer */
    double *totals;       /* a block of finished reductions */
} workspace;

typedef struct mapping {
    const map_kernel *kernel;
    const kw_map_job *job;
    kw_progress *progress;
    kw_environment environment;
    kw_port *inputs, output;
    int64_t count, block, lanes; /* elements: in all, in a buffer, and across a tile */
    int64_t shortest_run;        /* of the arrays whose runs are long */
    /* The elements are cut every `span`: at each result of a long reduction, or else nowhere. Each
     * span is cut into `pieces` items. */
    int64_t terms, span, spans, pieces, item_size;
    /* A result's terms lie far apart, among those of the next results. So the items are short, and
     * take the same piece of each span in turn, while its lines are in cache. */
    bool crosswise;
    int64_t workers;
    double *partials; /* of each item, where a result has several */
    workspace *workspaces;
} mapping;

/* Up to a buffer of elements from `first`. Blocks stop where a long run does, so that it can be
 * used in place, and have whole tiles where they can. */
static kw_range next_block(const mapping *self, int64_t first, int64_t end) {
    const int64_t in_run = self->shortest_run - first % self->shortest_run;
    const int64_t count = kw_min(kw_min(end - first, self->block), kw_max(in_run, self->lanes));
    return (kw_range){first, count > self->lanes ? count - count % self->lanes : count};
}

static bool is_in_place(const mapping *self, const kw_port *port, kw_range block) {
    return port->type == self->kernel->recipe->program->type && block.count >= self->lanes &&
           kw_port_is_even(port, block, 1);
}

static const char *stream_of(const mapping *self, const workspace *own, int32_t input,
                             kw_range block) {
    const kw_loop *loop = &self->kernel->routine.loop;
    const kw_port *port = &self->inputs[input];
    if (is_in_place(self, port, block)) return kw_port_address(port, block.first);

    const int64_t size = kw_type_size(loop->program->type);
    char *buffer = own->buffers + input * self->block * size;
    const char *element =
        kw_port_is_even(port, block, 0) ? kw_port_address(port, block.first) : NULL;
    if (element && element == own->filled[input]) return buffer;
    own->filled[input] = block.count == self->block ? element : NULL;
    kw_port_read(port, loop->isa, block, loop->program->type, buffer);
    if (block.count < self->lanes) /* stale lanes could take a formula's slow paths */
        memset(buffer + block.count * size, 0, (size_t)((self->lanes - block.count) * size));
    return buffer;
}

/* Returns the block's values, which go to `out` unless that is NULL. */
static const char *evaluate(const mapping *self, const workspace *own, kw_range block, char *out) {
    const kw_program *program = self->kernel->recipe->program;
    for (int32_t k = 0; k < program->input_count; k++)
        own->streams[k] = stream_of(self, own, k, block);
    if (!out) out = own->buffers + program->input_count * self->block * kw_type_size(program->type);
    kw_routine_run(&self->kernel->routine, &(kw_pass){.environment = &self->environment,
                                                      .scratch = own->scratch,
                                                      .rows = 1,
                                                      .count = block.count,
                                                      .streams = own->streams,
                                                      .out = out});
    return out;
}

static void store_each(const mapping *self, const workspace *own, int64_t first, int64_t end) {
    const kw_type type = self->kernel->recipe->program->type;
    for (kw_range block; first < end; first += block.count) {
        block = next_block(self, first, end);
        if (is_in_place(self, &self->output, block))
            evaluate(self, own, block, kw_port_address(&self->output, first));
        else
            kw_port_write(&self->output, block, type, evaluate(self, own, block, NULL));
    }
}

/* The elements are the terms of whole results, or some of one result's. */
static void reduce(const mapping *self, const workspace *own, int64_t partial, int64_t first,
                   int64_t end) {
    const kw_map_recipe *recipe = self->kernel->recipe;
    const kw_primitives *primitives = kw_loop_primitives(&self->kernel->routine.loop);
    const int64_t size = kw_type_size(recipe->program->type);
    double total = kw_collect_start(recipe->collect);
    int64_t wanted = self->partials ? INT64_MAX : self->terms;
    for (kw_range block; first < end; first += block.count) {
        block = next_block(self, first, end);
        const char *values = evaluate(self, own, block, NULL);
        kw_range finished = {first / self->terms, 0};
        for (int64_t at = 0, count; at < block.count; at += count) {
            count = kw_min(wanted, block.count - at);
            total = primitives->reduce(recipe->collect, total, values + at * size, count);
            if ((wanted -= count) > 0) continue;
            own->totals[finished.count++] = total;
            total = kw_collect_start(recipe->collect);
            wanted = self->terms;
        }
        if (finished.count > 0)
            kw_port_write(&self->output, finished, KW_F64, (const char *)own->totals);
    }
    if (self->partials) self->partials[partial] = total;
}

static void run_item(void *argument, int64_t item, int32_t worker) {
    const mapping *self = argument;
    if (kw_progress_cancelled(self->progress)) return;
    const int64_t span = self->crosswise ? item % self->spans : item / self->pieces;
    const int64_t piece = self->crosswise ? item / self->spans : item % self->pieces;
    const kw_range range =
        kw_range_piece((kw_range){span * self->span, self->span}, piece, self->item_size);
    const workspace *own = &self->workspaces[worker];
    if (self->kernel->recipe->collect == KW_COLLECT_EACH)
        store_each(self, own, range.first, range.first + range.count);
    else
        reduce(self, own, span * self->pieces + piece, range.first, range.first + range.count);
    if (!self->job->quiet) kw_progress_advance(self->progress, range.count);
}

static void join_partials(const mapping *self) {
    const kw_collect collect = self->kernel->recipe->collect;
    const kw_primitives *wide = self->kernel->routine.loop.isa->primitives[KW_F64];
    for (int64_t result = 0; result < self->spans; result++) {
        const char *partials = (const char *)(self->partials + result * self->pieces);
        const double total =
            wide->reduce(collect, kw_collect_start(collect), partials, self->pieces);
        kw_port_write(&self->output, (kw_range){result, 1}, KW_F64, (const char *)&total);
    }
}

/* The cuts depend on the job and the program alone, and so does the order of a sum. */
static void cut_up(mapping *self, int64_t threads) {
    const kw_map_job *job = self->job;
    const kw_program *program = self->kernel->recipe->program;
    self->count = self->terms = 1;
    for (int axis = 0; axis < job->rank; axis++) {
        self->count *= job->shape[axis];
        if (axis >= job->kept) self->terms *= job->shape[axis];
    }
    self->lanes = kw_loop_width(&self->kernel->routine.loop) / kw_type_size(program->type);
    self->block = kw_min(BLOCK, kw_round_up(self->count, self->lanes));
    self->item_size = kw_round_up(kw_ceil_div(ITEM_WORK, program->count + MEMORY_WORK), BLOCK);
    self->workers = kw_min(threads, kw_ceil_div(self->count, self->item_size));
    for (int32_t k = 0; k < program->input_count; k++)
        self->crosswise |= self->kernel->recipe->inputs[k].step == KW_STEP_ANY;
    self->crosswise &= self->terms > BLOCK && self->terms < self->count;
    if (self->crosswise) self->item_size = BLOCK;
    if (self->terms > self->item_size) {
        self->span = self->terms;
    } else {
        self->span = self->count;
        self->item_size -= self->item_size % self->terms;
    }
    self->pieces = kw_ceil_div(self->span, self->item_size);
    self->spans = self->count / self->span;
}

static void lay_out(mapping *self, kw_arena *arena) {
    const kw_program *program = self->kernel->recipe->program;
    const int64_t inputs = program->input_count;
    self->inputs = kw_arena_take(arena, inputs, sizeof(kw_port));
    if (self->terms > self->item_size)
        self->partials = kw_arena_take(arena, self->spans * self->pieces, sizeof(double));
    self->workspaces = kw_arena_take(arena, self->workers, sizeof(workspace));
    for (int64_t worker = 0; worker < self->workers; worker++) {
        workspace own;
        own.scratch = kw_arena_take(arena, self->kernel->routine.scratch_bytes, 1);
        own.buffers = kw_arena_take(arena, (inputs + 1) * self->block, kw_type_size(program->type));
        own.streams = kw_arena_take(arena, inputs, sizeof(char *));
        own.filled = kw_arena_take(arena, inputs, sizeof(char *));
        own.totals = kw_arena_take(arena, self->block, sizeof(double));
        if (!arena->base) continue;
        for (int64_t k = 0; k < inputs; k++)
            own.filled[k] = NULL;
        self->workspaces[worker] = own;
    }
}

static void open_ports(mapping *self) {
    const kw_map_job *job = self->job;
    const kw_map_recipe *recipe = self->kernel->recipe;
    self->output = kw_port_of(&job->output, recipe->output.type, job->kept, job->shape);
    const bool stores = recipe->collect == KW_COLLECT_EACH;
    self->shortest_run = stores && self->output.run >= LONG_RUN ? self->output.run : self->count;
    for (int32_t k = 0; k < recipe->program->input_count; k++) {
        const kw_port port =
            kw_port_of(&job->inputs[k], recipe->inputs[k].type, job->rank, job->shape);
        if (port.run >= LONG_RUN) self->shortest_run = kw_min(self->shortest_run, port.run);
        self->inputs[k] = port;
    }
}

static kw_status run(kw_device *device, const kw_runnable *kernel, const kw_map_job *job,
                     kw_error *error) {
    mapping self = {.kernel = kernel, .job = job, .progress = device->host.progress};
    kw_environment_fill(&self.environment, self.kernel->recipe->program, job->uniforms);
    cut_up(&self, kw_pool_size(device->host.pool));
    kw_arena arena = {0};
    lay_out(&self, &arena);
    char *memory = kw_cpu_borrow((kw_cpu *)device, arena.bytes, error);
    if (!memory) return KW_NO_MEMORY;
    lay_out(&self, &(kw_arena){memory, 0});
    open_ports(&self);

    kw_pool_run_on(device->host.pool, self.workers, self.spans * self.pieces, run_item, &self);
    const kw_status status = kw_progress_check(self.progress, error);
    if (!status && self.partials) join_partials(&self);
    kw_cpu_return((kw_cpu *)device);
    return status;
}

static void discard(kw_device *device, kw_runnable *kernel) {
    (void)device;
    kw_routine_free(&((map_kernel *)kernel)->routine);
    free(kernel);
}

static kw_status compile(kw_device *device, const kw_map_recipe *recipe, kw_runnable **kernel,
                         kw_error *error) {
    map_kernel *self = calloc(1, sizeof *self);
    if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    self->recipe = recipe;
    const kw_loop loop = {((kw_cpu *)device)->isa, recipe->program, KW_SHAPE_MAP, KW_COLLECT_EACH};
    const kw_status status = kw_routine_init(&self->routine, &loop, error);
    if (status)
        discard(device, self);
    else
        *kernel = self;
    return status;
}

static void describe(kw_device *device, const kw_runnable *kernel, kw_text *text) {
    (void)device;
    kw_routine_describe(&((const map_kernel *)kernel)->routine, "map loop", text);
}

const kw_map_table kw_cpu_map = {compile, discard, describe, run};
