/* A whole MLP's forward pass, loss and backward pass, in f16.
 *
 * Going forward, each warp stashes every layer's inputs in shared memory. Going back, it replaces a
 * layer's outputs there with the gradient by its sums, and the block multiplies the two into the
 * weights' gradient. Each block adds those to sums of its own, which stay in L2. Only one
 * thread ever adds to each, so a step is repeatable. */
#include "devices/cuda/kernels/mlp_layers.cuh"

struct Stash {
    unsigned address, band_bytes;

    __device__ explicit Stash(const kw_mlp_pass &pass)
        : address(pipeline::stages() + pass.weight_bytes) {
        const kw_fused_layer &last = pass.net.layers[pass.net.count - 1];
        band_bytes = (last.stash + last.depth + last.breadth) * KW_SQUARE_BYTES;
    }
    /* `band` counts from the tile's first. */
    __device__ __forceinline__ unsigned at(int square, int band) const {
        return address + band * band_bytes + square * KW_SQUARE_BYTES;
    }
    template <int MOST>
    __device__ __forceinline__ void put(const Halves (&signal)[MOST], int first, int count) const {
#pragma unroll
        for (int square = 0; square < MOST; square++)
            if (square < count) signal[square].store(at(first + square, warp()));
    }
    /* Squares from `first` on, with the batch as their depth. */
    __device__ __forceinline__ RightOperand<true> from(int first, int band) const {
        return {at(first, band), KW_QUARTER_BYTES, 2 * KW_QUARTER_BYTES, band_bytes};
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
KW_DEVICE void add_quad(float4 *to, const float (&quad)[4], bool starts) {
    if (starts) {
        __stcg(to, {quad[0], quad[1], quad[2], quad[3]});
        return;
    }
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

/* Adds the tile's part of one patch to the block's `sums` for a layer, or starts them with it. The
 * warp has square `own` of the outputs, which may lie past the last, and WIDE squares of inputs. */
template <int WIDE>
KW_DEVICE void add_patch(const kw_fused_layer &layer, const Stash &stash, int own, int left,
                         bool starts, float *sums) {
    constexpr unsigned ONES[2] = {0x3C003C00, 0x3C003C00};
    const int gradients_at = layer.stash + layer.depth + min(own, layer.breadth - 1);
    Floats parts[WIDE] = {};
    float biases[2][2] = {};
#pragma unroll 1
    for (int band = 0; band < blockDim.x / KW_WARP; band += TEAM) {
        Halves gradients[TEAM];
#pragma unroll
        for (int i = 0; i < TEAM; i++)
            gradients[i] = Halves::load_transposed(stash.at(gradients_at, band + i));
        if (left == 0)
#pragma unroll
            for (const Halves &gradient : gradients)
                tensor::mma(biases[0], biases[1], gradient.words, ONES);
        multiply<TEAM>(parts, gradients, stash.from(layer.stash + left, band));
    }
    if (own >= layer.breadth) return;

    float4 *quads =
        reinterpret_cast<float4 *>(sums + (own * layer.depth + left) * KW_SQUARE_VALUES);
#pragma unroll
    for (int at = 0; at < 2 * WIDE; at++)
        add_quad(quads + at * KW_WARP + lane(), parts[at / 2].rows[at % 2], starts);
    if (left > 0 || lane() % 4 > 0) return;
#pragma unroll
    for (int r = 0; r < 2; r++) {
        float *to =
            sums + layer.breadth * layer.depth * KW_SQUARE_VALUES + own * KW_SQUARE + tensor_row(r);
        starts ? __stcg(to, biases[r][0]) : void(atomicAdd(to, biases[r][0]));
    }
}

/* Patches are as wide as still leaves one for each team. */
template <int SQUARES>
KW_DEVICE void add_gradient(const kw_fused_layer &layer, const Stash &stash, bool starts,
                            float *sums) {
    const int teams = blockDim.x / KW_WARP / TEAM, down = (layer.breadth + TEAM - 1) / TEAM;
    const int team = __shfl_sync(ALL_LANES, warp() / TEAM, 0); /* known to be uniform */
    int wide = layer.depth, patches = down;
    while (wide > 1 && patches < teams)
        wide /= 2, patches *= 2;
    with_count<SQUARES>(wide, [&](auto count) {
        constexpr int WIDE = decltype(count)::VALUE;
        const int across = layer.depth / WIDE; /* a power of two */
#pragma unroll 1
        for (int patch = team; patch < patches; patch += teams)
            add_patch<WIDE>(layer, stash, (patch >> __popc(across - 1)) * TEAM + warp() % TEAM,
                            (patch & across - 1) * WIDE, starts, sums);
    });
}

/* ---- The pass ------------------------------------------------------------------------------- */

/* Turns the gradient by a layer's sums into that by the sums of the layer before. */
template <int SQUARES>
KW_DEVICE void cross_back(const kw_fused_layer &layer, const Activation &before, unsigned stage,
                          const Stash &stash, Halves (&gradient)[SQUARES]) {
    with_count<SQUARES>(layer.depth, [&](auto depth) {
        constexpr int COUNT = decltype(depth)::VALUE;
        Floats sums[COUNT] = {};
        multiply(sums, gradient, layer.breadth, transposed(weights_of(layer, stage)));
        Halves y[COUNT];
#pragma unroll
        for (int square = 0; square < COUNT; square++)
            y[square] = Halves::load<false>(stash.at(layer.stash + square, warp()));
        before.carry_back(sums, [&](int square, int r, int c) { return y[square].at(r, c); });
        round_into(gradient, sums);
    });
}

template <int SQUARES>
KW_DEVICE void go_back(const kw_mlp_lesson &lesson, Halves (&gradient)[SQUARES], Stages &stages,
                       const Stash &stash, bool starts) {
    const kw_fused_net &net = lesson.pass.net;
    float *sums = lesson.sums + int64_t(blockIdx.x) * net.slot_count;
#pragma unroll 1
    for (int l = net.count - 1; l >= 0; l--) {
        const kw_fused_layer &layer = net.layers[l];
        stash.put(gradient, layer.stash + layer.depth, layer.breadth);
        publish();
        __syncthreads();
        add_gradient<SQUARES>(layer, stash, starts, sums + layer.slots);
        if (l > 0)
            cross_back(layer, Activation(net.layers[l - 1].shape), stages.take(), stash, gradient);
        __syncthreads(); /* every warp is done with this layer's inputs */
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
                stash.put(inputs, layer.stash, layer.depth);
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
