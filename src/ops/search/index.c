#include "ops/search/index.h"

#include <inttypes.h>
#include <string.h>

#include "ops/search/formula.h"
#include "runtime/options.h"

static const kw_index_options default_options = {.size = sizeof default_options};

void kw_index_options_init(kw_index_options *options, int64_t size) {
    kw_options_init(options, size, &default_options);
}

static kw_status read_options(const kw_context *context, const kw_index_options *given,
                              kw_index_options *options, kw_error *error) {
    *options = default_options;
    if (kw_options_read(options, given, "kw_index_options", error)) return KW_INVALID;
    if (options->metric < KW_EUCLIDEAN || options->metric > KW_DOT)
        return kw_fail(error, KW_INVALID, "metric is %d, but must be one of KW_EUCLIDEAN to KW_DOT",
                       options->metric);
    if (options->method < KW_METHOD_AUTO || options->method > KW_METHOD_REFERENCE)
        return kw_fail(error, KW_INVALID, "method is %d, but must be a KW_METHOD_ value",
                       options->method);
    if (options->formula && (options->metric != KW_EUCLIDEAN || options->method != KW_METHOD_AUTO))
        return kw_fail(error, KW_INVALID,
                       "with a formula, metric and method must keep their defaults");
    if (options->method == KW_METHOD_REFERENCE && kw_device_has_own_memory(context->device))
        return kw_fail(error, KW_UNSUPPORTED, "the reference method runs on the CPU, not on %s",
                       context->device->name);
    return KW_OK;
}

kw_status kw_check_points(const kw_context *context, const kw_array *points, const char *name,
                          kw_error *error) {
    if (kw_array_check_input(context, points, name, error)) return KW_INVALID;
    const kw_view *view = &points->buffer.view;
    if (view->rank != 2 || view->shape[1] < 1)
        return kw_fail(error, KW_INVALID,
                       "%s is %s, but must be a matrix with a row for each point and at least one "
                       "column",
                       name, kw_form_of(view).text);
    if (view->type == KW_I32 || view->type == KW_I64)
        return kw_fail(error, KW_INVALID, "%s is %s, but points must be f64, f32, f16, u8 or i8",
                       name, kw_type_name(view->type));
    return KW_OK;
}

/* ---- Parts ---- */

static int64_t rows_of(const kw_part *part) {
    return part->points.view.shape[0];
}

static void clear_parts(kw_device *device, kw_part *parts, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        device->table->search->discard(device, parts[i].sketch);
        kw_buffer_destroy(device, &parts[i].points);
    }
}

/* Borrowed points that have to be staged are staged a whole part at a time. */
static int64_t parts_needed(const kw_device *device, const kw_view *points, bool borrowed) {
    const bool large = device->table->search->likes_large_parts &&
                       !(borrowed && kw_needs_staging(device, points, KW_ADJACENT_COLUMNS));
    const int64_t rows = (large ? kw_large_part_rows : kw_part_rows)(points->shape[1]);
    return kw_max(1, kw_ceil_div(points->shape[0], rows));
}

/* A list that leaves `kept` entries zeroed, then cuts `points`, numbered from `first`, into `count`
 * even slices. NULL on failure. */
static kw_part *list_parts(kw_memory *memory, int64_t kept, const kw_view *points, int64_t first,
                           int64_t count, kw_error *error) {
    kw_part *parts =
        kw_allocate_zeroed(memory, kw_size_product(kept + count, sizeof *parts), error);
    for (int64_t i = 0, done = 0; parts && i < count; i++) {
        const int64_t rows = (points->shape[0] - done) / (count - i);
        parts[kept + i].points.view = kw_view_slice(points, done, rows);
        parts[kept + i].first = first + done;
        done += rows;
    }
    return parts;
}

/* Replaces a part's slice with a copy, which the points of `earlier` parts lead. */
static kw_status copy_part(kw_device *device, kw_part *part, const kw_part *earlier,
                           int64_t earlier_count, kw_error *error) {
    const kw_part slice = *part;
    if (earlier_count > 0) part->first = earlier->first;
    kw_view whole = slice.points.view;
    whole.shape[0] += slice.first - part->first;
    kw_status status = kw_buffer_create(device, KW_ON_DEVICE, &whole, &part->points, error);
    for (int64_t i = 0; i <= earlier_count && !status; i++) {
        const kw_part *from = i < earlier_count ? &earlier[i] : &slice;
        const kw_view to =
            kw_view_slice(&part->points.view, from->first - part->first, rows_of(from));
        status = kw_transfer(device, &to, &from->points.view, error);
    }
    return status;
}

static kw_status sketch_part(const kw_index *index, kw_device *device, kw_part *part,
                             kw_error *error) {
    kw_buffer staged = {0};
    kw_status status = kw_progress_check(device->host.progress, error);
    if (!status && index->method == KW_METHOD_AUTO && rows_of(part) > 0) {
        status = kw_stage_input(device, &part->points.view, KW_ADJACENT_COLUMNS, &staged, error);
        const kw_matrix base = kw_view_matrix(&staged.view);
        if (!status)
            status =
                device->table->search->sketch(device, &base, index->metric, &part->sketch, error);
    }
    kw_buffer_destroy(device, &staged);
    kw_progress_advance(device->host.progress, 1);
    return status;
}

/* ---- Creating ---- */

static void free_index(kw_resource *resource) {
    kw_index *index = (kw_index *)resource;
    clear_parts(index->context->device, index->parts, index->part_count);
    kw_free(index->parts);
    kw_formula_destroy(index->formula);
    if (index->borrowed) kw_resource_release(kw_array_resource(index->borrowed));
    kw_free(index);
}

/* Its parts are slices of `base`. */
static kw_status new_index(kw_context *context, const kw_array *base, bool is_cut,
                           const kw_index_options *options, kw_index **created, kw_error *error) {
    if (kw_check_points(context, base, "base", error)) return KW_INVALID;
    const kw_view *points = &base->buffer.view;
    kw_formula *formula = NULL;
    if (options->formula &&
        kw_formula_metric(context, options->formula, points->shape[1], &formula, error))
        return error->status;
    const int64_t part_count = is_cut ? parts_needed(context->device, points, options->borrow) : 1;
    kw_part *parts = list_parts(&context->memory, 0, points, 0, part_count, error);
    kw_index *index = parts ? kw_allocate(&context->memory, sizeof *index, error) : NULL;
    if (!index) {
        kw_free(parts);
        kw_formula_destroy(formula);
        return KW_NO_MEMORY;
    }
    *index = (kw_index){.resource = {.references = 1, .destroy = free_index},
                        .context = context,
                        .metric = options->metric,
                        .method = formula ? KW_METHOD_PLAIN : options->method,
                        .formula = formula,
                        .type = points->type,
                        .columns = points->shape[1],
                        .count = points->shape[0],
                        .borrowed = options->borrow ? base : NULL,
                        .parts = parts,
                        .part_count = part_count};
    if (index->borrowed) kw_resource_retain(kw_array_resource(base));
    *created = index;
    return KW_OK;
}

kw_status kw_index_borrow(kw_context *context, const kw_array *base,
                          const kw_index_options *options, kw_index **index, kw_error *error) {
    kw_index_options chosen;
    const kw_status status = read_options(context, options, &chosen, error);
    chosen.borrow = true;
    return status ? status : new_index(context, base, false, &chosen, index, error);
}

void kw_index_use(kw_task *task, kw_index *index) {
    kw_task_use(task, &index->resource, KW_READS);
    if (index->borrowed) kw_task_use(task, kw_array_resource(index->borrowed), KW_READS);
}

typedef struct index_task {
    kw_task task;
    kw_index *index;
    const kw_view *points; /* those to add, or the place for those to read */
    int64_t first;         /* of those to read */
} index_task;

static kw_status run_build(kw_task *task, kw_device *device, kw_error *error) {
    const kw_index *index = ((index_task *)task)->index;
    kw_progress_start(device->host.progress, index->part_count);
    kw_status status = KW_OK;
    for (int64_t i = 0; i < index->part_count && !status; i++) {
        if (!index->borrowed) status = copy_part(device, &index->parts[i], NULL, 0, error);
        if (!status) status = sketch_part(index, device, &index->parts[i], error);
    }
    return status;
}

static kw_status create(kw_context *context, const kw_array *base, const kw_index_options *given,
                        kw_index **index, kw_error *error) {
    if (!index) return kw_fail(error, KW_INVALID, "the place for the index is NULL");
    kw_index_options options;
    kw_status status = read_options(context, given, &options, error);
    if (status) return status;
    index_task *build = kw_task_create(&context->memory, sizeof *build, run_build, 2, error);
    status = build ? new_index(context, base, true, &options, index, error) : KW_NO_MEMORY;
    if (status) {
        kw_free(build);
        return status;
    }
    kw_context_retain(context);
    build->index = *index;
    kw_task_use(&build->task, kw_array_resource(base), KW_READS);
    kw_task_use(&build->task, &(*index)->resource, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &build->task);
    return KW_OK;
}

kw_status kw_index_create(kw_context *context, const kw_array *base,
                          const kw_index_options *options, kw_index **index) {
    if (index) *index = NULL;
    if (!context) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(context, &error);
    if (!status) status = create(context, base, options, index, &error);
    return kw_context_report(context, status, &error);
}

int64_t kw_index_count(const kw_index *index) {
    return index ? index->count : -1;
}

void kw_index_destroy(kw_index *index) {
    if (index) kw_context_drop(index->context, &index->resource);
}

/* ---- Adding ---- */

/* New points absorb the last parts while those are less than twice their size. So there are few
 * small parts, and a point is copied only a logarithmic number of times. */
static int64_t parts_to_keep(const kw_index *index, int64_t rows) {
    int64_t kept = index->part_count;
    for (; kept > 0; kept--) {
        const kw_part *last = &index->parts[kept - 1];
        if (!last->points.owned || rows_of(last) >= 2 * rows ||
            rows_of(last) + rows > kw_part_rows(index->columns))
            break;
        rows += rows_of(last);
    }
    return kept;
}

static kw_status run_add(kw_task *task, kw_device *device, kw_error *error) {
    kw_index *index = ((index_task *)task)->index;
    const kw_view *points = ((index_task *)task)->points;
    if (points->shape[0] == 0) return KW_OK;
    const int64_t kept = parts_to_keep(index, points->shape[0]);
    const int64_t absorbed = index->part_count - kept;
    const int64_t added = parts_needed(device, points, false); /* 1 if any are absorbed */
    kw_part *parts = list_parts(device->host.memory, kept, points, index->count, added, error);
    if (!parts) return KW_NO_MEMORY;

    kw_progress_start(device->host.progress, added);
    kw_status status = KW_OK;
    for (int64_t i = kept; i < kept + added && !status; i++) {
        status = copy_part(device, &parts[i], index->parts + kept, absorbed, error);
        if (!status) status = sketch_part(index, device, &parts[i], error);
    }
    /* The caller may reuse the points as soon as we return. */
    if (!status && device->table->synchronize) status = device->table->synchronize(device, error);
    if (status) {
        clear_parts(device, parts + kept, added);
        kw_free(parts);
        return status;
    }
    memcpy(parts, index->parts, (size_t)kept * sizeof *parts);
    clear_parts(device, index->parts + kept, absorbed);
    kw_free(index->parts);
    index->parts = parts;
    index->part_count = kept + added;
    index->count += points->shape[0];
    return KW_OK;
}

static kw_status add(kw_index *index, const kw_array *points, kw_error *error) {
    if (kw_check_points(index->context, points, "points", error)) return KW_INVALID;
    const kw_view *view = &points->buffer.view;
    if (view->type != index->type || view->shape[1] != index->columns)
        return kw_fail(
            error, KW_INVALID,
            "the new points are %s with %" PRId64 " columns, but the index holds %s with %" PRId64,
            kw_type_name(view->type), view->shape[1], kw_type_name(index->type), index->columns);
    kw_use uses[2];
    index_task adding = {{.body = run_add, .uses = uses}, index, .points = view};
    kw_task_use(&adding.task, kw_array_resource(points), KW_READS);
    kw_task_use(&adding.task, &index->resource, KW_UPDATES);
    return kw_queue_run(&index->context->queue, &adding.task, error);
}

kw_status kw_index_add(kw_index *index, const kw_array *points) {
    if (!index) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(index->context, &error);
    if (!status) status = add(index, points, &error);
    return kw_context_report(index->context, status, &error);
}

/* ---- Reading ---- */

static kw_status run_read(kw_task *task, kw_device *device, kw_error *error) {
    const index_task *self = (index_task *)task;
    const int64_t end = self->first + self->points->shape[0];
    kw_progress_start(device->host.progress, self->points->shape[0]);
    for (int64_t i = 0; i < self->index->part_count; i++) {
        const kw_part *part = &self->index->parts[i];
        const int64_t first = kw_max(self->first, part->first);
        const int64_t rows = kw_min(end, part->first + rows_of(part)) - first;
        if (rows <= 0) continue;
        const kw_view to = kw_view_slice(self->points, first - self->first, rows);
        const kw_view from = kw_view_slice(&part->points.view, first - part->first, rows);
        if (kw_progress_check(device->host.progress, error) ||
            kw_transfer(device, &to, &from, error))
            return error->status;
        kw_progress_advance(device->host.progress, rows);
    }
    return KW_OK;
}

static kw_status submit_read(kw_index *index, int64_t first, kw_array *points, kw_error *error) {
    kw_context *context = index->context;
    if (kw_check_points(context, points, "points", error)) return KW_INVALID;
    const kw_view *view = &points->buffer.view;
    const int64_t rows = view->shape[0];
    const int64_t count = index->count;
    const kw_view like = kw_view_dense(NULL, index->type, 2, (int64_t[]){rows, index->columns});
    if (kw_array_check_output(context, points, "points", &like, error)) return KW_INVALID;
    if (first < 0 || first > count - rows)
        return kw_fail(error, KW_INVALID,
                       "%" PRId64 " points from number %" PRId64
                       " are asked for, but the index holds %" PRId64,
                       rows, first, count);
    if (index->borrowed && kw_views_overlap(view, &index->borrowed->buffer.view))
        return kw_fail(error, KW_INVALID, "points overlaps the base that the index borrows");
    index_task *self = kw_task_create(&context->memory, sizeof *self, run_read, 3, error);
    if (!self) return KW_NO_MEMORY;
    self->index = index;
    self->points = view;
    self->first = first;
    kw_index_use(&self->task, index);
    kw_task_use(&self->task, &points->resource, KW_OVERWRITES);
    kw_queue_submit(&context->queue, &self->task);
    return KW_OK;
}

kw_status kw_index_read(kw_index *index, int64_t first, kw_array *points) {
    if (!index) return KW_INVALID;
    kw_error error;
    kw_status status = kw_context_enter(index->context, &error);
    if (!status) status = submit_read(index, first, points, &error);
    return kw_context_report(index->context, status, &error);
}
