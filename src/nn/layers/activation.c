/* Activations. A built-in one takes its derivative from its output, so it can work in place. */
#include "nn/layers/module.h"

enum { FORWARD, BACKWARD };

static const char *const rules[][2] = {
    [KW_IDENTITY] = {"x", "dy"},
    [KW_LEAKY] = {"where(x < 0, where(slope > 0, slope * x, 0), x)",
                  "where(y > 0, dy, slope * dy)"},
    [KW_TANH] = {"tanh(x)", "dy * ((1 - y) * (1 + y))"},
    [KW_SIGMOID] = {"sigmoid(x)", "dy * ((1 - y) * y)"},
};

static kw_status shape(kw_module *module, kw_error *error) {
    (void)module, (void)error;
    return KW_OK;
}

static kw_view flat(const kw_module *module, const kw_pass *pass, char *data) {
    return kw_vector_at(pass->algebra, data, pass->rows * kw_sample_count(&module->in));
}

static void forward(kw_module *module, const kw_pass *pass) {
    if (module->relu) return;
    const kw_view x = flat(module, pass, module->x);
    const kw_view y = flat(module, pass, module->y);
    kw_compute(pass->algebra, &module->sites[FORWARD], &y,
               &(kw_rule){module->formula ? NULL : rules[module->activation][FORWARD],
                          {{"x", &x, 0}, {"slope", NULL, module->fraction}},
                          .formula = module->formula});
}

static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    if (!dx) return;
    const kw_view known = flat(module, pass, module->formula ? module->x : module->y);
    const kw_view delta = flat(module, pass, dy);
    const kw_view out = flat(module, pass, dx);
    kw_compute(pass->algebra, &module->sites[BACKWARD], &out,
               &(kw_rule){module->formula ? NULL : rules[module->activation][BACKWARD],
                          {{module->formula ? "x" : "y", &known, 0},
                           {"dy", &delta, 0},
                           {"slope", NULL, module->fraction}},
                          .formula = module->formula_gradient});
}

const kw_module_kind kw_activation_kind = {shape, forward, backward, .takes_relu = false};
