#include "devices/cuda/product.h"

#include <assert.h>
#include <inttypes.h>

#include "devices/cuda/hopper_products.h"

enum {
    TILE = KW_TENSOR_TILE,
    RUN_STEP = 32,      /* runs start on a chunk, and on a slab where blocks are summed */
    FEW_TERMS = 1 << 22 /* untiled, these take about as long as a launch, and stay in cache */
};

kw_panel kw_panel_transposed(kw_panel panel) {
    panel.operand = kw_operand_transposed(panel.operand);
    for (int b = 0; b < panel.blocks.count; b++) {
        const kw_block block = panel.blocks.at[b];
        panel.blocks.at[b] = (kw_block){block.column, block.row,   block.columns, block.rows,
                                        block.sign,   block.opens, block.closes};
    }
    return panel;
}

kw_status kw_gpu_launch_tiles(kw_gpu *gpu, kw_gpu_kernel f16_kernel, kw_type core, int64_t tiles,
                              void *arguments, kw_error *error) {
    if (tiles > INT32_MAX)
        return kw_fail(error, KW_LIMIT, "the result has %" PRId64 " tiles, and %s takes 2^31 - 1",
                       tiles, gpu->device.name);
    const kw_grid grid = {{tiles, 1},
                          core == KW_F64 ? KW_F64_THREADS : KW_TENSOR_THREADS,
                          KW_TENSOR_STAGES(gpu->capability) * KW_TENSOR_STAGE_BYTES};
    const int place = core == KW_F16 ? 0 : core == KW_F32 ? 1 : 2;
    return kw_gpu_launch(gpu, (kw_gpu_kernel)(f16_kernel + place), grid, arguments, error);
}

static kw_type core_of(const kw_gpu_product *p) {
    return kw_core_type(p->a.operand.type, p->sums);
}

static int64_t results_of(const kw_gpu_product *p) {
    return kw_size_product(p->items, kw_size_product(p->m, p->n));
}

static int64_t terms_of(const kw_gpu_product *p) {
    return kw_size_product(results_of(p), p->k);
}

static int64_t tiles_of(const kw_gpu_product *p) {
    return p->items * kw_ceil_div(p->m, TILE) * kw_ceil_div(p->n, TILE);
}

static bool is_whole(const kw_panel *panel, int64_t rows, int64_t depths) {
    const kw_block *block = &panel->blocks.at[0];
    return !kw_panel_is_sum(panel) && block->row == 0 && block->column == 0 &&
           block->rows == rows && block->columns == depths;
}

/* Tiles are far quicker than single sums, but compute all their results, however few are wanted. */
static bool wants_tiles(const kw_gpu_product *p) {
    if (p->terms != KW_TERMS_PRODUCTS) return p->terms == KW_TERMS_PATCHES;
    if (!is_whole(&p->a, p->m, p->k) || !is_whole(&p->b, p->n, p->k)) return true;
    return terms_of(p) > FEW_TERMS &&
           kw_min(p->m, TILE) * kw_min(p->n, TILE) > (int64_t)TILE * KW_THIN;
}

/* Cuts the depths into about `wanted` runs of `shortest` or more, if worth a second launch. */
static void cut_runs(kw_gpu_product *p, int64_t wanted, int64_t shortest) {
    const int64_t runs = p->k < 4 * shortest ? 1 : kw_clamp(wanted, 1, p->k / shortest);
    p->run_length =
        (int32_t)kw_clamp(kw_round_up(kw_ceil_div(p->k, runs), RUN_STEP), RUN_STEP, KW_LONGEST_RUN);
    p->runs = kw_max(1, kw_ceil_div(p->k, p->run_length));
}

static void plan_tiles(const kw_gpu *gpu, kw_gpu_product *p) {
    const kw_type core = core_of(p);
    const int64_t at_once = (int64_t)gpu->multiprocessors * (core == KW_F64 ? 1 : KW_NEST_BLOCKS);
    cut_runs(p, at_once / tiles_of(p), core == KW_F16 ? 16 * RUN_STEP : RUN_STEP);
}

/* The groups of lanes that each take one run of some sums. */
static int64_t teams_of(const kw_gpu_product *p) {
    return p->items * kw_ceil_div(p->m, p->rows) * p->n;
}

/* Lanes share a sum if that keeps a warp's reads together, or if the GPU would otherwise idle. */
static void plan_dots(const kw_gpu *gpu, kw_gpu_product *p) {
    const int64_t at_once = (int64_t)gpu->multiprocessors * 1024;
    const bool cached = terms_of(p) <= FEW_TERMS;
    p->rows = p->m > 1 && p->n > 1 && (!cached || results_of(p) > at_once) ? KW_DOT_ROWS : 1;

    const int64_t teams = teams_of(p);
    assert(teams > 0);
    /* The operand in which adjacent teams read different rows. */
    const kw_panel *varying = p->n > 1 && p->n >= kw_min(p->m, KW_WARP) ? &p->b : &p->a;
    const bool along_depths =
        p->terms != KW_TERMS_RUNS && (teams == p->items || !kw_panel_is_turned(varying));
    p->lanes = 1;
    while (p->lanes < KW_WARP && 8 * (int64_t)p->lanes < p->k &&
           (along_depths || teams < KW_WARP || (cached && teams * p->lanes < at_once)))
        p->lanes *= 2;
    cut_runs(p, at_once / p->lanes / teams, (int64_t)RUN_STEP * p->lanes);
}

/* Whether every slab of the panel would pass through registers, while the arithmetic waits. */
static bool loads_slowly(const kw_panel *panel, kw_type core) {
    const kw_operand *x = &panel->operand;
    if (core != KW_F16) return kw_panel_is_sum(panel) || x->type != core;
    return !kw_panel_is_chunked(panel, x->addresses ? NULL : kw_panel_at(panel, 0, 0, 0, 0)) ||
           x->item_stride % KW_TENSOR_CHUNK != 0;
}

/* Replaces such a panel, (rows, k), by a copy in whole chunks, where that pays and there is memory.
 * The product's bits are the same either way. */
static kw_status pack_ahead(kw_gpu *gpu, const kw_gpu_product *p, kw_panel *panel, int64_t rows,
                            kw_scratch *copy, kw_error *error) {
    const int64_t uses = kw_ceil_div(p->m * p->n / rows, TILE);
    if (uses < 4 || terms_of(p) < 64 * (int64_t)FEW_TERMS || !loads_slowly(panel, core_of(p)))
        return KW_OK;
    const bool turned = kw_panel_is_turned(panel);
    const bool shared = !panel->operand.addresses && panel->operand.item_stride == 0;
    kw_pack_arguments job = {.from = turned ? kw_panel_transposed(*panel) : *panel,
                             .items = shared ? 1 : p->items,
                             .rows = turned ? p->k : rows,
                             .columns = kw_round_up(turned ? rows : p->k, KW_TENSOR_CHUNK),
                             .type = core_of(p)};
    const int64_t count = kw_size_product(job.items, kw_size_product(job.rows, job.columns));
    const int64_t bytes = kw_size_product(count, kw_type_size(job.type));
    kw_error refusal;
    if (bytes > 1024 * KW_MIB || kw_gpu_borrow(gpu, bytes, copy, &refusal)) return KW_OK;

    job.to = copy->data;
    *panel = kw_dense_panel(job.to, job.type, job.rows, job.columns);
    if (turned) *panel = kw_panel_transposed(*panel);
    if (shared) panel->operand.item_stride = 0;
    const kw_grid grid = kw_grid_flat(kw_ceil_div(count, KW_PACK_ROWS));
    return kw_gpu_launch(gpu, KW_KERNEL_pack, grid, &job, error);
}

static kw_status launch_tiles(kw_gpu *gpu, kw_gpu_product *p, kw_error *error) {
    const bool gathers = p->terms == KW_TERMS_PATCHES;
    kw_scratch copies[2] = {0};
    kw_status status = pack_ahead(gpu, p, &p->a, p->m, &copies[0], error);
    if (!status && !gathers) status = pack_ahead(gpu, p, &p->b, p->n, &copies[1], error);
    if (!status && kw_hopper_suits_product(gpu, p))
        status = kw_multiply_on_hopper(gpu, p, error);
    else if (!status)
        status =
            kw_gpu_launch_tiles(gpu, gathers ? KW_KERNEL_filter_gradient_f16 : KW_KERNEL_gemm_f16,
                                core_of(p), tiles_of(p) * p->runs, p, error);
    kw_gpu_give_back(gpu, copies[1]);
    kw_gpu_give_back(gpu, copies[0]);
    return status;
}

static kw_status launch(kw_gpu *gpu, kw_gpu_product *p, kw_error *error) {
    if (wants_tiles(p)) return launch_tiles(gpu, p, error);
    return kw_gpu_launch(gpu, p->sums == KW_F64 ? KW_KERNEL_dots_f64 : KW_KERNEL_dots_f32,
                         kw_grid_flat(teams_of(p) * p->runs * p->lanes), p, error);
}

kw_status kw_gpu_run_product(kw_gpu *gpu, kw_gpu_product *product, kw_error *error) {
    (wants_tiles(product) ? plan_tiles : plan_dots)(gpu, product);
    if (product->runs == 1) return launch(gpu, product, error);

    /* Each run's sums are stored, and a second product adds them up in a fixed order. */
    const int64_t count = kw_size_product(results_of(product), product->runs);
    kw_scratch runs;
    kw_status status =
        kw_gpu_borrow(gpu, kw_size_product(count, kw_type_size(product->sums)), &runs, error);
    if (status) return status;
    kw_gpu_product total = *product;
    total.terms = KW_TERMS_RUNS;
    total.k = product->runs;
    total.a = product->c = kw_dense_panel(runs.data, product->sums, product->m, product->n);
    product->finish = (kw_finish){.alpha = 1};
    status = launch(gpu, product, error);
    if (!status) status = kw_gpu_run_product(gpu, &total, error);
    kw_gpu_give_back(gpu, runs);
    return status;
}
