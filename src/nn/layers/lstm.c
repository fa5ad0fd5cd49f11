/* PyTorch's LSTM. With the gates' sums (i, f, g, o) = x * weight_ih^T + bias_ih
 *                                                   + h * weight_hh^T + bias_hh:
 *
 *     c = sigmoid(f) * c + sigmoid(i) * tanh(g)
 *     h = sigmoid(o) * tanh(c)
 *
 * Within the layer, time is the leading axis. Each step is then dense, and so is any run of steps,
 * so that all but the recurrent product are done once for the whole sequence. */
#include "nn/layers/module.h"

enum { WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH };
enum { GATES = 4 };
enum { CELL, HIDDEN, CELL_GRADIENT, CARRY, BIASES, GATE_GRADIENTS = BIASES + 2 };

static kw_status shape(kw_module *module, kw_error *error) {
    const kw_sample *in = &module->in;
    if (in->rank > 2)
        return kw_fail(error, KW_INVALID, "its input has rank %d, but must be (steps, features)",
                       in->rank);
    const int64_t steps = in->shape[0];
    const int64_t inputs = in->rank == 2 ? in->shape[1] : 1;
    const int64_t units = module->units;
    module->out = module->sequence ? (kw_sample){2, {steps, units}, .steps = true}
                                   : (kw_sample){1, {units}, .steps = false};
    const kw_parameter parameters[] = {
        {"weight_ih_l0", 2, {GATES * units, inputs}, .fan_in = units},
        {"weight_hh_l0", 2, {GATES * units, units}, .fan_in = units},
        {"bias_ih_l0", 1, {GATES * units}, .fan_in = units},
        {"bias_hh_l0", 1, {GATES * units}, .fan_in = units}};
    for (int i = 0; i < KW_COUNT_OF(parameters); i++)
        kw_module_add_parameter(module, parameters[i]);
    module->row_state = 2 * units;
    module->row_scratch = kw_size_product(steps + 1, inputs + (2 * GATES + 3) * units);
    return KW_OK;
}

/* Each is (steps * rows, columns), with one more step for the state and only one for `dc`. */
typedef struct history {
    int64_t steps, rows, units;
    kw_view x, sums, h, c; /* h and c start with the state before the first step */
    kw_view dsums, dh, dc;
} history;

static history history_of(const kw_module *module, const kw_pass *pass) {
    history all = {module->in.shape[0], pass->rows, .units = module->units};
    const struct {
        kw_view *view;
        int64_t steps, columns;
    } parts[] = {{&all.x, all.steps, module->parameters[WEIGHT_IH].shape[1]},
                 {&all.sums, all.steps, GATES * all.units},
                 {&all.h, all.steps + 1, all.units},
                 {&all.c, all.steps + 1, all.units},
                 {&all.dsums, all.steps, GATES * all.units},
                 {&all.dh, all.steps, all.units},
                 {&all.dc, 1, all.units}};
    char *next = module->scratch;
    for (int i = 0; i < KW_COUNT_OF(parts); i++) {
        *parts[i].view =
            kw_matrix_at(pass->algebra, next, parts[i].steps * all.rows, parts[i].columns);
        next += kw_view_bytes(parts[i].view);
    }
    return all;
}

static kw_view during(const history *all, const kw_view *part, int64_t first, int64_t steps) {
    return kw_view_slice(part, first * all->rows, steps * all->rows);
}

static kw_view at(const history *all, const kw_view *part, int64_t step) {
    return during(all, part, step, 1);
}

static void split_gates(const history *all, const kw_view *part, int64_t step,
                        kw_view gates[GATES]) {
    for (int gate = 0; gate < GATES; gate++) {
        gates[gate] = at(all, part, step);
        gates[gate].data += gate * all->units * kw_type_size(part->type);
        gates[gate].shape[1] = all->units;
    }
}

/* Moves a whole sequence between the layer's order and the samples'. */
static void reorder(const history *all, const kw_pass *pass, const kw_view *part, char *samples,
                    bool to_samples) {
    const int64_t columns = part->shape[1];
    const kw_view inner =
        kw_tensor_at(pass->algebra, part->data, 3, (int64_t[]){all->steps, all->rows, columns});
    const kw_view outer = kw_axes_swapped(
        kw_tensor_at(pass->algebra, samples, 3, (int64_t[]){all->rows, all->steps, columns}), 0, 1);
    kw_move(pass->algebra, to_samples ? &outer : &inner, to_samples ? &inner : &outer);
}

static kw_view weights(const kw_pass *pass, const kw_parameter *weight, char *data) {
    return kw_tensor_at(pass->algebra, data, 2, weight->shape);
}

static void add_product(const kw_module *module, const kw_pass *pass, kw_view sums, kw_view x,
                        int which) {
    const kw_parameter *weight = &module->parameters[which];
    kw_finish finish = kw_with_bias(pass->algebra, module->parameters[BIAS_IH + which].value);
    finish.beta = which == WEIGHT_HH;
    kw_multiply(pass->algebra, sums, x, kw_axes_swapped(weights(pass, weight, weight->value), 0, 1),
                &finish);
}

static void exchange_state(const kw_module *module, const kw_pass *pass, const history *all,
                           int64_t step) {
    for (int half = 0; half < 2; half++) {
        const kw_view ours = at(all, half ? &all->c : &all->h, step);
        if (!pass->state) {
            kw_clear(pass->algebra, &ours);
            continue;
        }
        kw_view kept = ours;
        kept.data = kw_element_at(pass->algebra, pass->state,
                                  (module->state_offset + half * all->units) * all->rows);
        kw_move(pass->algebra, step ? &kept : &ours, step ? &ours : &kept);
    }
}

static void forward(kw_module *module, const kw_pass *pass) {
    kw_algebra *algebra = pass->algebra;
    const history all = history_of(module, pass);
    exchange_state(module, pass, &all, 0);
    reorder(&all, pass, &all.x, module->x, false);
    add_product(module, pass, all.sums, all.x, WEIGHT_IH);
    for (int64_t step = 0; step < all.steps && !algebra->status; step++) {
        add_product(module, pass, at(&all, &all.sums, step), at(&all, &all.h, step), WEIGHT_HH);
        kw_view z[GATES];
        split_gates(&all, &all.sums, step, z);
        const kw_view before = at(&all, &all.c, step);
        const kw_view c = at(&all, &all.c, step + 1);
        const kw_view h = at(&all, &all.h, step + 1);
        kw_compute(
            algebra, &module->sites[CELL], &c,
            &(kw_rule){
                "sigmoid(f) * c + sigmoid(i) * tanh(g)",
                .inputs = {{"i", &z[0], 0}, {"f", &z[1], 0}, {"g", &z[2], 0}, {"c", &before, 0}}});
        kw_compute(algebra, &module->sites[HIDDEN], &h,
                   &(kw_rule){"sigmoid(o) * tanh(c)", .inputs = {{"o", &z[3], 0}, {"c", &c, 0}}});
    }
    if (pass->keeps_state) exchange_state(module, pass, &all, all.steps);
    const kw_view outputs = during(&all, &all.h, 1, all.steps);
    const kw_view last = at(&all, &all.h, all.steps);
    const kw_view y = kw_matrix_at(algebra, module->y, all.rows, all.units);
    if (module->sequence)
        reorder(&all, pass, &outputs, module->y, true);
    else
        kw_move(algebra, &y, &last);
}

/* Takes one step's dh, and the dc that later steps left, to the gradients of its sums. Leaves dc
 * for the step before. */
static void step_back(kw_module *module, const kw_pass *pass, const history *all, int64_t step) {
    static const char *const gate_rules[GATES] = {
        "s = sigmoid(i); dc * tanh(g) * (s * (1 - s))",
        "s = sigmoid(f); dc * before * (s * (1 - s))",
        "t = tanh(g); dc * sigmoid(i) * (1 - t * t)",
        "s = sigmoid(o); dh * tanh(c) * (s * (1 - s))",
    };
    kw_view z[GATES];
    kw_view dz[GATES];
    split_gates(all, &all->sums, step, z);
    split_gates(all, &all->dsums, step, dz);
    const kw_view before = at(all, &all->c, step);
    const kw_view c = at(all, &all->c, step + 1);
    const kw_view dh = at(all, &all->dh, step);
    kw_rule rule = {"t = tanh(c); dc + dh * sigmoid(o) * (1 - t * t)",
                    .inputs = {{"i", &z[0], 0},
                               {"f", &z[1], 0},
                               {"g", &z[2], 0},
                               {"o", &z[3], 0},
                               {"before", &before, 0},
                               {"c", &c, 0},
                               {"dh", &dh, 0},
                               {"dc", &all->dc, 0}}};
    kw_compute(pass->algebra, &module->sites[CELL_GRADIENT], &all->dc, &rule);
    for (int gate = 0; gate < GATES; gate++) {
        rule.text = gate_rules[gate];
        kw_compute(pass->algebra, &module->sites[GATE_GRADIENTS + gate], &dz[gate], &rule);
    }
    rule.text = "dc * sigmoid(f)";
    kw_compute(pass->algebra, &module->sites[CARRY], &all->dc, &rule);
}

/* Truncation cuts the sequence into runs, counted from its end, and no gradient crosses a cut. */
static void backward(kw_module *module, const kw_pass *pass, char *dy, char *dx) {
    kw_algebra *algebra = pass->algebra;
    const kw_parameter *parameters = module->parameters;
    const history all = history_of(module, pass);
    const int64_t run = module->truncate ? kw_min(module->truncate, all.steps) : all.steps;
    const int64_t reached = module->sequence ? all.steps : run;
    const int64_t first = all.steps - reached;
    if (module->sequence) {
        reorder(&all, pass, &all.dh, dy, false);
    } else {
        const kw_view earlier = during(&all, &all.dh, first, reached - 1);
        const kw_view last = at(&all, &all.dh, all.steps - 1);
        const kw_view given = kw_matrix_at(algebra, dy, all.rows, all.units);
        kw_clear(algebra, &earlier);
        kw_move(algebra, &last, &given);
    }
    for (int64_t step = all.steps - 1; step >= first && !algebra->status; step--) {
        if ((all.steps - 1 - step) % run == 0)
            kw_clear(algebra, &all.dc);
        else
            kw_multiply(algebra, at(&all, &all.dh, step), at(&all, &all.dsums, step + 1),
                        weights(pass, &parameters[WEIGHT_HH], parameters[WEIGHT_HH].value),
                        &(kw_finish){.beta = 1});
        step_back(module, pass, &all, step);
    }

    const kw_view dsums = during(&all, &all.dsums, first, reached);
    for (int which = WEIGHT_IH; which <= WEIGHT_HH; which++) {
        const kw_parameter *weight = &parameters[which];
        if (weight->gradient)
            kw_multiply(algebra, weights(pass, weight, weight->gradient),
                        kw_axes_swapped(dsums, 0, 1),
                        during(&all, which == WEIGHT_IH ? &all.x : &all.h, first, reached), NULL);
        kw_bias_gradient(algebra, &module->sites[BIASES + which], &parameters[BIAS_IH + which],
                         &dsums);
    }
    if (!dx) return;
    /* The inputs have served, and their gradient takes their place. */
    const kw_view unreached = during(&all, &all.x, 0, first);
    kw_clear(algebra, &unreached);
    kw_multiply(algebra, during(&all, &all.x, first, reached), dsums,
                weights(pass, &parameters[WEIGHT_IH], parameters[WEIGHT_IH].value), NULL);
    reorder(&all, pass, &all.x, dx, true);
}

const kw_module_kind kw_lstm_kind = {shape, forward, backward, .takes_relu = false};
