/* A whole MLP's forward pass, loss and backward pass, in f16.
 *
 * Going forward, each warp stashes every layer's inputs in shared memory. Going back, it replaces a
 * layer's outputs there with the gradient by its sums, and some teams multiply the two, over the
 * whole tile, into the weights' gradient. Each block adds those to sums of its own, which stay in
 * L2. Only one thread ever adds to each, so a step is repeatable. */
#include "devices/cuda/kernels/mlp_layers.cuh"

KW_DEVICE int bands() {
    return blockDim.x / KW_WARP;
}

/* Each band has every layer's inputs, in a row. Going back, a layer's are followed by half a square
 * of ones, as the inputs of its biases, and then by the gradient by its sums. Addresses are those
 * of the tile's first band. */
struct Stash {
    unsigned address, band_bytes;

    __device__ explicit Stash(const kw_mlp_pass &pass)
        : address(pipeline::stages() + pass.weight_bytes), band_bytes(kw_band_bytes(&pass.net)) {}

    __device__ __forceinline__ unsigned inputs(const kw_fused_layer &layer, int square = 0) const {
        return address + (layer.stash + square) * KW_SQUARE_BYTES;
    }
    __device__ __forceinline__ unsigned gradient(const kw_fused_layer &layer,
                                                 int square = 0) const {
        return inputs(layer, layer.depth + square) + KW_SQUARE_BYTES / 2;
    }
    /* The same place in the warp's own band. */
    __device__ __forceinline__ unsigned own(unsigned at) const {
        return at + warp() * band_bytes;
    }
    /* The squares from there on, with the batch as their depth. */
    __device__ __forceinline__ SharedOperand<true> from(unsigned at) const {
        return {at, KW_QUARTER_BYTES, 2 * KW_QUARTER_BYTES, band_bytes};
    }

    template <int MOST>
    __device__ __forceinline__ void put(const Halves (&signal)[MOST], unsigned at,
                                        int count) const {
#pragma unroll
        for (int square = 0; square < MOST; square++)
            if (square < count) signal[square].store(own(at) + square * KW_SQUARE_BYTES);
    }
    __device__ __forceinline__ void put_ones(const kw_fused_layer &layer) const {
        pipeline::shared<uint2>(own(inputs(layer, layer.depth)) + lane() * sizeof(uint2)) = {ONES,
                                                                                             ONES};
    }
};

/* ---- Losses --------------------------------------------------------------------------------- */

/* Combines the values of the four lanes that share a row. */
template <class Combine>
KW_DEVICE float across_row(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, 1));
    return combine(value, __shfl_xor_sync(ALL_LANES, value, 2));
}

/* The part of a band's last squares that is in the batch. */
struct Extent {
    int64_t rows; /* from the band's first */
    int width;

    __device__ __forceinline__ bool has_column(int square, int c) const {
        return first_feature(square) + c < width;
    }
    __device__ __forceinline__ bool has(int square, int r, int c) const {
        return tensor_row(r) < rows && has_column(square, c);
    }
};

/* Both set `gradient` to the loss's, times `scale`, and return the lane's share of the loss. */
template <int COUNT>
KW_DEVICE float cross_entropy(const kw_mlp_lesson &lesson, int64_t row, Extent extent, float scale,
                              Floats (&y)[COUNT], Floats (&gradient)[COUNT]) {
    float labels[2], peak[2] = {-INFINITY, -INFINITY}, total[2] = {0, 0}, loss = 0;
    each_value(y, [&](float value, int square, int r, int c) {
        if (extent.has_column(square, c)) peak[r] = fmaxf(peak[r], value);
    });
#pragma unroll
    for (float &own : peak)
        own = across_row(own, [](float a, float b) { return fmaxf(a, b); });
    each_value(gradient, [&](float &g, int square, int r, int c) {
        g = extent.has_column(square, c) ? __expf(y[square].rows[r][c] - peak[r]) : 0;
        total[r] += g;
    });
#pragma unroll
    for (int r = 0; r < 2; r++) {
        total[r] = across_row(total[r], [](float a, float b) { return a + b; });
        const float label = labels[r] =
            lesson.targets[row + min(int64_t(tensor_row(r)), extent.rows - 1)];
        if (!(label >= 0 && label < extent.width && label == floorf(label)))
            lesson.handover->bad_label = true;
    }
    const float logs[] = {__logf(total[0]), __logf(total[1])};
    each_value(gradient, [&](float &g, int square, int r, int c) {
        const bool counts = extent.has(square, r, c),
                   right = first_feature(square) + c == labels[r];
        if (counts && right) loss += logs[r] - (y[square].rows[r][c] - peak[r]);
        g = counts ? scale * (__fdividef(g, total[r]) - right) : 0;
    });
    return loss;
}

template <int COUNT>
KW_DEVICE float squared_error(const kw_mlp_lesson &lesson, int64_t row, Extent extent, float scale,
                              Floats (&y)[COUNT], Floats (&gradient)[COUNT]) {
    float loss = 0;
    Samples(lesson.targets, lesson.pass.batch.rows, extent.width).load(row, gradient);
    each_value(gradient, [&](float &g, int square, int r, int c) {
        const float miss = extent.has(square, r, c) ? y[square].rows[r][c] - g : 0;
        loss = fmaf(miss, miss, loss);
        g = 2 * scale * miss;
    });
    return loss;
}

template <int COUNT>
KW_DEVICE void round_into(Halves *to, const Floats (&from)[COUNT]) {
#pragma unroll
    for (int square = 0; square < COUNT; square++)
        to[square] = Halves::rounded(from[square]);
}

/* Turns a band's outputs into the scaled gradient by the last sums, and returns the lane's share of
 * the loss. */
template <int COUNT>
KW_DEVICE float judge(const kw_mlp_lesson &lesson, int64_t row, Floats (&y)[COUNT], float scale,
                      Halves *rounded) {
    const kw_mlp_layer &last = lesson.pass.net.layers[lesson.pass.net.count - 1].shape;
    const Extent extent = {lesson.pass.batch.rows - row, int(last.outputs)};
    Floats gradient[COUNT];
    const float loss = lesson.loss == KW_CROSS_ENTROPY
                           ? cross_entropy(lesson, row, extent, scale, y, gradient)
                           : squared_error(lesson, row, extent, scale, y, gradient);
    Activation(last).carry_back(gradient,
                                [&](int square, int r, int c) { return y[square].rows[r][c]; });
    round_into(rounded, gradient);
    return loss;
}

/* ---- The weights' gradient ------------------------------------------------------------------ */

/* A reduction does not wait for L2, as a load would. */
KW_DEVICE void add_quad(float4 *to, const float (&quad)[4]) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(quad[0]),
                 "f"(quad[1]), "f"(quad[2]), "f"(quad[3])
                 : "memory");
#else
#pragma unroll
    for (int c = 0; c < 4; c++)
        atomicAdd(&to->x + c, quad[c]);
#endif
}

/* The tile's part of the gradient by a layer's weights and biases: for a square of the outputs in
 * each warp of a team, from `top` on. */
template <int DEPTH>
struct Patch {
    const kw_fused_layer &layer;
    int own; /* the warp's square, which may lie past the last */
    Floats weights[DEPTH] = {};
    float biases[2][2] = {};

    /* Starts to compute it. */
    __device__ __forceinline__ Patch(const kw_fused_layer &layer, const Stash &stash, int top)
        : layer(layer), own(top + warp() % TEAM) {
        start_shared(weights, biases, stash.from(stash.gradient(layer, top)), bands(),
                     stash.from(stash.inputs(layer)));
    }
    __device__ __forceinline__ void await() {
        await_shared(weights, biases);
    }

    /* Adds it to the block's `sums` for the layer, or starts them with it. */
    __device__ __forceinline__ void add(bool starts, float *sums) const {
        if (own >= layer.breadth) return;
        float4 *quads = reinterpret_cast<float4 *>(sums + own * DEPTH * KW_SQUARE_VALUES) + lane();
        if (starts) {
#pragma unroll
            for (int at = 0; at < 2 * DEPTH; at++) {
                const float *quad = weights[at / 2].rows[at % 2];
                __stcg(quads + at * KW_WARP, {quad[0], quad[1], quad[2], quad[3]});
            }
        } else {
#pragma unroll
            for (int at = 0; at < 2 * DEPTH; at++)
                add_quad(quads + at * KW_WARP, weights[at / 2].rows[at % 2]);
        }

        const int r = lane() % 4; /* four lanes have the same two sums */
        if (r > 1) return;
        float *to =
            sums + layer.breadth * DEPTH * KW_SQUARE_VALUES + own * KW_SQUARE + tensor_row(r);
        const float bias = r ? biases[1][0] : biases[0][0];
        starts ? __stcg(to, bias) : void(atomicAdd(to, bias));
    }
};

/* Adds the tile's part of a layer's gradient to the block's `sums`. The team has the patch from
 * `top` on, if the layer is that broad, and every bands()-th after it. Each warp calls meanwhile()
 * once, and returns when no other reads its stash any longer. */
template <int DEPTH, class Work>
KW_DEVICE void add_gradient(const kw_fused_layer &layer, const Stash &stash, int top, bool starts,
                            float *sums, Work meanwhile) {
    constexpr bool OVERLAPS = TEAM > 1; /* mma.sync leaves no time for other work */
    if (!OVERLAPS) meanwhile();
    publish();
    __syncthreads();
    if (top >= layer.breadth) {
        if (OVERLAPS) meanwhile();
        __barrier_sync(0); /* unlike __syncthreads, warps may come to it in different places */
        return;
    }
#pragma unroll 1
    for (int further = top + bands(); further < layer.breadth; further += bands()) {
        Patch<DEPTH> patch(layer, stash, further);
        patch.await();
        patch.add(starts, sums);
    }
    Patch<DEPTH> patch(layer, stash, top);
    if (OVERLAPS) meanwhile();
    patch.await();
    /* Narrow layers leave teams idle, which should not wait for the adding. */
    constexpr bool NARROW = DEPTH * KW_SQUARE <= KW_MLP_NARROW;
    if (!NARROW) patch.add(starts, sums);
    __barrier_sync(0);
    if (NARROW) patch.add(starts, sums);
}

/* ---- The pass ------------------------------------------------------------------------------- */

/* Turns the gradient by a layer's inputs into that by the sums of the layer before. */
template <int DEPTH>
KW_DEVICE void carry_back(const Activation &before, unsigned inputs, Floats (&sums)[DEPTH],
                          Halves *gradient) {
    Halves y[DEPTH];
#pragma unroll
    for (int square = 0; square < DEPTH; square++)
        y[square] = Halves::load<false>(inputs + square * KW_SQUARE_BYTES);
    if (before.is_relu()) {
#pragma unroll
        for (int square = 0; square < DEPTH; square++)
            gradient[square] = Halves::rounded(sums[square]).gated(y[square]);
    } else {
        before.carry_back(sums, [&](int square, int r, int c) { return y[square].at(r, c); });
        round_into(gradient, sums);
    }
}

template <int SQUARES>
KW_DEVICE void go_back(const kw_mlp_lesson &lesson, Halves (&gradient)[SQUARES], Stages &stages,
                       const Stash &stash, bool starts) {
    const kw_fused_net &net = lesson.pass.net;
    float *sums = lesson.sums + int64_t(blockIdx.x) * net.slot_count;
    int top = __shfl_sync(ALL_LANES, warp() / TEAM * TEAM, 0); /* known to be uniform */
#pragma unroll 1
    for (int l = net.count - 1; l >= 0; l--) {
        const kw_fused_layer &layer = net.layers[l];
        top = (top == 0 ? bands() : top) - TEAM; /* teams take turns at the first patch */
        stash.put_ones(layer);
        stash.put(gradient, stash.gradient(layer), layer.breadth);
        const unsigned stage = l > 0 ? stages.take() : 0;
        with_count<SQUARES>(layer.depth, [&](auto depth) {
            constexpr int DEPTH = decltype(depth)::VALUE;
            Floats by_inputs[DEPTH];
            if (l > 0)
                multiply<true>(by_inputs, gradient, layer.breadth,
                               transposed(weights_of(layer, stage)));
            else
                clear(by_inputs); /* or they would take registers all through the pass */
            add_gradient<DEPTH>(layer, stash, top, starts, sums + layer.slots, [&] {
                if (l > 0)
                    carry_back(Activation(net.layers[l - 1].shape), stash.own(stash.inputs(layer)),
                               by_inputs, gradient);
            });
        });
    }
}

template <int WIDTH>
KW_DEVICE void learn(const kw_mlp_lesson &lesson) {
    constexpr int SQUARES = WIDTH / KW_SQUARE;
    const kw_mlp_pass &pass = lesson.pass;
    const Samples targets(lesson.targets, pass.batch.rows,
                          lesson.loss == KW_CROSS_ENTROPY
                              ? 1
                              : int(pass.net.layers[pass.net.count - 1].shape.outputs));
    const float scale = ldexpf(1, int(pass.batch.ledger->loss_scale));
    const Stash stash(pass);
    OverflowWatch watch;
    watch.see_parameters(pass);
    Stages stages(pass, true);

    double loss = 0;
    bool starts = true;
    for (Tile tile; tile.first < pass.batch.rows; tile.advance()) {
        const int64_t row = tile.band();
        targets.prefetch(row, KW_SQUARE);
        Halves gradient[SQUARES] = {};
        go_forward<SQUARES>(
            pass, row, stages, watch,
            [&](const kw_fused_layer &layer, const auto &inputs) {
                stash.put(inputs, stash.inputs(layer), layer.depth);
            },
            [&](auto &y) { loss += judge(lesson, row, y, scale, gradient); });
        go_back(lesson, gradient, stages, stash, starts);
        starts = false;
    }

    loss = warp_sum(loss);
    if (lane() == 0) lesson.losses[grid_thread() / KW_WARP] = loss;
    if (watch.saw_overflow()) lesson.handover->overflow = true;
}

KW_KERNEL __launch_bounds__(KW_MLP_WARPS(true, false) * KW_WARP, 1)
    kw_mlp_learn_narrow(const __grid_constant__ kw_mlp_lesson lesson) {
    learn<KW_MLP_NARROW>(lesson);
}

KW_KERNEL __launch_bounds__(KW_MLP_WARPS(true, true) * KW_WARP, 1)
    kw_mlp_learn_wide(const __grid_constant__ kw_mlp_lesson lesson) {
    learn<KW_MLP_WIDE>(lesson);
}
