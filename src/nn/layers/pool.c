/* Max-pooling, as a map for each tap of the window. NaN passes through, and the first of tied
 * maxima takes the gradient, as in PyTorch. */
#include "nn/layers/module.h"

enum { FIRST, LARGER, ROUTE, SPEND };

static kw_status shape(kw_module *module, kw_error *error) {
    const kw_sample *in = &module->in;
    const bool has_channels = in->rank > kw_max(1, module->dimensions);
    if (kw_module_slide(module, has_channels ? kw_sample_last(in) : 1, error)) return KW_INVALID;
    module->out.rank = in->rank;
    return KW_OK;
}

/* What one tap sees of the inputs, or their gradients, from each of the window's positions. */
static kw_view under_tap(const kw_module *module, const kw_pass *pass, char *data,
                         const kw_view *out, int64_t tap) {
    kw_view view = kw_images_at(module, pass, data, &module->in);
    view.data = kw_element_at(pass->algebra, data,
                              tap / module->window.x * view.strides[1] +
                                  tap % module->window.x * view.strides[2]);
    view.shape[1] = out->shape[1];
    view.shape[2] = out->shape[2];
    view.strides[1] *= kw_min(module->stride.y, module->in.shape[0]);
    view.strides[2] *= module->stride.x;
    return view;
}

static void forward(kw_module *module, const kw_pass *pass) {
    const kw_view y = kw_images_at(module, pass, module->y, &module->out);
    const int64_t taps = module->window.y * module->window.x;
    const kw_view first = under_tap(module, pass, module->x, &y, 0);
    for (int64_t tap = taps > 1; tap < taps && !pass->algebra->status; tap++) {
        const kw_view x = under_tap(module, pass, module->x, &y, tap);
        kw_compute(pass->algebra, &module->sites[tap > 1 ? LARGER : FIRST], &y,
                   &(kw_rule){"where(x > y or x != x, x, y)",
                              .inputs = {{"x", &x, 0}, {"y", tap > 1 ? &y : &first, 0}}});
    }
}

static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    if (!dx) return;
    kw_algebra *algebra = pass->algebra;
    const kw_view y = kw_images_at(module, pass, module->y, &module->out);
    const kw_view unspent = kw_images_at(module, pass, dy, &module->out);
    const kw_view whole = kw_images_at(module, pass, dx, &module->in);
    const int64_t taps = module->window.y * module->window.x;
    kw_clear(algebra, &whole);
    for (int64_t tap = 0; tap < taps && !algebra->status; tap++) {
        const kw_view x = under_tap(module, pass, module->x, &y, tap);
        const kw_view share = under_tap(module, pass, dx, &y, tap);
        kw_rule rule = {
            "dx + where(x == y or x != x, dy, 0)",
            .inputs = {{"x", &x, 0}, {"y", &y, 0}, {"dy", &unspent, 0}, {"dx", &share, 0}}};
        kw_compute(algebra, &module->sites[ROUTE], &share, &rule);
        rule.text = "where(x == y or x != x, 0, dy)";
        if (tap + 1 < taps) kw_compute(algebra, &module->sites[SPEND], &unspent, &rule);
    }
}

const kw_module_kind kw_pool_kind = {shape, forward, backward, .takes_relu = false};
