#include "support/search.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Destroys the array. */
static void *take_values(kw_context *context, kw_array *array, int64_t count) {
    if (!array) return NULL;
    void *values = allocate(count, 8);
    expect_ok(context, kw_array_read(array, kw_array_type(array), values, count));
    kw_array_destroy(array);
    return values;
}

static kw_index_options index_options_of(const search_case *search) {
    kw_index_options options;
    kw_index_options_init(&options, sizeof options);
    options.metric = search->metric;
    options.method = search->method;
    return options;
}

/* One of `index` and `base` is NULL. */
static answer search_either(kw_context *context, kw_index *index, const kw_array *base,
                            const search_case *search) {
    const kw_index_options how = index_options_of(search);
    kw_array *queries = search->queries ? matrix_of(context, search->query_type, search->m,
                                                    search->d, search->queries)
                                        : NULL;
    kw_array *mask = NULL;
    if (search->mask)
        expect_ok(context, kw_array_wrap(context, KW_U8, 1, &search->n, NULL, (void *)search->mask,
                                         KW_WRAP_READ_ONLY, &mask));
    kw_search_options options;
    kw_search_options_init(&options, sizeof options);
    options.mask = mask;
    options.pairs_once = search->pairs_once;

    answer found = {.queries = queries ? search->m : search->n};
    kw_array *offsets = NULL;
    kw_array *distances = NULL;
    kw_array *indices = NULL;
    const int64_t k = search->k;
    if (k > 0) {
        if (search->bound) options.max_distance = *search->bound;
        distances = matrix_of(context, KW_F64, found.queries, k, NULL);
        indices = matrix_of(context, KW_I64, found.queries, k, NULL);
        expect_ok(context,
                  index ? kw_index_search(index, queries, k, &options, distances, indices)
                        : kw_knn(context, base, queries, k, &how, &options, distances, indices));
        found.count = found.queries * k;
    } else {
        const double r = *search->bound;
        expect_ok(context, index ? kw_index_radius(index, queries, r, &options, &offsets,
                                                   &distances, &indices)
                                 : kw_radius(context, base, queries, r, &how, &options, &offsets,
                                             &distances, &indices));
        found.count = kw_array_shape(indices, 0);
    }
    kw_array_destroy(mask); /* while the search may still be queued */
    kw_array_destroy(queries);
    found.offsets = take_values(context, offsets, found.queries + 1);
    found.distances = take_values(context, distances, found.count);
    found.indices = take_values(context, indices, found.count);
    return found;
}

answer search_index(kw_context *context, kw_index *index, const search_case *search) {
    return search_either(context, index, NULL, search);
}

answer run_search(kw_context *context, const search_case *search) {
    kw_array *base = matrix_of(context, search->base_type, search->n, search->d, search->base);
    const kw_index_options options = index_options_of(search);
    kw_index *index = NULL;
    if (search->indexed) expect_ok(context, kw_index_create(context, base, &options, &index));
    const answer found = search_either(context, index, index ? NULL : base, search);
    kw_index_destroy(index);
    kw_array_destroy(base);
    return found;
}

answer run_reference(const search_case *search) {
    search_case plain = *search;
    plain.method = KW_METHOD_REFERENCE;
    plain.indexed = false;
    kw_context *context = open_cpu(0);
    const answer found = run_search(context, &plain);
    kw_context_destroy(context);
    return found;
}

void free_answer(answer *found) {
    free(found->offsets);
    free(found->distances);
    free(found->indices);
}

void expect_answer(answer found, const answer *expected, const char *label) {
    if (found.count != expected->count)
        fail_msg("%s: %" PRId64 " results, not %" PRId64, label, found.count, expected->count);
    for (int64_t i = 0; i < found.count; i++) {
        const double got = found.distances[i];
        const double wanted = expected->distances[i];
        if (found.indices[i] != expected->indices[i] || got != wanted ||
            !signbit(got) != !signbit(wanted))
            fail_msg("%s: result %" PRId64 " is %" PRId64 " at %a, not %" PRId64 " at %a", label, i,
                     found.indices[i], got, expected->indices[i], wanted);
    }
    for (int64_t i = 0; expected->offsets && i <= found.queries; i++)
        if (found.offsets[i] != expected->offsets[i])
            fail_msg("%s: offset %" PRId64 " differs", label, i);
    free_answer(&found);
}

static double number_after(const char *text, const char *words) {
    const char *at = strstr(text, words);
    return at ? strtod(at + strlen(words), NULL) : NAN;
}

double share_computed(kw_context *context) {
    char text[KW_MESSAGE_SIZE];
    kw_context_explain(context, text, sizeof text);
    if (!strstr(text, " screen ")) return 1;
    return (number_after(text, " pairs, ") + number_after(text, " re-ranked and ")) /
           number_after(text, "; of ");
}
