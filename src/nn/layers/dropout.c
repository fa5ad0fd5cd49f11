/* Inverted dropout. The host draws the mask, so it is the same on every device. */
#include "nn/layers/module.h"

static kw_status shape(kw_module *module, kw_error *error) {
    (void)error;
    module->row_scratch = kw_sample_count(&module->in);
    return KW_OK;
}

/* The mask has 32 random bits an element, and is f32 whatever the algebra's type. */
static kw_view mask_of(const kw_module *module, const kw_pass *pass) {
    kw_view mask = kw_vector_at(pass->algebra, module->scratch, pass->rows * module->row_scratch);
    mask.type = KW_F32;
    return mask;
}

/* Elements `first` on of the whole batch's mask. A draw serves an even element and the next. */
static void draw_elements(float *keep, int64_t first, int64_t count, uint64_t key,
                          uint32_t threshold) {
    for (int64_t i = -(first % 2); i < count; i += 2) {
        const uint64_t bits = kw_mix(key + (uint64_t)(first + i));
        if (i >= 0) keep[i] = (float)((uint32_t)bits >= threshold);
        if (i + 1 < count) keep[i + 1] = (float)(bits >> 32 >= threshold);
    }
}

static void draw(kw_module *module, const kw_pass *pass) {
    kw_algebra *algebra = pass->algebra;
    const kw_view mask = mask_of(module, pass);
    kw_view drawn = mask;
    drawn.on_device = false;
    if (mask.on_device)
        drawn.data = kw_reserve(algebra, KW_ON_HOST, &module->host_room, kw_view_bytes(&mask));
    if (algebra->status) return;
    const uint32_t threshold = (uint32_t)(module->fraction * 0x1p32);
    float *keep = (float *)drawn.data;
    const int64_t width = module->row_scratch;
    if (!pass->places) draw_elements(keep, 0, mask.shape[0], pass->key, threshold);
    for (int64_t row = 0; pass->places && row < pass->rows; row++)
        draw_elements(keep + row * width, pass->places[row] * width, width, pass->key, threshold);
    if (mask.on_device) kw_move(algebra, &mask, &drawn);
}

static void apply(kw_module *module, const kw_pass *pass, char *to, char *from) {
    const kw_view mask = mask_of(module, pass);
    const kw_view in = kw_vector_at(pass->algebra, from, mask.shape[0]);
    const kw_view out = kw_vector_at(pass->algebra, to, mask.shape[0]);
    const kw_rule rule = {
        "x * (keep * gain)",
        .inputs = {{"x", &in, 0}, {"keep", &mask, 0}, {"gain", NULL, 1 / (1 - module->fraction)}}};
    if (pass->training)
        kw_compute(pass->algebra, &module->sites[0], &out, &rule);
    else
        kw_move(pass->algebra, &out, &in);
}

static void forward(kw_module *module, const kw_pass *pass) {
    if (pass->training) draw(module, pass);
    apply(module, pass, module->y, module->x);
}

static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    if (dx) apply(module, pass, dx, dy);
}

const kw_module_kind kw_dropout_kind = {shape, forward, backward, .takes_relu = false};
