#include "devices/cpu/jit/jit.h"

#include <stdlib.h>
#include <string.h>

#include "base/executable.h"
#include "devices/cpu/jit/registers.h"

/* A way to unroll, for programs of up to `longest` instructions. */
typedef struct candidate {
    kw_unroll unroll;
    int32_t longest;
} candidate;

/* The first that fits the registers is taken, or else the last. Vectors are cut to a tile's width,
 * and the lengths keep a round within the instruction cache. */
enum { SHORT = 12, MEDIUM = 200, LONG = 2000 };
static const candidate tiles[] = {{{6, 4, 1}, SHORT}, {{3, 4, 1}, SHORT}, {{2, 4, 8}, MEDIUM},
                                  {{1, 4, 4}, LONG},  {{1, 4, 2}, LONG},  {{1, 4, 1}, 0}};
/* Rows share the loads of a column, and each has totals of its own to wait on. */
static const candidate totals[] = {{{3, 2, 6}, MEDIUM}, {{2, 2, 4}, MEDIUM}, {{3, 1, 3}, MEDIUM},
                                   {{1, 4, 4}, LONG},   {{1, 2, 2}, LONG},   {{1, 1, 1}, 0}};
static const candidate stores[] = {{{1, 4, 4}, LONG}, {{1, 2, 2}, LONG}, {{1, 1, 1}, 0}};

/* One row's totals may live in memory, where they cost little beside a long formula. */
static bool fits(const kw_body *body, const kw_loop *loop) {
    const bool pins = loop->shape == KW_SHAPE_TILE || body->unroll.rows > 1;
    return kw_max(body->passing, KW_WORKING_REGISTERS) + (pins ? body->carried : 0) <=
           loop->isa->machine->registers;
}

static bool choose_body(kw_body *body, const kw_loop *loop, int32_t most_rows) {
    const candidate *option = loop->shape == KW_SHAPE_TILE       ? tiles
                              : loop->collect == KW_COLLECT_EACH ? stores
                                                                 : totals;
    for (;; option++) {
        const bool last = option->longest == 0;
        if (!last && (option->unroll.rows > most_rows || loop->program->count > option->longest))
            continue;
        kw_unroll unroll = option->unroll;
        unroll.vectors = (int32_t)kw_min(unroll.vectors, kw_loop_vectors(loop));
        if (!kw_body_init(body, loop, unroll)) return false;
        if (last || fits(body, loop)) return true;
        kw_body_free(body);
    }
}

/* Returns where the function starts. Rows that the first body leaves over go one at a time. */
static int64_t emit_function(kw_emitter *out, int64_t *scratch_bytes) {
    const kw_loop *loop = out->loop;
    const kw_machine *machine = loop->isa->machine;
    kw_emit_constants(out);
    const int64_t start = out->length;
    machine->enter(out);
    int64_t slots = 0;
    for (int32_t most_rows = KW_TILE_ROWS; most_rows > 0 && !out->failed;) {
        kw_body body;
        out->failed = !choose_body(&body, loop, most_rows);
        if (!out->failed) slots = kw_max(slots, kw_body_emit(&body, out));
        most_rows = body.unroll.rows > 1;
        kw_body_free(&body);
    }
    machine->leave(out);
    *scratch_bytes = machine->scratch_bytes + slots * kw_loop_primitives(loop)->vector_bytes;
    return start;
}

void kw_emit(kw_emitter *out, const void *bytes, int64_t count) {
    if (!out->failed && out->length + count > out->capacity) {
        out->capacity = 2 * out->capacity + 4096;
        uint8_t *larger = realloc(out->bytes, (size_t)out->capacity);
        out->failed = !larger;
        if (larger) out->bytes = larger;
    }
    if (out->failed) return;
    memcpy(out->bytes + out->length, bytes, (size_t)count);
    out->length += count;
}

kw_generated kw_jit_generate(const kw_loop *loop, kw_convention convention) {
    kw_emitter out = {.loop = loop, .convention = convention};
    kw_generated code = {0};
    const int64_t start = emit_function(&out, &code.scratch_bytes);
    if (!out.failed) code.memory = kw_executable_create(out.bytes, out.length);
    free(out.bytes);
    if (!code.memory) return (kw_generated){0};
    code.bytes = out.length;
    const char *entry = (const char *)code.memory + start;
    memcpy(&code.run, &entry, sizeof code.run); /* ISO C has no such cast */
    return code;
}

void kw_jit_free(const kw_generated *code) {
    kw_executable_destroy(code->memory, code->bytes);
}

void kw_jit_list(const kw_loop *loop, kw_convention convention, kw_text *text) {
    kw_emitter out = {.loop = loop, .convention = convention, .listing = text};
    int64_t scratch_bytes;
    emit_function(&out, &scratch_bytes);
    text->failed |= out.failed;
    free(out.bytes);
}
