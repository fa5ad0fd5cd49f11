#include "ops/gemm/mapped.h"

#include "formula/formula.h"
#include "ops/gemm/strassen.h"
#include "runtime/transfer.h"

enum { ITEMS, ROWS, COLUMNS, AXES };

/* A piece of 1024 x 2048 sums is large enough to repay packing its operands, and to fill a GPU. */
enum { PIECE_ROWS = 1024, PIECE_SUMS = 2048 * PIECE_ROWS };

kw_status kw_result_map_create(kw_context *context, const kw_formula *formula, kw_type sums,
                               kw_inner_map **map, kw_error *error) {
    const char *stranger = kw_formula_name_besides(formula, "x");
    if (stranger)
        return kw_fail(error, KW_INVALID, "the formula uses %.64s, but may only use x, the result",
                       stranger);
    return kw_inner_map_create(context, formula, sums, KW_REDUCE_NONE, map, error);
}

/* Makes an operand start at that element. A list of addresses then gives that one item only. */
static kw_status move_to(kw_device *device, kw_operand *x, int64_t item, int64_t row,
                         int64_t column, kw_error *error) {
    if (x->addresses) {
        kw_view entry = kw_view_dense((int64_t *)x->addresses + item, KW_I64, 0, NULL);
        entry.on_device = kw_device_has_own_memory(device);
        const kw_view address = kw_view_dense(&x->data, KW_I64, 0, NULL);
        if (kw_transfer(device, &address, &entry, error)) return error->status;
        x->addresses = NULL;
        item = 0;
    }
    if (x->data) x->data = kw_operand_at(x, item, row, column);
    return KW_OK;
}

static kw_status cut(kw_device *device, const int64_t at[AXES], const int64_t shape[AXES],
                     kw_gemm_job *job, kw_error *error) {
    kw_gemm_resize(job, kw_min(shape[ROWS], job->m - at[ROWS]),
                   kw_min(shape[COLUMNS], job->n - at[COLUMNS]), job->k);
    job->items = kw_min(shape[ITEMS], job->items - at[ITEMS]);
    if (move_to(device, &job->a, at[ITEMS], at[ROWS], 0, error) ||
        move_to(device, &job->b, at[ITEMS], 0, at[COLUMNS], error) ||
        move_to(device, &job->c, at[ITEMS], at[ROWS], at[COLUMNS], error))
        return error->status;
    return move_to(device, &job->finish.bias, at[ITEMS], at[ROWS], at[COLUMNS], error);
}

static kw_view results_of(const kw_device *device, const kw_gemm_job *job) {
    return (kw_view){job->c.data,
                     job->c.type,
                     AXES,
                     {job->items, job->m, job->n},
                     {job->c.item_stride, job->c.row_stride, job->c.column_stride},
                     .on_device = kw_device_has_own_memory(device)};
}

/* `buffer` is NULL for a piece that is summed in place. */
static kw_status multiply_piece(kw_device *device, kw_gemm_job *job, int32_t levels,
                                kw_inner_map *map, char *buffer, kw_error *error) {
    const kw_operand old = job->c;
    const kw_view results = results_of(device, job);
    if (buffer) job->c = (kw_operand){buffer, NULL, job->m * job->n, job->n, 1, job->sums};
    const kw_view sums = results_of(device, job);
    kw_status status = KW_OK;
    if (buffer && job->finish.beta != 0) { /* an empty product widens c, as its bias */
        kw_gemm_job widen = *job;
        kw_gemm_resize(&widen, job->m, job->n, 0);
        widen.finish = (kw_finish){.bias = old};
        widen.counts = false;
        status = device->table->gemm->multiply(device, &widen, error);
    }
    if (!status) status = kw_strassen_multiply(device, job, levels, error);
    return status ? status
                  : kw_inner_map_run(map, &(kw_map_input){"x", &sums, 0}, 1, &results, error);
}

kw_status kw_multiply_mapped(kw_device *device, const kw_gemm_job *plain, int32_t levels,
                             kw_inner_map *map, kw_error *error) {
    int64_t shape[AXES] = {plain->items, plain->m, plain->n};
    if (plain->a.addresses || plain->b.addresses || plain->c.addresses) shape[ITEMS] = 1;
    kw_buffer buffer = {0};
    kw_status status = KW_OK;
    if (plain->c.type != plain->sums) {
        shape[COLUMNS] = kw_min(plain->n, PIECE_SUMS / kw_min(plain->m, PIECE_ROWS));
        shape[ROWS] = kw_min(plain->m, PIECE_SUMS / shape[COLUMNS]);
        shape[ITEMS] = kw_min(shape[ITEMS], PIECE_SUMS / (shape[ROWS] * shape[COLUMNS]));
        const kw_view like = kw_view_dense(NULL, plain->sums, AXES, shape);
        status = kw_buffer_create(device, KW_ON_DEVICE, &like, &buffer, error);
    }
    const int64_t down = kw_ceil_div(plain->m, shape[ROWS]);
    const int64_t across = kw_ceil_div(plain->n, shape[COLUMNS]);
    const int64_t pieces = kw_ceil_div(plain->items, shape[ITEMS]) * down * across;
    for (int64_t piece = 0; piece < pieces && !status; piece++) {
        const int64_t at[AXES] = {piece / across / down * shape[ITEMS],
                                  piece / across % down * shape[ROWS],
                                  piece % across * shape[COLUMNS]};
        kw_gemm_job job = *plain;
        status = cut(device, at, shape, &job, error);
        if (!status) status = multiply_piece(device, &job, levels, map, buffer.view.data, error);
    }
    kw_buffer_destroy(device, &buffer);
    return status;
}
