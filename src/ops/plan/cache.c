#include "ops/plan/cache.h"

#include <stdlib.h>
#include <string.h>

#include "formula/workshop.h"

enum { MOST_KERNELS = 256, MOST_INSTRUCTIONS = 2 * KW_MOST_INSTRUCTIONS /* over all of them */ };

typedef struct entry {
    kw_region *memory; /* holds what the recipe points to; NULL in an entry that is free */
    kw_recipe recipe;
    kw_runnable *kernel;
    int64_t used_at;
} entry;

typedef struct cache {
    kw_resource resource;
    kw_device *device;
    int64_t clock, instructions;
    entry entries[MOST_KERNELS];
} cache;

static bool programs_match(const kw_program *a, const kw_program *b) {
    if (!a || !b) return a == b;
    return a->type == b->type && a->count == b->count && a->output_count == b->output_count &&
           a->input_count == b->input_count && a->column_count == b->column_count &&
           a->scalar_count == b->scalar_count && a->table_count == b->table_count &&
           memcmp(a->outputs, b->outputs, sizeof a->outputs) == 0 &&
           memcmp(a->code, b->code, (size_t)a->count * sizeof *a->code) == 0;
}

static bool maps_match(const kw_map_recipe *a, const kw_map_recipe *b) {
    return a->collect == b->collect && memcmp(&a->output, &b->output, sizeof a->output) == 0 &&
           programs_match(a->program, b->program) &&
           memcmp(a->inputs, b->inputs, (size_t)a->program->input_count * sizeof *a->inputs) == 0;
}

static bool pairs_match(const kw_pairwise_recipe *a, const kw_pairwise_recipe *b) {
    return a->collect == b->collect && a->form == b->form && a->start == b->start &&
           programs_match(a->finish, b->finish) && programs_match(a->step, b->step);
}

static bool holds(const entry *place, const kw_recipe *recipe) {
    if (!place->memory) return false;
    return recipe->map.program ? maps_match(&recipe->map, &place->recipe.map)
                               : pairs_match(&recipe->pairs, &place->recipe.pairs);
}

kw_runnable *kw_cache_find(kw_context *context, kw_recipe *recipe) {
    cache *self = (cache *)context->kernels;
    if (!self) return NULL;
    entry *found = &self->entries[recipe->entry];
    if (!found->memory || found->recipe.serial != recipe->serial) {
        for (found = self->entries; !holds(found, recipe);)
            if (++found == self->entries + MOST_KERNELS) return NULL;
        recipe->entry = (int32_t)(found - self->entries);
        recipe->serial = found->recipe.serial;
    }
    found->used_at = ++self->clock;
    return found->kernel;
}

static int64_t size_of(const kw_recipe *recipe) {
    if (recipe->map.program) return recipe->map.program->count;
    return recipe->pairs.finish->count + (recipe->pairs.step ? recipe->pairs.step->count : 0);
}

static void evict(cache *self, entry *place) {
    if (!place->memory) return;
    const kw_device_table *table = self->device->table;
    (place->recipe.map.program ? table->map->discard : table->pairwise->discard)(self->device,
                                                                                 place->kernel);
    self->instructions -= size_of(&place->recipe);
    kw_region_free(place->memory);
    *place = (entry){0};
}

static void free_cache(kw_resource *resource) {
    cache *self = (cache *)resource;
    for (int i = 0; i < MOST_KERNELS; i++)
        evict(self, &self->entries[i]);
    free(self);
}

static entry *make_room(cache *self, int64_t size) {
    for (;;) {
        entry *vacant = NULL;
        entry *oldest = NULL;
        for (entry *place = self->entries; place < self->entries + MOST_KERNELS; place++) {
            if (!place->memory)
                vacant = place;
            else if (!oldest || place->used_at < oldest->used_at)
                oldest = place;
        }
        if (!oldest || (vacant && self->instructions + size <= MOST_INSTRUCTIONS)) return vacant;
        evict(self, oldest);
    }
}

static const kw_program *copy_program(kw_workshop *shop, const kw_program *program) {
    if (!program) return NULL;
    kw_program *copy = kw_keep(shop, program, 1, sizeof *copy);
    copy->code = kw_keep(shop, program->code, program->count, sizeof *program->code);
    return copy;
}

static void own_recipe(kw_workshop *shop, void *argument) {
    kw_recipe *recipe = argument;
    kw_map_recipe *map = &recipe->map;
    if (map->program)
        map->inputs = kw_keep(shop, map->inputs, map->program->input_count, sizeof *map->inputs);
    map->program = copy_program(shop, map->program);
    recipe->pairs.step = copy_program(shop, recipe->pairs.step);
    recipe->pairs.finish = copy_program(shop, recipe->pairs.finish);
}

static kw_status compile(cache *self, const kw_recipe *recipe, kw_runnable **kernel,
                         kw_error *error) {
    kw_device *device = self->device;
    entry *place = make_room(self, size_of(recipe));
    place->recipe = *recipe;
    place->recipe.serial = place->used_at = ++self->clock;
    kw_region *memory;
    kw_status status = kw_workshop_run(own_recipe, &place->recipe, &memory, error);
    if (!status && recipe->map.program)
        status = device->table->map->compile(device, &place->recipe.map, kernel, error);
    else if (!status)
        status = device->table->pairwise->compile(device, &place->recipe.pairs, kernel, error);
    if (status) {
        kw_region_free(memory);
        return status;
    }
    place->memory = memory;
    place->kernel = *kernel;
    self->instructions += size_of(recipe);
    return KW_OK;
}

kw_status kw_cache_get(kw_context *context, kw_recipe *recipe, kw_runnable **kernel,
                       kw_error *error) {
    if ((*kernel = kw_cache_find(context, recipe))) return KW_OK;
    if (!context->kernels) {
        cache *self = calloc(1, sizeof *self);
        if (!self) return kw_fail(error, KW_NO_MEMORY, "out of memory for the kernel cache");
        self->resource = (kw_resource){.references = 1, .destroy = free_cache};
        self->device = context->device;
        self->clock = kw_now(); /* past every serial of a cache that a fork left behind */
        context->kernels = &self->resource;
    }
    return compile((cache *)context->kernels, recipe, kernel, error);
}
