/* A warp's way through the layers of a fused MLP. */
#ifndef KW_DEVICES_CUDA_KERNELS_MLP_LAYERS_CUH
#define KW_DEVICES_CUDA_KERNELS_MLP_LAYERS_CUH

#include "devices/cuda/kernels/square_products.cuh"

/* The hardware's own two steps, without the library's care for subnormal values. */
KW_DEVICE float logistic(float z) {
    float falling, inverse;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(falling) : "f"(-1.442695F * z));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(1 + falling));
    return inverse;
}

/* Leaky, with the identity at slope 1; or else the logistic curve from `floor` up to 1. */
struct Activation {
    bool curved;
    float slope, floor;

    __device__ explicit Activation(const kw_mlp_layer &layer)
        : curved(layer.activation >= KW_TANH),
          slope(layer.activation == KW_LEAKY ? layer.slope : 1),
          floor(layer.activation == KW_TANH ? -1 : 0) {}

    /* Between layers a ReLU works on pairs of f16 values, in a third of the instructions. */
    __device__ __forceinline__ bool is_relu() const {
        return slope == 0;
    }

    template <int COUNT>
    __device__ __forceinline__ void apply(Floats (&sums)[COUNT]) const {
        const float range = 1 - floor;
        if (curved)
            each_value(sums,
                       [&](float &z, auto...) { z = fmaf(range, logistic(range * z), floor); });
        else
            each_value(sums, [&](float &z, auto...) { z = fmaxf(z, slope * z); });
    }

    /* Turns a gradient by the outputs, which are y(square, row, column), into one by the sums. */
    template <int COUNT, class Outputs>
    __device__ __forceinline__ void carry_back(Floats (&gradient)[COUNT], Outputs y) const {
        if (curved)
            each_value(gradient,
                       [&](float &g, auto... at) { g *= (1 - y(at...)) * (y(at...) - floor); });
        else
            each_value(gradient, [&](float &g, auto... at) { g = y(at...) > 0 ? g : slope * g; });
    }
};

/* Notices whether anything was rounded to an infinity. */
struct OverflowWatch {
    __half2 largest = __float2half2_rn(0);

    __device__ __forceinline__ Halves watched(const Halves &rounded) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            see(rounded.pair(i));
        return rounded;
    }
    /* The whole grid shares these out. */
    __device__ __forceinline__ void see_parameters(const kw_mlp_pass &pass) {
        const float2 *pairs = reinterpret_cast<const float2 *>(pass.batch.parameters);
        for (int64_t at = grid_thread(); at < pass.net.parameter_count / 2; at += grid_threads())
            see(__float22half2_rn(pairs[at]));
    }
    __device__ __forceinline__ void see(__half2 pair) {
#if __CUDA_ARCH__ >= 800
        largest = __hmax2(largest, __habs2(pair));
#else
        if (__hisinf(pair.x) || __hisinf(pair.y)) largest = __float2half2_rn(INFINITY);
#endif
    }
    __device__ __forceinline__ bool saw_overflow() const {
        return __hisinf(largest.x) || __hisinf(largest.y);
    }
};

/* The stages in the order of their use, round and round: forward, and then if the pass learns, back
 * to the second layer. The whole block makes each call. */
struct Stages {
    const kw_mlp_pass &pass;
    int turns, turn = 0;
    unsigned half = 0; /* the offset of the one that holds this turn's stage */
    int spare = -1;    /* the layer whose stage the other half still holds */

    __device__ Stages(const kw_mlp_pass &pass, bool learns)
        : pass(pass), turns(learns ? 2 * pass.net.count - 1 : pass.net.count) {
        fetch(pass.resident ? pass.net.count : 1);
        await();
    }

    __device__ ~Stages() {
        await(); /* a copy may still be in flight */
    }

    __device__ __forceinline__ int layer() const {
        return turn < pass.net.count ? turn : turns - turn;
    }

    /* The shared address of the next stage, which lasts until the next call. */
    __device__ __forceinline__ unsigned take() {
        if (!pass.resident) await();
        const int taken = layer();
        const unsigned offset = pass.resident ? pass.net.stage_starts[taken] : half;
        if (++turn == turns) turn = 0;
        if (!pass.resident && layer() != taken) {
            half = pass.weight_bytes / 2 - half;
            if (layer() != spare) fetch(1);
            spare = taken;
        }
        return pipeline::stages() + offset;
    }

    __device__ __forceinline__ void fetch(int stages) const {
        const int *starts = pass.net.stage_starts + layer();
        const int bytes = starts[stages] - starts[0];
#pragma unroll 1
        for (int at = threadIdx.x * KW_CHUNK_BYTES; at < bytes; at += blockDim.x * KW_CHUNK_BYTES)
            pipeline::copy<uint4>(pipeline::stages() + half + at, pass.net.stages + starts[0] + at,
                                  true);
    }
    KW_DEVICE void await() {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_all;" ::: "memory");
#endif
        publish();
        __syncthreads();
    }
};

/* A layer's weights, from its inputs to its outputs; and the same bytes, the other way. */
KW_DEVICE SharedOperand<false> weights_of(const kw_fused_layer &layer, unsigned stage) {
    const unsigned inputs = 2 * layer.breadth * KW_QUARTER_BYTES;
    return {stage, inputs, KW_QUARTER_BYTES, 2 * inputs};
}

KW_DEVICE SharedOperand<true> transposed(SharedOperand<false> weights) {
    return {weights.address, weights.broader, weights.deeper, 2 * weights.broader};
}

/* Takes the band at `row` through a network of at most SQUARES. Calls keep(layer, inputs) ahead of
 * each layer, and emit(outputs) after the last, with an array of its breadth. */
template <int SQUARES, class Keep, class Emit>
KW_DEVICE void go_forward(const kw_mlp_pass &pass, int64_t row, Stages &stages,
                          OverflowWatch &watch, Keep keep, Emit emit) {
    const kw_fused_layer *layers = pass.net.layers;
    Halves signal[SQUARES] = {};
    const auto pass_on = [&](auto &values, Halves (&round)(const Floats &)) {
#pragma unroll
        for (int square = 0; square < squares_in<decltype(values)>; square++)
            signal[square] = watch.watched(round(values[square]));
    };
    const auto cross = [&](const kw_fused_layer &layer, auto finish) {
        keep(layer, signal);
        const unsigned stage = stages.take(), biases = stage + kw_weight_bytes(&layer);
        with_count<SQUARES>(layer.breadth, [&](auto breadth) {
            Floats sums[decltype(breadth)::VALUE];
#pragma unroll
            for (int square = 0; square < decltype(breadth)::VALUE; square++) {
                const float4 b = pipeline::shared<float4>(biases + first_feature(square) * 4);
                sums[square] = {b.x, b.y, b.z, b.w, b.x, b.y, b.z, b.w};
            }
            multiply(sums, signal, layer.depth, weights_of(layer, stage));
            finish(Activation(layer.shape), sums);
        });
    };

    const Samples x(pass.batch.x, pass.batch.rows, int(layers[0].shape.inputs));
    x.prefetch(row + grid_threads() / KW_WARP * KW_SQUARE, KW_SQUARE);
    with_count<SQUARES>(layers[0].depth, [&](auto depth) {
        Floats inputs[decltype(depth)::VALUE];
        x.load(row, inputs);
        pass_on(inputs, Halves::rounded);
    });
#pragma unroll 1
    for (int l = 0; l < pass.net.count - 1; l++)
        cross(layers[l], [&](const Activation &activation, auto &sums) {
            if (activation.is_relu()) return pass_on(sums, Halves::rectified);
            activation.apply(sums);
            pass_on(sums, Halves::rounded);
        });
    cross(layers[pass.net.count - 1], [&](const Activation &activation, auto &sums) {
        activation.apply(sums);
        emit(sums);
    });
}

/* The first rows of the block's tiles, in turn. */
struct Tile {
    int64_t first = int64_t(blockIdx.x) * rows();

    KW_DEVICE int rows() {
        return blockDim.x / KW_WARP * KW_SQUARE;
    }
    __device__ __forceinline__ void advance() {
        first += int64_t(gridDim.x) * rows();
    }
    /* That of the warp's band, which may lie past the batch's end. */
    __device__ __forceinline__ int64_t band() const {
        return first + warp() * KW_SQUARE;
    }
};

#endif
