/* The functions that come from libclc. Only its forms for one float are used, lane by lane, except
 * for the geometric ones. */
#include <string.h>

#include "translate/translator.h"

/* Mangled names. The geometric ones lack their arguments: see name_of. */
static const char *const NAMES[] = {
    [OpenCLstd_Acos] = "_Z4acosf",
    [OpenCLstd_Acosh] = "_Z5acoshf",
    [OpenCLstd_Acospi] = "_Z6acospif",
    [OpenCLstd_Asin] = "_Z4asinf",
    [OpenCLstd_Asinh] = "_Z5asinhf",
    [OpenCLstd_Asinpi] = "_Z6asinpif",
    [OpenCLstd_Atan] = "_Z4atanf",
    [OpenCLstd_Atan2] = "_Z5atan2ff",
    [OpenCLstd_Atanh] = "_Z5atanhf",
    [OpenCLstd_Atanpi] = "_Z6atanpif",
    [OpenCLstd_Atan2pi] = "_Z7atan2piff",
    [OpenCLstd_Cbrt] = "_Z4cbrtf",
    [OpenCLstd_Cos] = "_Z3cosf",
    [OpenCLstd_Cosh] = "_Z4coshf",
    [OpenCLstd_Cospi] = "_Z5cospif",
    [OpenCLstd_Erfc] = "_Z4erfcf",
    [OpenCLstd_Erf] = "_Z3erff",
    [OpenCLstd_Exp] = "_Z3expf",
    [OpenCLstd_Exp2] = "_Z4exp2f",
    [OpenCLstd_Exp10] = "_Z5exp10f",
    [OpenCLstd_Expm1] = "_Z5expm1f",
    [OpenCLstd_Fma] = "_Z3fmafff",
    [OpenCLstd_Fmod] = "_Z4fmodff",
    [OpenCLstd_Fract] = "_Z5fractfPf",
    [OpenCLstd_Frexp] = "_Z5frexpfPi",
    [OpenCLstd_Hypot] = "_Z5hypotff",
    [OpenCLstd_Ilogb] = "_Z5ilogbf",
    [OpenCLstd_Ldexp] = "_Z5ldexpfi",
    [OpenCLstd_Lgamma] = "_Z6lgammaf",
    [OpenCLstd_Lgamma_r] = "_Z8lgamma_rfPi",
    [OpenCLstd_Log] = "_Z3logf",
    [OpenCLstd_Log2] = "_Z4log2f",
    [OpenCLstd_Log10] = "_Z5log10f",
    [OpenCLstd_Log1p] = "_Z5log1pf",
    [OpenCLstd_Logb] = "_Z4logbf",
    [OpenCLstd_Modf] = "_Z4modffPf",
    [OpenCLstd_Pow] = "_Z3powff",
    [OpenCLstd_Pown] = "_Z4pownfi",
    [OpenCLstd_Powr] = "_Z4powrff",
    [OpenCLstd_Remainder] = "_Z9remainderff",
    [OpenCLstd_Remquo] = "_Z6remquoffPi",
    [OpenCLstd_Rootn] = "_Z5rootnfi",
    [OpenCLstd_Sin] = "_Z3sinf",
    [OpenCLstd_Sincos] = "_Z6sincosfPf",
    [OpenCLstd_Sinh] = "_Z4sinhf",
    [OpenCLstd_Sinpi] = "_Z5sinpif",
    [OpenCLstd_Tan] = "_Z3tanf",
    [OpenCLstd_Tanh] = "_Z4tanhf",
    [OpenCLstd_Tanpi] = "_Z5tanpif",
    [OpenCLstd_Half_cos] = "_Z3cosf",
    [OpenCLstd_Half_exp] = "_Z3expf",
    [OpenCLstd_Half_exp2] = "_Z4exp2f",
    [OpenCLstd_Half_exp10] = "_Z5exp10f",
    [OpenCLstd_Half_log] = "_Z3logf",
    [OpenCLstd_Half_log2] = "_Z4log2f",
    [OpenCLstd_Half_log10] = "_Z5log10f",
    [OpenCLstd_Half_powr] = "_Z4powrff",
    [OpenCLstd_Half_sin] = "_Z3sinf",
    [OpenCLstd_Half_tan] = "_Z3tanf",
    [OpenCLstd_Degrees] = "_Z7degreesf",
    [OpenCLstd_Mix] = "_Z3mixfff",
    [OpenCLstd_Radians] = "_Z7radiansf",
    [OpenCLstd_Step] = "_Z4stepff",
    [OpenCLstd_Smoothstep] = "_Z10smoothstepfff",
    [OpenCLstd_Sign] = "_Z4signf",
    [OpenCLstd_Cross] = "_Z5cross",
    [OpenCLstd_Distance] = "_Z8distance",
    [OpenCLstd_Length] = "_Z6length",
    [OpenCLstd_Normalize] = "_Z9normalize",
    [OpenCLstd_Fast_distance] = "_Z13fast_distance",
    [OpenCLstd_Fast_length] = "_Z11fast_length",
    [OpenCLstd_Fast_normalize] = "_Z14fast_normalize",
};

enum { MOST_ARGUMENTS = 3 };

static bool is_geometric(uint32_t which) {
    return which >= OpenCLstd_Cross;
}

bool clc_needs_from_library(const char *name) {
    for (uint32_t which = 0; which < CLC_COUNT(NAMES); which++) {
        if (!NAMES[which]) continue;
        const size_t length = strlen(NAMES[which]);
        if (strncmp(name, NAMES[which], length) != 0) continue;
        if (is_geometric(which) ? strchr(name + length, 'f') != NULL : !name[length]) return true;
    }
    return false;
}

/* `width` is the lanes of a geometric function's `count` arguments. */
static const char *name_of(translator *t, uint32_t which, uint32_t width, uint32_t count) {
    if (!is_geometric(which)) return NAMES[which];
    if (width == 1) return clc_format(t->job, "%s%s", NAMES[which], count > 1 ? "ff" : "f");
    return clc_format(t->job, "%sDv%u_f%s", NAMES[which], width, count > 1 ? "S_" : "");
}

static uint32_t find_export(translator *t, const char *name) {
    const spv_module *module = t->library.module;
    for (uint32_t id = 1; id < module->bound; id++)
        if (module->ids[id].flags & SPV_EXPORTED && strcmp(spv_name(t->job, module, id), name) == 0)
            return id;
    clc_give_up(t->job, "libclc has no function %s", name);
}

static lanes call_library(translator *t, uint32_t which, uint32_t count, const lanes *arguments) {
    const uint32_t width = arguments[0].count;
    void **known = clc_map_at(t->job, &t->library_functions, which, width);
    if (!*known) *known = &t->library.meanings[find_export(t, name_of(t, which, width, count))];
    return tr_call(t, &t->library, (uint32_t)((meaning *)*known - t->library.meanings), count,
                   arguments);
}

static lanes widened(translator *t, lanes value) {
    const lanes result = tr_new_lanes(t, value.count);
    for (uint32_t i = 0; i < value.count; i++)
        result.at[i] = tr_widen_half(t->ir, value.at[i]);
    return result;
}

static lanes narrowed(translator *t, lanes value, const spv_type *type) {
    for (uint32_t i = 0; i < value.count; i++)
        value.at[i] = tr_resize_float(t->ir, value.at[i], type->bits, SpvFPRoundingModeRTE);
    return value;
}

/* `extra` receives what the function gives through its last argument, if it has lanes. */
static lanes call_by_lane(translator *t, uint32_t which, uint32_t count, const lanes *inputs,
                          lanes extra) {
    const lanes result = tr_new_lanes(
        t, inputs[count - 1].count > inputs[0].count ? inputs[count - 1].count : inputs[0].count);
    for (uint32_t i = 0; i < result.count; i++) {
        lanes x[MOST_ARGUMENTS + 1];
        for (uint32_t j = 0; j < count; j++)
            x[j] = tr_scalar(t, tr_lane(t, inputs[j], inputs[j].count > 1 ? i : 0));
        const ir_place place = ir_new_variable(t->ir, 4, 4);
        x[count] = tr_pair(t, place.offset, place.buffer);
        result.at[i] = tr_lane(t, call_library(t, which, count + (extra.count > 0), x), 0);
        if (extra.count) extra.at[i] = ir_load(t->ir, place, 32);
    }
    return result;
}

static lanes refused_if_used(translator *t, const spv_type *type) {
    if (!type->bits) spv_damaged(t->job, "a built-in function gives no number");
    const lanes result = tr_new_lanes(t, type->lane_count);
    for (uint32_t i = 0; i < result.count; i++)
        result.at[i] = ir_make(t->ir, IR_DOUBLE, type->bits, 0, 0, NULL);
    return result;
}

lanes tr_library_builtin(translator *t, uint32_t which, const spv_op *arguments) {
    const spv_type *type = tr_result_type(t, arguments);
    const spv_type *last = tr_operand_type(t, arguments, arguments->count - 1);
    spv_type *extra_type =
        last->op.code == SpvOpTypePointer ? spv_pointee(&t->unit->types, last) : NULL;
    const uint32_t count = arguments->count - (extra_type != NULL);
    if (tr_operand_type(t, arguments, 0)->bits == 64) {
        if (extra_type)
            tr_store(t, tr_place(t, arguments, count), extra_type, refused_if_used(t, extra_type));
        return refused_if_used(t, type);
    }
    if (which >= CLC_COUNT(NAMES) || !NAMES[which] || count == 0 || count > MOST_ARGUMENTS)
        tr_refuse(t, clc_format(t->job, "OpenCL's extended instruction %u", which));

    lanes inputs[MOST_ARGUMENTS];
    for (uint32_t i = 0; i < count; i++)
        inputs[i] = widened(t, tr_operand(t, arguments, i));
    if (is_geometric(which)) return narrowed(t, call_library(t, which, count, inputs), type);
    if (!extra_type) return narrowed(t, call_by_lane(t, which, count, inputs, (lanes){0}), type);
    if (inputs[0].count != inputs[count - 1].count) spv_damaged(t->job, "vectors differ in length");
    const lanes extra = tr_new_lanes(t, inputs[0].count);
    const lanes result = call_by_lane(t, which, count, inputs, extra);
    tr_store(t, tr_place(t, arguments, count), extra_type, narrowed(t, extra, extra_type));
    return narrowed(t, result, type);
}
