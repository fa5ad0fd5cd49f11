/* printf. A call reserves room in the buffer with one atomic, and writes its record there. */
#include <string.h>

#include "passes/passes.h"

enum { BUFFER_BYTES = 1 << 20 };

typedef struct printer {
    clc_kernel *kernel;
    struct clc_printf_info *infos;
    char *text; /* of the call at hand */
    uint32_t length;
} printer;

/* Adds the string that a pointer's lanes point to, and returns where it starts in the text. */
static uint32_t add_string(printer *self, ir_value *const *pointer, const char *what) {
    const clc_kernel *kernel = self->kernel;
    clc_job *job = kernel->ir.job;
    if (!pointer || !ir_is_constant(pointer[0]) || pointer[1]->op != IR_TABLE)
        clc_give_up(job, "in the kernel \"%s\", %s of printf is not a constant string",
                    kernel->name, what);
    const clc_table *table = &kernel->tables[pointer[1]->number];
    const uint32_t start = self->length;
    for (uint64_t at = pointer[0]->number; at < table->size && table->bytes[at]; at++)
        CLC_APPEND(job, self->text, self->length, (char)table->bytes[at]);
    CLC_APPEND(job, self->text, self->length, '\0');
    return start;
}

/* The letter of the format's next conversion, or NUL. Moves `*at` past it. */
static char next_conversion(const char *format, size_t *at) {
    for (;;) {
        *at += strcspn(format + *at, "%");
        if (!format[*at]) return '\0';
        *at += 1 + strspn(format + *at + 1, "-+ #0123456789.vhl");
        if (!format[*at]) return '\0';
        if (format[(*at)++] != '%') return format[*at - 1];
    }
}

static void write_argument(printer *self, ir_place place, const clc_print_argument *argument,
                           ir_value *const *lanes, char conversion) {
    ir_program *ir = &self->kernel->ir;
    if (conversion == 's') {
        ir_store(ir, place,
                 ir_constant(
                     ir, 64,
                     add_string(self, argument->is_pointer ? lanes : NULL, "an argument for %s")));
        return;
    }
    for (uint32_t i = 0; i < argument->lane_count; i++) {
        ir_value *lane = lanes[i];
        if (argument->is_double)
            lane = ir_resize(ir, ir_make(ir, IR_FNARROW, 32, 0, IR_ARGS(lane)), 64, false);
        ir_store(ir, ir_advance(ir, place, i * lane->bits / 8), lane);
    }
}

static void write_record(printer *self, const ir_value *call, ir_place place) {
    clc_kernel *kernel = self->kernel;
    ir_program *ir = &kernel->ir;
    const clc_print *print = &kernel->prints[call->number];
    unsigned *sizes = clc_keep(ir->job, print->count, sizeof *sizes);
    self->length = 0;
    add_string(self, call->args, "the format");
    ir_store(ir, place, ir_word(ir, kernel->metadata->printf.info_count + 1));
    place = ir_advance(ir, place, 4);
    ir_value *const *lanes = call->args + 2;
    size_t at = 0;
    for (uint32_t i = 0; i < print->count; lanes += print->arguments[i++].lane_count) {
        write_argument(self, place, &print->arguments[i], lanes, next_conversion(self->text, &at));
        sizes[i] = print->arguments[i].size;
        place = ir_advance(ir, place, (uint32_t)clc_round_up(sizes[i], 4));
    }
    char *text = clc_keep_copy(ir->job, self->text, self->length);
    CLC_APPEND(ir->job, self->infos, kernel->metadata->printf.info_count,
               (struct clc_printf_info){print->count, sizes, text});
}

static ir_value *lower(ir_program *ir, ir_value *call, void *state) {
    if (call->op != IR_PRINT) return call;
    printer *self = state;
    const clc_print *print = &self->kernel->prints[call->number];
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < print->count; i++)
        bytes += (uint32_t)clc_round_up(print->arguments[i].size, 4);
    ir_place place = {IR_GLOBAL, ir_word(ir, 0), ir_leaf(ir, IR_BUFFER, CLC_PRINT_BUFFER), 4};
    place.offset = ir_update(ir, place, IR_ATOMIC_ADD, ir_word(ir, 4 + bytes), NULL);
    const uint32_t limit = bytes + 8 < BUFFER_BYTES ? BUFFER_BYTES - bytes - 8 : 0;
    ir_value *is_full = ir_not(ir, ir_with(ir, IR_ULT, place.offset, limit));
    ir_block *done = ir_new_block(ir);
    ir_leave_if(ir, is_full, done);
    write_record(self, call, place);
    ir_enter(ir, done);
    return ir_resize(ir, is_full, 32, true);
}

void clc_lower_prints(clc_kernel *kernel) {
    if (kernel->print_count == 0) return;
    printer self = {.kernel = kernel};
    ir_rewrite(&kernel->ir, lower, &self);
    kernel->metadata->printf.infos = clc_keep_copy(
        kernel->ir.job, self.infos, kernel->metadata->printf.info_count * sizeof *self.infos);
}
