/* A network's tensors, by position and by name. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "nn/net.h"

typedef struct tensor {
    char name[KW_TENSOR_NAME_SIZE];
    kw_tensor_kind kind;
    kw_type type;
    kw_parameter layout; /* only its shape, and its place in the vector */
    kw_buffer *vector;   /* where it lies, unless it is a... */
    int64_t *counter;
    double least, most; /* of its values */
    /* Of a scaling: whether any value differs from `neutral`. */
    bool *has_effect;
    double neutral;
} tensor;

static bool find_parameter(kw_net *net, int64_t *position, int moment, tensor *found) {
    static const char *const suffixes[] = {"", ".exp_avg", ".exp_avg_sq"};
    for (int i = 0; i < net->chain.count; i++) {
        const kw_module *module = &net->chain.modules[i];
        if (*position >= module->parameter_count) {
            *position -= module->parameter_count;
            continue;
        }
        /* Not the whole struct: a running task may be writing its pointers. */
        memcpy(&found->layout, &module->parameters[*position], offsetof(kw_parameter, value));
        (void)snprintf(found->name, sizeof found->name, "%d.%s%s", i, found->layout.name,
                       suffixes[moment]);
        found->kind = moment ? KW_TENSOR_TRAINING : KW_TENSOR_PARAMETER;
        found->vector = moment ? &net->moments[moment - 1] : &net->parameters;
        if (moment == 2) found->least = 0;
        return true;
    }
    return false;
}

static bool find_scaling(kw_net *net, int64_t *position, tensor *found) {
    static const char *const names[] = {"input.offset", "input.scale", "output.offset",
                                        "output.scale"};
    if (*position >= KW_COUNT_OF(names)) {
        *position -= KW_COUNT_OF(names);
        return false;
    }
    kw_scaling *scaling = &net->scaling[*position / 2];
    const bool is_scale = *position % 2;
    const int64_t count = kw_sample_last(*position / 2 ? &net->chain.out : &net->chain.in);
    kw_text_copy(found->name, sizeof found->name, names[*position]);
    found->kind = KW_TENSOR_SCALING;
    found->type = KW_F64;
    found->layout = (kw_parameter){.rank = 1, .shape = {count}, .channels = 1, .count = count};
    found->vector = is_scale ? &scaling->scale : &scaling->offset;
    found->has_effect = is_scale ? &scaling->has_scale : &scaling->has_offset;
    found->neutral = is_scale;
    return true;
}

static bool find_counter(kw_net *net, int64_t position, tensor *found) {
    const struct {
        const char *name;
        int64_t *counter;
        double least, most;
    } counters[] = {
        {"training.step", &net->ledger.steps, 0, 0x1p53},
        {"training.optimizer", &net->optimizer, KW_MOMENTUM, KW_ADAMW},
        {"training.epoch", &net->epoch, 0, 0x1p53},
        {"training.row", &net->row, 0, 0x1p53},
        {"training.skipped", &net->ledger.skipped, 0, 0x1p53},
        {"training.log2_loss_scale", &net->ledger.loss_scale, KW_LEAST_LOSS_SCALE,
         KW_MOST_LOSS_SCALE},
        {"training.clean_steps", &net->ledger.clean_steps, 0, KW_CLEAN_STEPS},
    };
    if (position >= KW_COUNT_OF(counters)) return false;
    *found = (tensor){.kind = KW_TENSOR_TRAINING,
                      .type = KW_I64,
                      .layout = {.channels = 1, .count = 1},
                      .counter = counters[position].counter,
                      .least = counters[position].least,
                      .most = counters[position].most};
    kw_text_copy(found->name, sizeof found->name, counters[position].name);
    return true;
}

/* It reads only what never changes. */
static bool find(const kw_net *given, int64_t position, tensor *found) {
    kw_net *net = (kw_net *)given;
    *found = (tensor){.type = net->chain.type, .least = -INFINITY, .most = INFINITY};
    return position >= 0 &&
           (find_parameter(net, &position, 0, found) || find_scaling(net, &position, found) ||
            find_parameter(net, &position, 1, found) || find_parameter(net, &position, 2, found) ||
            find_counter(net, position, found));
}

kw_status kw_net_tensor(const kw_net *net, int64_t position, char *name, int64_t name_size,
                        kw_tensor_kind *kind, kw_type *type, int32_t *rank, int64_t *shape) {
    if (!net) return KW_INVALID;
    tensor found;
    if (!find(net, position, &found)) {
        kw_error error;
        (void)kw_context_enter(net->context, &error);
        const kw_status status = kw_fail(&error, position < 0 ? KW_INVALID : KW_LIMIT,
                                         "the network has no tensor number %" PRId64, position);
        return kw_context_report(net->context, status, &error);
    }
    kw_text_copy(name, name_size, found.name);
    kw_tell_shape(found.layout.rank, found.layout.shape, shape);
    if (kind) *kind = found.kind;
    if (type) *type = found.type;
    if (rank) *rank = found.layout.rank;
    return KW_OK;
}

typedef struct copy_task {
    kw_task task;
    kw_net *net;
    tensor tensor;
    kw_view host; /* with its axes in the order that they are stored */
} copy_task;

static kw_view stored(const copy_task *self, kw_algebra *algebra) {
    const tensor *t = &self->tensor;
    if (t->counter) return kw_view_dense(t->counter, KW_I64, self->host.rank, self->host.shape);
    if (t->kind == KW_TENSOR_SCALING) return kw_scaling_view(algebra, t->vector, t->layout.count);
    char *vector = kw_net_vector(self->net, algebra, t->vector);
    return kw_tensor_at(algebra, vector ? kw_element_at(algebra, vector, t->layout.offset) : NULL,
                        self->host.rank, self->host.shape);
}

static kw_status run_read(kw_task *task, kw_device *device, kw_error *error) {
    (void)device;
    const copy_task *self = (copy_task *)task;
    kw_algebra algebra = kw_net_algebra(self->net, error);
    kw_net_settle(self->net, &algebra);
    const kw_view from = stored(self, &algebra);
    kw_move(&algebra, &self->host, &from);
    return algebra.status;
}

/* Returns whether any value differs from the neutral one. */
static bool check_values(const copy_task *self, kw_algebra *algebra) {
    const tensor *t = &self->tensor;
    const int64_t size = kw_type_size(self->host.type);
    bool differs = false;
    for (int64_t i = 0; i < t->layout.count && !algebra->status; i++) {
        double given;
        kw_widen(&given, self->host.data + i * size, self->host.type, 1);
        const double value = t->type == KW_F32 ? (float)given : given;
        differs |= value != t->neutral;
        const char *rule = !isfinite(value)                      ? "is not finite"
                           : value < t->least || value > t->most ? "is out of range"
                           : value == 0 && t->neutral == 1       ? "cannot be a scale"
                                                                 : NULL;
        if (rule)
            algebra->status = kw_fail(algebra->error, KW_INVALID,
                                      "value %" PRId64 " of \"%s\" is %g, which %s in %s", i,
                                      t->name, given, rule, kw_type_name(t->type));
    }
    return differs;
}

static kw_status run_write(kw_task *task, kw_device *device, kw_error *error) {
    const copy_task *self = (copy_task *)task;
    kw_net *net = self->net;
    kw_algebra algebra = kw_net_algebra(net, error);
    kw_net_settle(net, &algebra);
    const bool differs = check_values(self, &algebra);
    const kw_view to = stored(self, &algebra);
    const int64_t ticket = kw_progress_shield(device->host.progress);
    kw_move(&algebra, &to, &self->host);
    kw_progress_unshield(device->host.progress, ticket);
    if (algebra.status) return algebra.status;
    if (self->tensor.has_effect) *self->tensor.has_effect = differs;
    if (self->tensor.counter) kw_net_ledger_changed(net);
    net->repack |= self->tensor.kind == KW_TENSOR_PARAMETER;
    return KW_OK;
}

static kw_status check(copy_task *call, const char *name, kw_type type, void *host, int64_t count,
                       kw_error *error) {
    if (!name) return kw_fail(error, KW_INVALID, "the tensor's name is NULL");
    int64_t position = 0;
    do {
        if (!find(call->net, position++, &call->tensor))
            return kw_fail(error, KW_INVALID, "the network has no tensor named \"%.100s\"", name);
    } while (strcmp(call->tensor.name, name) != 0);
    const kw_parameter *layout = &call->tensor.layout;
    if (!kw_type_name(type))
        return kw_fail(error, KW_INVALID, "type is %d, but must be one of KW_F64 to KW_I64", type);
    if (count != layout->count) {
        const kw_view form = kw_view_dense(NULL, call->tensor.type, layout->rank, layout->shape);
        return kw_fail(error, KW_INVALID, "count is %" PRId64 ", but \"%s\" is %s", count, name,
                       kw_form_of(&form).text);
    }
    if (!host || (uintptr_t)host % (uintptr_t)kw_type_size(type) != 0)
        return kw_fail(error, KW_INVALID, "the memory for \"%s\" is NULL, or not aligned for %s",
                       name, kw_type_name(type));
    call->host = kw_view_dense(host, type, 1, &count);
    if (layout->channels > 1) {
        const int64_t shape[] = {layout->shape[0], layout->channels,
                                 count / layout->shape[0] / layout->channels};
        call->host = kw_axes_swapped(kw_view_dense(host, type, 3, shape), 1, 2);
    }
    return KW_OK;
}

static kw_status exchange(kw_net *net, kw_task_body *body, const char *name, kw_type type,
                          void *host, int64_t count) {
    if (!net) return KW_INVALID;
    kw_error error;
    copy_task call = {.net = net};
    kw_status status = kw_context_enter(net->context, &error);
    if (!status) status = check(&call, name, type, host, count, &error);
    if (!status) status = kw_net_run(net, &call.task, body, NULL, NULL, &error);
    return kw_context_report(net->context, status, &error);
}

kw_status kw_net_read(kw_net *net, const char *name, kw_type type, void *host, int64_t count) {
    return exchange(net, run_read, name, type, host, count);
}

kw_status kw_net_write(kw_net *net, const char *name, kw_type type, const void *host,
                       int64_t count) {
    return exchange(net, run_write, name, type, (void *)host, count);
}
