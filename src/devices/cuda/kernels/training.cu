/* The optimisers, alone and as the end of a fused step; and the gathering of a shuffled batch. */
#include "devices/cuda/kernels/squares.cuh"

/* Takes parameter `at` one step, as kw_rates defines it. */
KW_DEVICE void descend(const kw_rates &rates, float gradient, int64_t at, float *parameters,
                       float *first, float *second) {
    const float w = parameters[at];
    const float g = fmaf(float(rates.gain), gradient, float(rates.decay) * w);
    float move = first[at] = fmaf(float(rates.keep1), first[at], float(rates.take1) * g);
    if (rates.adaptive) {
        const float v = second[at] =
            fmaf(float(rates.keep2), second[at], float(rates.take2) * g * g);
        move /= fmaf(sqrtf(v), float(rates.unbias), float(rates.epsilon));
    }
    parameters[at] = fmaf(-float(rates.rate), move, float(rates.shrink) * w);
}

KW_KERNEL kw_update(const kw_update_job job) {
    for (int64_t at = grid_thread(); at < job.count; at += grid_threads())
        descend(job.rates, job.gradient[at], at, job.parameters, job.first, job.second);
}

template <class Unit>
KW_DEVICE void copy_row(char *to, const char *from, int64_t bytes) {
    for (int64_t at = lane(); at < bytes / int64_t(sizeof(Unit)); at += KW_WARP)
        reinterpret_cast<Unit *>(to)[at] = reinterpret_cast<const Unit *>(from)[at];
}

/* A warp for each row. */
KW_KERNEL kw_gather_samples(const kw_gather_job job) {
    const bool in_words = (uintptr_t(job.from) | uintptr_t(job.to) | job.row_bytes) % 4 == 0;
    for (int64_t row = grid_thread() / KW_WARP; row < job.rows; row += grid_threads() / KW_WARP) {
        char *to = job.to + row * job.row_bytes;
        const char *from =
            job.from + kw_permuted(job.key, job.total, job.first + row) * job.row_bytes;
        in_words ? copy_row<unsigned>(to, from, job.row_bytes)
                 : copy_row<char>(to, from, job.row_bytes);
    }
}

/* ---- The end of a fused step ---------------------------------------------------------------- */

/* One of the gradient's sums. A layer has its squares, output by output, and then its biases; in
 * both, outputs come in the order of their places. */
struct Slot {
    int layer = 0, output, input; /* the input is -1 for a bias */

    __device__ Slot(const kw_fused_net &net, int at) {
        while (layer + 1 < net.count && net.layers[layer + 1].slots <= at)
            layer++;
        const kw_fused_layer &own = net.layers[layer];
        at -= own.slots;
        const int square = at / KW_SQUARE_VALUES,
                  bias = at - own.breadth * own.depth * KW_SQUARE_VALUES;
        const int place =
            bias >= 0 ? bias : square / own.depth * KW_SQUARE + at / KW_SQUARE % KW_SQUARE;
        output = feature_at(place);
        input = bias >= 0 ? -1 : square % own.depth * KW_SQUARE + at % KW_SQUARE;
    }

    /* Its position among the parameters, or -1 for padding. */
    __device__ int64_t parameter(const kw_fused_net &net) const {
        const kw_mlp_layer &shape = net.layers[layer].shape;
        if (output >= shape.outputs || input >= shape.inputs) return -1;
        return input < 0 ? shape.biases + output : shape.weights + output * shape.inputs + input;
    }

    __device__ void pack(const kw_fused_net &net, float value) const {
        const kw_fused_layer &own = net.layers[layer];
        char *stage = net.stages + net.stage_starts[layer];
        if (input < 0) {
            reinterpret_cast<float *>(stage + kw_weight_bytes(&own))[output] = value;
            return;
        }
        const int from = place_of(input),
                  line = from / 8 * own.breadth * KW_SQUARE + place_of(output);
        reinterpret_cast<__half *>(stage + line * KW_CHUNK_BYTES)[from % 8] =
            __float2half_rn(value);
    }
};

/* A thread for each slot. */
KW_KERNEL kw_mlp_pack(const __grid_constant__ kw_mlp_pass pass) {
    if (grid_thread() >= pass.net.slot_count) return;
    const Slot slot(pass.net, int(grid_thread()));
    const int64_t at = slot.parameter(pass.net);
    slot.pack(pass.net, at < 0 ? 0 : pass.batch.parameters[at]);
}

/* The terms of the mean loss. */
KW_DEVICE double terms_of(const kw_mlp_lesson &lesson) {
    const kw_fused_net &net = lesson.pass.net;
    const int64_t width =
        lesson.loss == KW_CROSS_ENTROPY ? 1 : net.layers[net.count - 1].shape.outputs;
    return double(lesson.pass.batch.rows * width);
}

/* What makes the sums a mean gradient. */
KW_DEVICE double gain_of(const kw_mlp_lesson &lesson) {
    return ldexp(1 / terms_of(lesson), -int(lesson.pass.batch.ledger->loss_scale));
}

/* Totals the slots from `first` on. Each warp takes every so many of mlp_learn_*'s blocks, and on
 * an H100 has all its loads in flight at once. */
KW_DEVICE void total_gradient(const kw_mlp_lesson &lesson, int first) {
    constexpr int WARPS = KW_FLAT_THREADS / KW_WARP, AT_ONCE = 17;
    __shared__ float4 parts[WARPS][KW_WARP];
    const int slot_count = lesson.pass.net.slot_count, quad = first + 4 * lane();
    const int blocks = quad < slot_count ? lesson.blocks : 0;
    float4 part = {0, 0, 0, 0};
#pragma unroll 1
    for (int block = warp(); block < blocks;) {
        float4 quads[AT_ONCE];
#pragma unroll
        for (float4 &own : quads) {
            const float *from = lesson.sums + block * slot_count + quad;
            own = block < blocks ? __ldcg(reinterpret_cast<const float4 *>(from))
                                 : float4{0, 0, 0, 0};
            block += WARPS;
        }
#pragma unroll
        for (const float4 &own : quads)
            part = {part.x + own.x, part.y + own.y, part.z + own.z, part.w + own.w};
    }
    parts[warp()][lane()] = part;
    __syncthreads();

    if (threadIdx.x >= min(KW_TOTAL_SLOTS, slot_count - first)) return;
    float total = 0;
    for (const auto &own : parts)
        total += reinterpret_cast<const float *>(own)[threadIdx.x];
    lesson.sums[first + threadIdx.x] = total;
    if (!(fabsf(total) * gain_of(lesson) < KW_GRADIENT_LIMIT)) lesson.handover->bad_gradient = true;
}

/* One warp finds the mean loss, and another the rates in case the step is taken. */
KW_DEVICE void prepare_account(const kw_mlp_lesson &lesson) {
    kw_mlp_handover &handover = *lesson.handover;
    if (threadIdx.x == KW_WARP)
        handover.rates =
            kw_rates_at(&lesson.descent, lesson.pass.batch.ledger->steps + 1, gain_of(lesson));
    if (warp() > 0) return;
    double loss = 0;
#pragma unroll 33
    for (int at = lane(); at < lesson.blocks * lesson.warps; at += KW_WARP)
        loss += lesson.losses[at];
    loss = warp_sum(loss);
    if (lane() == 0) handover.loss = loss / terms_of(lesson);
}

/* Enters the batch in the ledger, and leaves its verdict for mlp_descend. */
KW_DEVICE void close_account(const kw_mlp_lesson &lesson) {
    kw_mlp_handover &handover = *lesson.handover;
    const auto take = [](uint32_t &flag) { return atomicExch(&flag, 0) != 0; };
    const kw_findings found = {lesson.pass.batch.rows, __ldcg(&handover.loss),
                               take(handover.bad_label), take(handover.overflow),
                               take(handover.bad_gradient)};
    handover.descends = kw_ledger_enter(lesson.pass.batch.ledger, &found, true);
}

/* The last block to do its part closes the account. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_mlp_total(const __grid_constant__ kw_mlp_lesson lesson) {
    if (blockIdx.x == 0)
        prepare_account(lesson);
    else
        total_gradient(lesson, (blockIdx.x - 1) * KW_TOTAL_SLOTS);

    __syncthreads();
    if (threadIdx.x > 0) return;
    __threadfence();
    if (atomicInc(&lesson.handover->blocks_done, gridDim.x - 1) < gridDim.x - 1) return;
    __threadfence();
    close_account(lesson);
}

KW_KERNEL kw_mlp_descend(const __grid_constant__ kw_mlp_lesson lesson) {
    const kw_fused_net &net = lesson.pass.net;
    if (grid_thread() >= net.slot_count || !lesson.handover->descends) return;
    const Slot slot(net, int(grid_thread()));
    const int64_t at = slot.parameter(net);
    if (at < 0) return;
    float *parameters = lesson.pass.batch.parameters;
    descend(lesson.handover->rates, lesson.sums[grid_thread()], at, parameters, lesson.first,
            lesson.second);
    slot.pack(net, parameters[at]);
}
