/* A warp's way through the layers of a fused MLP. */
#ifndef KW_DEVICES_CUDA_KERNELS_MLP_LAYERS_CUH
#define KW_DEVICES_CUDA_KERNELS_MLP_LAYERS_CUH

#include "devices/cuda/kernels/squares.cuh"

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

    __device__ __forceinline__ void apply(Floats &sums) const {
        const float range = 1 - floor;
        if (curved)
            sums.each([&](float &z, int, int) { z = fmaf(range, logistic(range * z), floor); });
        else
            sums.each([&](float &z, int, int) { z = fmaxf(z, slope * z); });
    }

    /* Turns a gradient by the outputs, which are y(row, column), into one by the sums. */
    template <class Outputs>
    __device__ __forceinline__ void carry_back(Floats &gradient, Outputs y) const {
        if (curved)
            gradient.each([&](float &g, int r, int c) { g *= (1 - y(r, c)) * (y(r, c) - floor); });
        else
            gradient.each([&](float &g, int r, int c) { g = y(r, c) > 0 ? g : slope * g; });
    }
};

/* Notices whether anything was rounded to an infinity. */
struct OverflowWatch {
    __half2 largest = __float2half2_rn(0);

    __device__ __forceinline__ Halves round(const Floats &values) {
        const Halves rounded = Halves::rounded(values);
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

/* The first `count` stages of weights, round and round. The whole block makes each call. */
struct Stages {
    const kw_mlp_pass &pass;
    int count, stage = 0;
    unsigned half = 0; /* the offset of the one that holds `stage` */

    __device__ Stages(const kw_mlp_pass &pass, int count) : pass(pass), count(count) {
        fetch(pass.resident ? count : 1);
        await();
    }

    /* The shared address of the next stage, which lasts until the next call. */
    __device__ __forceinline__ unsigned take() {
        const unsigned offset = pass.resident ? pass.net.stage_starts[stage] : half;
        if (++stage == count) stage = 0;
        if (!pass.resident) {
            await();
            half = pass.weight_bytes / 2 - half;
            fetch(1);
        }
        return pipeline::stages() + offset;
    }

    __device__ __forceinline__ void fetch(int stages) const {
        const int *starts = pass.net.stage_starts + stage;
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
        __syncthreads();
    }
};

/* Calls visit(0) to visit(count - 1), unrolled so that they can index registers. */
template <int MOST, class Visit>
KW_DEVICE void each_square(int count, Visit visit) {
#pragma unroll
    for (int square = 0; square < MOST; square++) {
        if (square > 0 && square >= count) break;
        visit(square);
    }
}

/* The values between two layers, for a warp's bands. */
template <int WIDTH, int BAND_COUNT>
struct Signal {
    static constexpr int SQUARES = WIDTH / KW_SQUARE, BANDS = BAND_COUNT, ROWS = BANDS * KW_SQUARE;
    Halves squares[SQUARES][BANDS];

    template <class Visit>
    KW_DEVICE void each(int count, Visit visit) {
        each_square<SQUARES>(count, [&](int square) {
#pragma unroll
            for (int band = 0; band < BANDS; band++)
                visit(square, band);
        });
    }

    /* Multiplies by a stage, and calls finish(sums, square, band) for each square of the result. */
    template <bool BIASED, class Finish>
    __device__ __forceinline__ void multiply(unsigned stage, int depth, int breadth,
                                             Finish finish) const {
        unsigned at = stage + BIASED * breadth * KW_SQUARE * 4 + lane() * KW_CHUNK_BYTES;
        /* The weights are loaded a square ahead, as nothing is scheduled across a branch. */
        Halves ahead;
        const auto advance = [&] {
            asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(ahead.words[0]), "=r"(ahead.words[1]), "=r"(ahead.words[2]),
                           "=r"(ahead.words[3])
                         : "r"(at));
            at += KW_SQUARE_BYTES;
        };
        advance();
        each_square<SQUARES>(breadth, [&](int to) {
            const float4 b = BIASED ? pipeline::shared<float4>(stage + first_feature(to) * 4)
                                    : float4{0, 0, 0, 0};
            Floats sums[BANDS];
#pragma unroll
            for (Floats &band : sums)
                band = {b.x, b.y, b.z, b.w, b.x, b.y, b.z, b.w};
            each_square<SQUARES>(depth, [&](int from) {
                const Halves weights = ahead;
                advance();
#pragma unroll
                for (int band = 0; band < BANDS; band++)
                    add_product(sums[band], squares[from][band], weights);
            });
#pragma unroll
            for (int band = 0; band < BANDS; band++)
                finish(sums[band], to, band);
        });
    }
};

/* Takes the warp's rows from `row` on through the network. Calls keep(layer, inputs) ahead of each
 * layer, and emit(outputs, square, band) for the last. */
template <class Signal, class Keep, class Emit>
KW_DEVICE void go_forward(const kw_mlp_pass &pass, int64_t row, Stages &stages,
                          OverflowWatch &watch, Keep keep, Emit emit) {
    const kw_fused_layer *layers = pass.net.layers;
    const Samples x(pass.batch.x, pass.batch.rows, int(layers[0].shape.inputs));
    x.prefetch(row + grid_threads() / KW_WARP * Signal::ROWS, Signal::ROWS);
    Signal signal = {}, next = {};
    Signal::each(layers[0].depth, [&](int square, int band) {
        signal.squares[square][band] = watch.round(x.load(row + band * KW_SQUARE, square));
    });

    const auto cross = [&](const kw_fused_layer &layer, auto finish) {
        keep(layer, signal);
        const Activation activation(layer.shape);
        signal.template multiply<true>(stages.take(), layer.depth, layer.breadth,
                                       [&](Floats &sums, int square, int band) {
                                           activation.apply(sums);
                                           finish(sums, square, band);
                                       });
    };
#pragma unroll 1
    for (int l = 0; l < pass.net.count - 1; l++) {
        cross(layers[l], [&](const Floats &outputs, int square, int band) {
            next.squares[square][band] = watch.round(outputs);
        });
        signal = next;
    }
    cross(layers[pass.net.count - 1], emit);
}

/* Calls visit(the warp's first row) for each of the block's tiles. */
template <class Signal, class Visit>
KW_DEVICE void each_tile(int64_t rows, Visit visit) {
    const int tile_rows = blockDim.x / KW_WARP * Signal::ROWS;
#pragma unroll 1
    for (int64_t first = int64_t(blockIdx.x) * tile_rows; first < rows;
         first += int64_t(gridDim.x) * tile_rows)
        visit(first + warp() * Signal::ROWS);
    Stages::await(); /* a copy may still be in flight */
}

#endif
