#include "nn/chain.h"

#include <inttypes.h>

#include "nn/description.h"

enum { PARAMETER_ALIGNMENT = 16 };

static kw_status read_input(kw_sample *in, int32_t rank, const int64_t *shape, kw_error *error) {
    if (rank < 1 || rank > KW_MAX_SAMPLE_RANK)
        return kw_fail(error, KW_INVALID, "the input's rank is %d, but must be 1 to %d", rank,
                       KW_MAX_SAMPLE_RANK);
    if (!shape) return kw_fail(error, KW_INVALID, "input_shape is NULL");
    in->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 1)
            return kw_fail(error, KW_INVALID,
                           "input_shape[%d] is %" PRId64 ", but must be at least 1", axis,
                           shape[axis]);
        in->shape[axis] = shape[axis];
    }
    if (kw_sample_count(in) <= KW_MOST_SAMPLE_VALUES) return KW_OK;
    return kw_fail(error, KW_LIMIT, "an input sample is past the limit of 2^31 values");
}

static bool is_relu(const kw_module *module) {
    return module->activation == KW_LEAKY && module->fraction == 0;
}

/* Gives parameters and states their places, and lets activations ride on the products before them.
 */
static void link_modules(kw_chain *chain) {
    chain->widest = kw_sample_count(&chain->in);
    for (int i = 0; i < chain->count; i++) {
        kw_module *module = &chain->modules[i];
        for (int p = 0; p < module->parameter_count; p++) {
            module->parameters[p].offset = chain->parameter_count;
            chain->parameter_count += kw_round_up(module->parameters[p].count, PARAMETER_ALIGNMENT);
        }
        module->state_offset = chain->row_state;
        chain->row_state += module->row_state;
        chain->widest = kw_max(chain->widest, kw_sample_count(&module->out));
        if (i > 0 && module->kind == &kw_activation_kind && !module->formula &&
            module[-1].kind->takes_relu) {
            module->in_place = true;
            module->relu = module[-1].relu = is_relu(module);
        }
    }
}

kw_status kw_chain_init(kw_chain *chain, kw_context *context, const char *description, int32_t rank,
                        const int64_t *shape, kw_type type, kw_error *error) {
    *chain = (kw_chain){.context = context, .type = type};
    kw_status status = read_input(&chain->in, rank, shape, error);
    if (!status) status = kw_description_read(description, chain, error);
    if (!status) link_modules(chain);
    return status;
}

kw_status kw_chain_check_values(const kw_chain *chain, int64_t most, kw_error *error) {
    int64_t count = kw_sample_last(&chain->in) + kw_sample_last(&chain->out);
    for (int i = 0; i < chain->count; i++)
        for (int p = 0; p < chain->modules[i].parameter_count; p++)
            count += chain->modules[i].parameters[p].count;
    if (count <= most) return KW_OK;
    return kw_fail(error, KW_LIMIT,
                   "the layers need %" PRId64 " values, but there is room for at most %" PRId64,
                   count, most);
}

void kw_chain_destroy(kw_chain *chain) {
    if (!chain->context) return;
    for (int i = 0; i < chain->count; i++) {
        kw_module *module = &chain->modules[i];
        kw_sites_destroy(module->sites, KW_MOST_SITES);
        kw_formula_destroy(module->formula);
        kw_formula_destroy(module->formula_gradient);
        kw_buffer_destroy(chain->context->device, &module->host_room);
    }
    kw_free(chain->modules);
    kw_buffer_destroy(chain->context->device, &chain->room);
    *chain = (kw_chain){0};
}

void kw_chain_bind(kw_chain *chain, char *values, char *gradients) {
    for (int i = 0; i < chain->count; i++) {
        for (int p = 0; p < chain->modules[i].parameter_count; p++) {
            kw_parameter *parameter = &chain->modules[i].parameters[p];
            const int64_t offset = parameter->offset * kw_type_size(chain->type);
            parameter->value = values + offset;
            parameter->gradient = gradients ? gradients + offset : NULL;
        }
    }
}

int64_t kw_chain_row_bytes(const kw_chain *chain) {
    int64_t count = 2 * chain->widest;
    for (int i = 0; i < chain->count; i++)
        count += kw_sample_count(&chain->modules[i].out) + chain->modules[i].row_scratch;
    return kw_size_product(count, kw_type_size(chain->type));
}

static void carve(kw_chain *chain, kw_arena *arena, int64_t rows, char *x, bool goes_back) {
    const int64_t size = kw_type_size(chain->type);
    for (int i = 0; i < chain->count; i++) {
        kw_module *module = &chain->modules[i];
        module->x = x;
        if (!module->in_place)
            x = kw_arena_take(arena, kw_size_product(rows, kw_sample_count(&module->out)), size);
        module->y = x;
        module->scratch = kw_arena_take(
            arena, kw_size_sum(kw_size_product(rows, module->row_scratch), module->fixed_scratch),
            size);
    }
    for (int i = 0; i < 2; i++)
        chain->gradients[i] =
            kw_arena_take(arena, goes_back ? kw_size_product(rows, chain->widest) : 0, size);
}

/* Each module draws from a key of its own. */
static kw_pass pass_for(const kw_pass *pass, int position) {
    kw_pass own = *pass;
    own.key = kw_mix(kw_mix(pass->key) + (uint64_t)position);
    return own;
}

char *kw_chain_forward(kw_chain *chain, const kw_pass *pass, char *x, bool goes_back) {
    kw_arena arena = {0};
    carve(chain, &arena, pass->rows, x, goes_back);
    char *room = kw_reserve(pass->algebra, KW_ON_DEVICE, &chain->room, arena.bytes);
    if (pass->algebra->status) return NULL;
    carve(chain, &(kw_arena){room, 0}, pass->rows, x, goes_back);
    for (int i = 0; i < chain->count && !pass->algebra->status; i++) {
        kw_module *module = &chain->modules[i];
        const kw_pass own = pass_for(pass, i);
        if (module->kind->forward) module->kind->forward(module, &own);
    }
    return chain->modules[chain->count - 1].y;
}

char *kw_chain_backward(kw_chain *chain, const kw_pass *pass, bool is_wanted) {
    int first = 0;
    while (!is_wanted && first < chain->count && chain->modules[first].parameter_count == 0)
        first++;
    int turn = 0;
    for (int i = chain->count - 1; i >= first && !pass->algebra->status; i--) {
        kw_module *module = &chain->modules[i];
        if (!module->kind->backward) continue;
        char *dy = chain->gradients[turn];
        if (!module->in_place) turn = !turn;
        module->kind->backward(module, pass, dy,
                               is_wanted || i > first ? chain->gradients[turn] : NULL);
    }
    return chain->gradients[turn];
}

bool kw_chain_as_mlp(const kw_chain *chain, kw_mlp_shape *shape) {
    *shape = (kw_mlp_shape){.parameter_count = chain->parameter_count};
    for (int i = 0; i < chain->count; i++) {
        const kw_module *module = &chain->modules[i];
        if (module->kind == &kw_dense_kind && module->in.rank == 1 &&
            shape->count < KW_MOST_MLP_LAYERS) {
            shape->layers[shape->count++] = (kw_mlp_layer){
                module->in.shape[0],          module->units, module->parameters[0].offset,
                module->parameters[1].offset, KW_IDENTITY,   0};
        } else if (module->kind == &kw_activation_kind && module->in_place) {
            shape->layers[shape->count - 1].activation = module->activation;
            shape->layers[shape->count - 1].slope = (float)module->fraction;
        } else if (module->kind != &kw_flatten_kind) {
            return false;
        }
    }
    return shape->count > 0;
}
