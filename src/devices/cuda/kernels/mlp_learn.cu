/* A whole MLP's forward pass, loss and backward pass, in f16.
 *
 * Going forward, each warp stashes every layer's inputs in shared memory. Going back, it replaces a
 * layer's outputs there with the gradient by its sums, and the block multiplies the two into the
 * weights' gradient. Each block adds those to sums of its own, which stay in L2: there are no
 * atomics, so a step is repeatable. */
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
    template <class Signal>
    __device__ __forceinline__ void put(const Signal &signal, int first, int count) const {
        Signal::each(count, [&](int square, int band) {
            signal.squares[square][band].store(at(first + square, warp() * Signal::BANDS + band));
        });
    }
};

/* ---- Losses --------------------------------------------------------------------------------- */

/* Combines the values of the four lanes that share a row. */
template <class Combine>
KW_DEVICE float across_row(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, 1));
    return combine(value, __shfl_xor_sync(ALL_LANES, value, 2));
}

/* What cross-entropy needs to know of the lane's two rows. */
struct Softmax {
    float label[2], peak[2] = {-INFINITY, -INFINITY}, total[2] = {0, 0};

    template <int SQUARES>
    __device__ __forceinline__ void measure(Floats (&y)[SQUARES], const kw_fused_layer &last) {
        const auto each_output = [&](auto visit) {
            each_square<SQUARES>(last.breadth, [&](int square) {
                y[square].each([&](float value, int r, int c) {
                    if (first_feature(square) + c < int(last.shape.outputs)) visit(value, r);
                });
            });
        };
        each_output([&](float value, int r) { peak[r] = fmaxf(peak[r], value); });
#pragma unroll
        for (float &row : peak)
            row = across_row(row, [](float a, float b) { return fmaxf(a, b); });
        each_output([&](float value, int r) { total[r] += __expf(value - peak[r]); });
#pragma unroll
        for (float &row : total)
            row = across_row(row, [](float a, float b) { return a + b; });
    }
};

/* Turns a band's outputs into the scaled gradient by the last sums, which it passes to
 * give(gradient, square). Returns the lane's share of the loss. */
template <int SQUARES, class Give>
KW_DEVICE float judge(const kw_mlp_lesson &lesson, int64_t row, Floats (&y)[SQUARES], float scale,
                      Give give) {
    const kw_fused_layer &last = lesson.pass.net.layers[lesson.pass.net.count - 1];
    const int64_t rows = lesson.pass.batch.rows;
    const int width = int(last.shape.outputs);
    const bool classifies = lesson.loss == KW_CROSS_ENTROPY;
    Softmax softmax;
    if (classifies) {
        softmax.measure(y, last);
#pragma unroll
        for (int r = 0; r < 2; r++) {
            const float label = softmax.label[r] =
                lesson.targets[min(row + tensor_row(r), rows - 1)];
            if (!(label >= 0 && label < width && label == floorf(label)))
                lesson.handover->bad_label = true;
        }
    }

    float loss = 0;
    const Activation activation(last.shape);
    each_square<SQUARES>(last.breadth, [&](int square) {
        const auto outputs = [&](int r, int c) { return y[square].rows[r][c]; };
        const auto counts = [&](int r, int c) {
            return row + tensor_row(r) < rows && first_feature(square) + c < width;
        };
        Floats gradient;
        if (classifies) {
            gradient.each([&](float &g, int r, int c) {
                const float below = outputs(r, c) - softmax.peak[r];
                const bool right = first_feature(square) + c == softmax.label[r];
                if (counts(r, c) && right) loss += __logf(softmax.total[r]) - below;
                g = counts(r, c) ? scale * (__fdividef(__expf(below), softmax.total[r]) - right)
                                 : 0;
            });
        } else {
            gradient = Samples(lesson.targets, rows, width).load(row, square);
            gradient.each([&](float &g, int r, int c) {
                const float miss = counts(r, c) ? outputs(r, c) - g : 0;
                loss = fmaf(miss, miss, loss);
                g = 2 * scale * miss;
            });
        }
        activation.carry_back(gradient, outputs);
        give(gradient, square);
    });
    return loss;
}

/* ---- The weights' gradient ------------------------------------------------------------------ */

/* Adds the tile's part to the block's `sums` for a layer, or starts them with it. Each warp takes
 * patches of TALL squares of outputs by two of inputs. A patch that hangs over an edge repeats the
 * last square there, and drops it. */
template <int TALL>
KW_DEVICE void add_gradient(const kw_fused_layer &layer, const Stash &stash, int bands, bool starts,
                            float *sums) {
    constexpr int WIDE = 2;
    constexpr unsigned ONES[2] = {0x3C003C00, 0x3C003C00};
    const int depth = layer.depth, breadth = layer.breadth;
    const int across = (depth + WIDE - 1) / WIDE, patches = (breadth + TALL - 1) / TALL * across;
#pragma unroll 1
    for (int patch = warp(); patch < patches; patch += blockDim.x / KW_WARP) {
        const int top = patch / across * TALL, left = patch % across * WIDE;
        const auto each_part = [&](auto visit) {
#pragma unroll
            for (int at = 0; at < TALL * WIDE * 2; at++) {
                const int t = at / (2 * WIDE), w = at / 2 % WIDE, r = at % 2;
                const int square = (top + t) * depth + left + w;
                if (top + t < breadth && left + w < depth)
                    visit(reinterpret_cast<float4 *>(sums) + (2 * square + r) * KW_WARP + lane(), t,
                          w, r);
            }
        };
        const auto each_bias = [&](auto visit) {
#pragma unroll
            for (int at = 0; at < TALL * 2; at++)
                if (left == 0 && lane() % 4 == 0 && top + at / 2 < breadth)
                    visit(sums + breadth * depth * KW_SQUARE_VALUES + top * KW_SQUARE +
                              tensor_row(at),
                          at / 2, at % 2);
        };

        /* Loaded first and added last, which hides the wait, and keeps long sums from stalling. */
        float4 earlier[TALL][WIDE][2] = {};
        float earlier_biases[TALL][2] = {};
        if (!starts) {
            each_part([&](float4 *at, int t, int w, int r) { earlier[t][w][r] = __ldcg(at); });
            each_bias([&](float *at, int t, int r) { earlier_biases[t][r] = __ldcg(at); });
        }

        Floats parts[TALL][WIDE] = {};
        float biases[TALL][2][2] = {};
#pragma unroll 4
        for (int band = 0; band < bands; band++) {
            Halves inputs[WIDE], gradients[TALL];
#pragma unroll
            for (int w = 0; w < WIDE; w++)
                inputs[w] =
                    Halves::load<true>(stash.at(layer.stash + min(left + w, depth - 1), band));
#pragma unroll
            for (int t = 0; t < TALL; t++)
                gradients[t] = Halves::load_transposed(
                    stash.at(layer.stash + depth + min(top + t, breadth - 1), band));
#pragma unroll
            for (int t = 0; t < TALL; t++) {
#pragma unroll
                for (int w = 0; w < WIDE; w++)
                    add_product(parts[t][w], gradients[t], inputs[w]);
                tensor::mma(biases[t][0], biases[t][1], gradients[t].words, ONES);
            }
        }

        each_part([&](float4 *at, int t, int w, int r) {
            const float4 old = earlier[t][w][r];
            const float *part = parts[t][w].rows[r];
            __stcg(at, {old.x + part[0], old.y + part[1], old.z + part[2], old.w + part[3]});
        });
        each_bias(
            [&](float *at, int t, int r) { __stcg(at, earlier_biases[t][r] + biases[t][r][0]); });
    }
}

/* ---- The pass ------------------------------------------------------------------------------- */

template <class Signal>
KW_DEVICE void go_back(const kw_mlp_lesson &lesson, Signal &gradient, Stages &stages,
                       const Stash &stash, bool starts) {
    const kw_fused_net &net = lesson.pass.net;
    float *sums = lesson.sums + int64_t(blockIdx.x) * net.slot_count;
    Signal next = {};
#pragma unroll 1
    for (int l = net.count - 1; l >= 0; l--) {
        const kw_fused_layer &layer = net.layers[l];
        stash.put(gradient, layer.stash + layer.depth, layer.breadth);
        __syncthreads();
        add_gradient<Signal::SQUARES / 4>(layer, stash, blockDim.x / KW_WARP * Signal::BANDS,
                                          starts, sums + layer.slots);
        if (l > 0) {
            const Activation activation(net.layers[l - 1].shape);
            gradient.template multiply<false>(
                stages.take(), layer.breadth, layer.depth, [&](Floats &g, int square, int band) {
                    const Halves y = Halves::load<false>(
                        stash.at(layer.stash + square, warp() * Signal::BANDS + band));
                    activation.carry_back(g, [&](int r, int c) { return y.at(r, c); });
                    next.squares[square][band] = Halves::rounded(g);
                });
            gradient = next;
        }
        __syncthreads(); /* every warp is done with this layer's inputs */
    }
}

template <int WIDTH>
KW_DEVICE void learn(const kw_mlp_lesson &lesson) {
    using Values = Signal<WIDTH, KW_MLP_BANDS(true, WIDTH == KW_MLP_WIDE)>;
    const kw_mlp_pass &pass = lesson.pass;
    const Samples targets(lesson.targets, pass.batch.rows,
                          lesson.loss == KW_CROSS_ENTROPY
                              ? 1
                              : int(pass.net.layers[pass.net.count - 1].shape.outputs));
    const float scale = ldexpf(1, int(pass.batch.ledger->loss_scale));
    const Stash stash(pass);
    OverflowWatch watch;
    watch.see_parameters(pass);
    Stages stages(pass, 2 * pass.net.count - 1);

    double loss = 0;
    bool starts = true;
    each_tile<Values>(pass.batch.rows, [&](int64_t row) {
        targets.prefetch(row, Values::ROWS);
        Floats y[Values::BANDS][Values::SQUARES];
        go_forward<Values>(
            pass, row, stages, watch,
            [&](const kw_fused_layer &layer, const Values &inputs) {
                stash.put(inputs, layer.stash, layer.depth);
            },
            [&](const Floats &outputs, int square, int band) { y[band][square] = outputs; });

        Values gradient = {};
#pragma unroll
        for (int band = 0; band < Values::BANDS; band++)
            loss += judge(lesson, row + band * KW_SQUARE, y[band], scale,
                          [&](const Floats &g, int square) {
                              gradient.squares[square][band] = Halves::rounded(g);
                          });
        go_back(lesson, gradient, stages, stash, starts);
        starts = false;
    });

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
