#include "ops/plan/sharded.h"

#include "base/hash.h"
#include "ops/partial.h"

/* The numbers are added, as ranks may have set them in any order. */
static uint64_t digest_of(const kw_problem *problem) {
    uint64_t digest = kw_hash(kw_formula_hash(problem->formula), (uint64_t)problem->reduction);
    for (int32_t i = 0; i < problem->order; i++)
        digest = kw_hash_text(digest, problem->inputs[problem->derivations[i].by].name);
    for (int32_t i = 0; i < problem->input_count; i++) {
        const kw_input *input = &problem->inputs[i];
        if (input->bound == KW_BOUND_NUMBER)
            digest += kw_hash_real(kw_hash_text(0, input->name), input->number);
    }
    return digest;
}

kw_status kw_run_on_shards(kw_context *context, const kw_problem *problem, const kw_axes *axes,
                           const kw_view *const outputs[KW_OUTPUT_COUNT], kw_error *error) {
    if (axes->whole & KW_ALONG_J)
        return kw_fail(error, KW_UNSUPPORTED, "over ranks, only sums and matrices have gradients");
    if (axes->result.listed && axes->result.listed->role == KW_ROLE_J)
        return kw_fail(error, KW_UNSUPPORTED,
                       "over ranks, an input of the j side with an index map has no gradient");
    const bool merges = axes->merged & KW_ALONG_J;
    const kw_view *like = outputs[KW_VALUES] ? outputs[KW_VALUES] : outputs[KW_INDICES];
    const kw_agenda agenda = {"a pairwise plan",
                              {{"the count of i", axes->extents[KW_AXIS_I]},
                               {"k", problem->k},
                               {"the result's size", merges ? kw_view_count(like) : 0}},
                              "the formula, its reduction or its numbers",
                              digest_of(problem)};
    kw_peers *peers = kw_context_peers(context);
    kw_shard columns;
    if (kw_peers_meet(peers, &agenda, axes->extents[KW_AXIS_J], &columns, error))
        return error->status;
    if (!merges) return kw_run_in_blocks(context, problem, axes, columns, outputs, error);

    kw_partial found;
    kw_status status = kw_partial_create(context->device, axes->reduction, like, &found, error);
    const kw_view *const own[] = {&found.values, found.indices.data ? &found.indices : NULL};
    if (!status) status = kw_run_in_blocks(context, problem, axes, columns, own, error);
    if (!status) kw_partial_renumber(&found, columns.first);
    if (!status) status = kw_partial_share(&found, peers, error);
    if (!status)
        status = kw_partial_deliver(context->device, &found, outputs[KW_VALUES],
                                    outputs[KW_INDICES], error);
    kw_partial_destroy(context->device, &found);
    return status;
}
