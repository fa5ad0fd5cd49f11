/* Lays a fused f16 MLP out for kernels/mlp.h, and launches its passes. */
#include "devices/cuda/kernels/mlp.h"

#include <inttypes.h>

#include "devices/cuda/gpu.h"
#include "devices/cuda/kernels/shapes.h"
#include "devices/cuda/networks.h"

enum { LEAST_WARPS = 2 }; /* in a block that learns: fewer would be slower than f32 */

/* How a pass uses a multiprocessor. */
typedef struct footprint {
    kw_gpu_kernel kernel;
    int32_t warps; /* the most in a block */
    bool resident;
    int32_t weight_bytes, warp_bytes;
    /* After the stash: each warp of a team reads a square of gradient, however few there are. */
    int32_t margin;
} footprint;

struct kw_mlp {
    kw_fused_net net;
    footprint inferring, learning;
    kw_mlp_handover *handover; /* on the device, and followed by the stages */
    int64_t bytes;
    double *losses; /* on the device, and followed by the sums */
    int64_t lesson_bytes;
};

static int32_t squares(int64_t width) {
    int32_t count = 1;
    while ((int64_t)count * KW_SQUARE < width)
        count *= 2;
    return count;
}

/* A block has a multiple of this many warps. */
static int32_t team_of(const kw_gpu *gpu) {
    return gpu->capability == 90 ? KW_WARPGROUP : 1;
}

static kw_fused_net lay_out(const kw_mlp_shape *shape) {
    kw_fused_net net = {.count = shape->count, .parameter_count = shape->parameter_count};
    int32_t stash = 0;
    for (int32_t l = 0; l < net.count; l++) {
        const kw_mlp_layer *own = &shape->layers[l];
        const int32_t depth = squares(own->inputs), breadth = squares(own->outputs);
        net.layers[l] = (kw_fused_layer){*own, depth, breadth, stash, net.slot_count};
        stash += depth;
        net.slot_count += breadth * (depth * KW_SQUARE_VALUES + KW_SQUARE);
        const int64_t bias_bytes =
            kw_round_up(KW_SIZE_OF(float) * breadth * KW_SQUARE, KW_QUARTER_BYTES);
        net.stage_starts[l + 1] =
            net.stage_starts[l] + kw_weight_bytes(&net.layers[l]) + (int32_t)bias_bytes;
    }
    return net;
}

/* As many warps as there is room for; and all the weights too, if that costs none. */
static footprint fit(const kw_gpu *gpu, const kw_fused_net *net, bool learns, bool wide) {
    static const kw_gpu_kernel kernels[2][2] = {
        {KW_KERNEL_mlp_infer_narrow, KW_KERNEL_mlp_infer_wide},
        {KW_KERNEL_mlp_learn_narrow, KW_KERNEL_mlp_learn_wide}};
    int64_t largest = 0;
    for (int32_t stage = 0; stage < net->count; stage++)
        largest = kw_max(largest, net->stage_starts[stage + 1] - net->stage_starts[stage]);
    const int32_t in_turns = 2 * (int32_t)largest, all = net->stage_starts[net->count];

    footprint use = {kernels[learns][wide], .warps = KW_MLP_WARPS(learns, wide)};
    if (learns) {
        use.warp_bytes = kw_band_bytes(net);
        use.margin = (int32_t)kw_max(0, team_of(gpu) - net->layers[net->count - 1].breadth) *
                     KW_SQUARE_BYTES;
        while (use.warps > 0 &&
               kw_min(in_turns, all) + use.warps * use.warp_bytes > gpu->shared_bytes - use.margin)
            use.warps -= team_of(gpu);
    }
    use.resident = all + use.warps * use.warp_bytes <= gpu->shared_bytes - use.margin;
    use.weight_bytes = use.resident ? all : in_turns;
    return use;
}

static kw_status open_mlp(kw_gpu *gpu, bool wide, kw_mlp *mlp, kw_error *error) {
    mlp->inferring = fit(gpu, &mlp->net, false, wide);
    mlp->learning = fit(gpu, &mlp->net, true, wide);
    if (mlp->learning.warps < LEAST_WARPS)
        return kw_fail(error, KW_UNSUPPORTED,
                       "%d layers of these widths do not fit in %d KiB of shared memory",
                       mlp->net.count, gpu->shared_bytes / 1024);

    const int64_t head = kw_round_up(sizeof *mlp->handover, KW_SQUARE_BYTES);
    mlp->bytes = head + mlp->net.stage_starts[mlp->net.count];
    if (kw_gpu_allocate(gpu, mlp->bytes, (void **)&mlp->handover, error)) return error->status;
    mlp->net.stages = (char *)mlp->handover + head;
    return kw_gpu_zero(gpu, mlp->handover, head, error);
}

static void destroy(kw_device *device, kw_mlp *mlp) {
    if (mlp->handover) device->table->release(device, mlp->handover, mlp->bytes);
    if (mlp->losses) device->table->release(device, mlp->losses, mlp->lesson_bytes);
    kw_free(mlp);
}

static kw_status create(kw_device *device, const kw_mlp_shape *shape, kw_mlp **mlp,
                        kw_error *error) {
    if (!shape->half) return kw_fail(error, KW_UNSUPPORTED, "a GPU fuses layers only in f16");
    int64_t widest = shape->layers[0].inputs;
    for (int32_t l = 0; l < shape->count; l++)
        widest = kw_max(widest, shape->layers[l].outputs);
    if (widest > KW_MLP_WIDE)
        return kw_fail(error, KW_UNSUPPORTED, "a GPU fuses widths up to %d, and one is %" PRId64,
                       KW_MLP_WIDE, widest);

    kw_mlp *made = kw_allocate_zeroed(device->host.memory, sizeof *made, error);
    if (!made) return error->status;
    made->net = lay_out(shape);
    kw_gpu *gpu = kw_gpu_of(device);
    const kw_status status =
        KW_ON_GPU(gpu, error, open_mlp(gpu, widest > KW_MLP_NARROW, made, error));
    if (status) {
        destroy(device, made);
        return status;
    }
    *mlp = made;
    return KW_OK;
}

/* A small batch takes smaller tiles, to reach more multiprocessors; but a warp for each of their
 * four tensor cores. */
static kw_grid grid_for(const kw_gpu *gpu, const footprint *use, int64_t rows) {
    const int64_t needed = kw_ceil_div(rows, KW_SQUARE);
    const int64_t share = kw_round_up(kw_ceil_div(needed, gpu->multiprocessors), KW_WARPGROUP);
    const int32_t warps = (int32_t)kw_min(use->warps, share);
    const int64_t blocks = kw_min(kw_ceil_div(needed, warps), gpu->multiprocessors);
    return (kw_grid){
        {blocks, 1}, warps * KW_WARP, use->weight_bytes + warps * use->warp_bytes + use->margin};
}

/* `pass` may be the head of a lesson. */
static kw_status run_pass(kw_gpu *gpu, const footprint *use, kw_grid grid, kw_mlp_pass *pass,
                          kw_error *error) {
    pass->resident = use->resident;
    pass->weight_bytes = use->weight_bytes;
    kw_status status = KW_OK;
    if (pass->batch.repack)
        status =
            kw_gpu_launch(gpu, KW_KERNEL_mlp_pack, kw_grid_flat(pass->net.slot_count), pass, error);
    return status ? status : kw_gpu_launch(gpu, use->kernel, grid, pass, error);
}

static kw_status infer(kw_device *device, kw_mlp *mlp, const kw_mlp_inference *job,
                       kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    kw_mlp_pass pass = {.net = mlp->net, .batch = job->batch, .out = job->out};
    const kw_grid grid = grid_for(gpu, &mlp->inferring, job->batch.rows);
    return KW_ON_GPU(gpu, error, run_pass(gpu, &mlp->inferring, grid, &pass, error));
}

/* Finds room for the blocks' losses and sums: enough for any smaller batch too. */
static kw_status furnish(kw_gpu *gpu, kw_mlp *mlp, kw_mlp_lesson *lesson, kw_error *error) {
    const int64_t needed = kw_ceil_div(lesson->pass.batch.rows, KW_SQUARE);
    const int64_t blocks = kw_min(needed, gpu->multiprocessors);
    const int64_t head = kw_round_up(blocks * mlp->learning.warps, KW_WARP);
    const int64_t bytes =
        head * (int64_t)sizeof(double) + blocks * mlp->net.slot_count * (int64_t)sizeof(float);
    if (bytes > mlp->lesson_bytes) {
        kw_gpu_release(gpu, mlp->losses, mlp->lesson_bytes);
        mlp->losses = NULL;
        mlp->lesson_bytes = 0;
        if (kw_gpu_allocate(gpu, bytes, (void **)&mlp->losses, error)) return error->status;
        mlp->lesson_bytes = bytes;
    }
    lesson->losses = mlp->losses;
    lesson->sums = (float *)(mlp->losses + head);
    return KW_OK;
}

static kw_status run_lesson(kw_gpu *gpu, kw_mlp *mlp, const kw_mlp_step *job, kw_error *error) {
    const kw_grid grid = grid_for(gpu, &mlp->learning, job->batch.rows);
    const kw_grid slots = kw_grid_flat(mlp->net.slot_count);
    const kw_grid totals = {
        {1 + kw_ceil_div(mlp->net.slot_count, KW_TOTAL_SLOTS), 1}, KW_FLAT_THREADS, 0};
    kw_mlp_lesson lesson = {.pass = {.net = mlp->net, .batch = job->batch},
                            .loss = job->loss,
                            .targets = job->targets,
                            .first = job->first,
                            .second = job->second,
                            .descent = job->descent,
                            .blocks = (int32_t)grid.blocks[0],
                            .warps = grid.threads / KW_WARP,
                            .handover = mlp->handover};
    kw_status status = furnish(gpu, mlp, &lesson, error);
    if (!status) status = run_pass(gpu, &mlp->learning, grid, &lesson.pass, error);
    if (!status) status = kw_gpu_launch(gpu, KW_KERNEL_mlp_total, totals, &lesson, error);
    if (!status) status = kw_gpu_launch(gpu, KW_KERNEL_mlp_descend, slots, &lesson, error);
    return status;
}

static kw_status step(kw_device *device, kw_mlp *mlp, const kw_mlp_step *job, kw_error *error) {
    kw_gpu *gpu = kw_gpu_of(device);
    return KW_ON_GPU(gpu, error, run_lesson(gpu, mlp, job, error));
}

const kw_mlp_table kw_cuda_mlp = {
    .create = create, .destroy = destroy, .infer = infer, .step = step};
