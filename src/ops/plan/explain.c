#include <inttypes.h>

#include "ops/plan/schedule.h"

static const char *const collects[] = {[KW_COLLECT_EACH] = "each result stored",
                                       [KW_COLLECT_SUM] = "summed",
                                       [KW_COLLECT_MIN] = "the least kept",
                                       [KW_COLLECT_MAX] = "the greatest kept",
                                       [KW_COLLECT_SMALLEST] = "the k least listed"};

static void explain_map(const kw_pass *pass, kw_text *text) {
    const kw_map_recipe *recipe = &pass->recipe.map;
    kw_text_add(text, "map in %s over ", kw_type_name(recipe->program->type));
    for (int i = 0; i < pass->map.rank; i++)
        kw_text_add(text, "%s%" PRId64, i ? " x " : "", pass->map.shape[i]);
    kw_text_add(text, ", %s\n", collects[recipe->collect]);
    kw_program_print(recipe->program, text);
}

static void explain_pairs(const kw_pass *pass, kw_text *text) {
    static const char *const forms[] = {
        [KW_STEP_GENERAL] = "general", [KW_STEP_DOT] = "dot", [KW_STEP_SQDIST] = "sqdist"};
    const kw_pairwise_recipe *recipe = &pass->recipe.pairs;
    const kw_pairwise_job *job = &pass->pairs;
    kw_text_add(text, "pairs in %s over %" PRId64 " x %" PRId64 " x %" PRId64 ", %s\n",
                kw_type_name(recipe->finish->type), job->batches, job->rows.count,
                job->columns.count, collects[recipe->collect]);
    if (recipe->step) {
        kw_text_add(text, "  %s fold over %" PRId64 " cells:\n", forms[recipe->form], job->depth);
        kw_program_print(recipe->step, text);
        kw_text_add(text, "  then:\n");
    }
    kw_program_print(recipe->finish, text);
}

static void explain_kernel(kw_context *context, kw_pass *pass, kw_text *text) {
    const bool is_map = pass->kind == KW_PASS_MAP;
    (is_map ? explain_map : explain_pairs)(pass, text);
    const kw_runnable *kernel = kw_cache_find(context, &pass->recipe);
    const kw_device_table *table = context->device->table;
    if (kernel)
        (is_map ? table->map->describe : table->pairwise->describe)(context->device, kernel, text);
    else
        kw_text_add(text, "  its kernel is not in the cache\n");
}

void kw_schedule_explain(kw_explainer *schedule, kw_text *text) {
    static const char *const others[] = {[KW_PASS_TRANSFER] = "copy an array",
                                         [KW_PASS_COUNT] = "number the positions",
                                         [KW_PASS_CHECK] = "stop if an index is out of range",
                                         [KW_PASS_SCATTER] =
                                             "sum rows by their index map, on the host"};
    const kw_schedule *self = (kw_schedule *)schedule;
    kw_text_add(text, "%s on %s, in %s\n", self->pairwise ? "pairwise plan" : "map",
                self->context->device->name, kw_type_name(self->type));
    int number = 0;
    for (kw_pass *pass = self->passes; pass; pass = pass->next) {
        kw_text_add(text, "pass %d%s: ", ++number,
                    self->pairwise && !pass->always ? " (only when what it reads has changed)"
                                                    : "");
        if (pass->kind == KW_PASS_MAP || pass->kind == KW_PASS_PAIRS)
            explain_kernel(self->context, pass, text);
        else
            kw_text_add(text, "%s\n", others[pass->kind]);
    }
}
