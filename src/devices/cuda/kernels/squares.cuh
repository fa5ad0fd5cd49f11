/* Squares of 16 x 16 values, spread over a warp's registers as mma.sync has them.
 *
 * A lane holds four columns of two rows. To the tensor cores those are columns 2t, 2t + 1, 2t + 8
 * and 2t + 9; here they stand for features 4t to 4t + 3, which move to and from memory as one. The
 * weights are packed to match. */
#ifndef KW_DEVICES_CUDA_KERNELS_SQUARES_CUH
#define KW_DEVICES_CUDA_KERNELS_SQUARES_CUH

#include "devices/cuda/kernels/mlp.h"
#include "devices/cuda/kernels/tensor_nest.cuh"

/* A place is a row or column as the tensor cores count them. */
KW_DEVICE int feature_at(int place) {
    return place / KW_SQUARE * KW_SQUARE + place % 8 / 2 * 4 + place / 8 % 2 * 2 + place % 2;
}

KW_DEVICE int place_of(int feature) {
    return feature / KW_SQUARE * KW_SQUARE + feature / 2 % 2 * 8 + feature / 4 % 4 * 2 +
           feature % 2;
}

/* The first of the lane's four features, in square `square` of a row. */
KW_DEVICE int first_feature(int square) {
    return square * KW_SQUARE + lane() % 4 * 4;
}

/* Rows tensor_row(0) and tensor_row(1). */
struct Floats {
    float rows[2][4];

    template <class Change>
    __device__ __forceinline__ void each(Change change) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            change(rows[i / 4][i % 4], i / 4, i % 4);
    }
};

template <class Array>
constexpr int squares_in = sizeof(Array) / sizeof(Floats);

/* Calls change(value, square, row, column). */
template <int COUNT, class Change>
KW_DEVICE void each_value(Floats (&squares)[COUNT], Change change) {
#pragma unroll
    for (int square = 0; square < COUNT; square++)
        squares[square].each([&](float &value, int r, int c) { change(value, square, r, c); });
}

template <int COUNT>
KW_DEVICE void clear(Floats (&squares)[COUNT]) {
    each_value(squares, [](float &value, auto...) { value = 0; });
}

/* The left operand of a product: four 8 x 8 quarters, down and then across. */
struct Halves {
    unsigned words[4];

    KW_DEVICE Halves rounded(const Floats &from) {
        Halves to;
#pragma unroll
        for (int i = 0; i < 4; i++)
            reinterpret_cast<__half2 &>(to.words[i]) =
                __floats2half2_rn(from.rows[i % 2][i / 2 * 2], from.rows[i % 2][i / 2 * 2 + 1]);
        return to;
    }
    /* The same after a ReLU, which lets NaN pass. */
    KW_DEVICE Halves rectified(const Floats &from) {
        Halves to;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float *pair = &from.rows[i % 2][i / 2 * 2];
#if __CUDA_ARCH__ >= 800
            asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;"
                : "=r"(to.words[i])
                : "f"(pair[1]), "f"(pair[0]));
#else
            reinterpret_cast<__half2 &>(to.words[i]) =
                __floats2half2_rn(pair[0] < 0 ? 0 : pair[0], pair[1] < 0 ? 0 : pair[1]);
#endif
        }
        return to;
    }
    /* Zeroes the values whose counterparts in `gate` are not positive. */
    __device__ __forceinline__ Halves gated(const Halves &gate) const {
        Halves to;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            asm("set.gt.u32.f16x2 %0, %1, %2;" : "=r"(to.words[i]) : "r"(gate.words[i]), "r"(0));
            to.words[i] &= words[i];
        }
        return to;
    }
    __device__ __forceinline__ __half2 pair(int i) const {
        return reinterpret_cast<const __half2 &>(words[i]);
    }
    __device__ __forceinline__ float at(int row, int column) const {
        const __half2 both = pair(column / 2 * 2 + row);
        return column % 2 ? __high2float(both) : __low2float(both);
    }

    /* In shared memory, each quarter is row-major. */
    __device__ __forceinline__ void store(unsigned address) const {
#if __CUDA_ARCH__ >= 900
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         address + lane() * KW_CHUNK_BYTES),
                     "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                     : "memory");
#else
#pragma unroll
        for (int i = 0; i < 4; i++)
            pipeline::shared<unsigned>(address + (i * KW_WARP + lane()) * 4) = words[i];
#endif
    }

    /* TURNED transposes each quarter. */
    template <bool TURNED>
    KW_DEVICE Halves load(unsigned address) {
        Halves to;
        tensor::load_square<TURNED>(to.words, address + lane() * KW_CHUNK_BYTES);
        return to;
    }
    KW_DEVICE Halves load_transposed(unsigned address) {
        const Halves turned = load<true>(address);
        return {turned.words[0], turned.words[2], turned.words[1], turned.words[3]};
    }
};

/* A dense f32 matrix of the batch. Rows past the end repeat the last, so that they can overflow
 * only if it does. */
struct Samples {
    float *data;
    int64_t count;
    int width;
    bool in_quads;

    __device__ Samples(const float *data, int64_t count, int width)
        : data(const_cast<float *>(data)), count(count), width(width),
          in_quads(width % 4 == 0 && uintptr_t(data) % sizeof(float4) == 0) {}

    template <int COUNT>
    __device__ __forceinline__ void load(int64_t band_row, Floats (&to)[COUNT]) const {
        const float *rows[] = {data + min(band_row + tensor_row(0), count - 1) * width,
                               data + min(band_row + tensor_row(1), count - 1) * width};
        if (!in_quads) {
            each_value(to, [&](float &value, int square, int r, int c) {
                const int feature = first_feature(square) + c;
                value = feature < width ? __ldg(rows[r] + feature) : 0;
            });
            return;
        }
#pragma unroll
        for (int at = 0; at < 2 * COUNT; at++) {
            const int feature = first_feature(at / 2);
            const float4 *from = reinterpret_cast<const float4 *>(rows[at % 2] + feature);
            const float4 quad = feature < width ? __ldg(from) : float4{0, 0, 0, 0};
            float *own = to[at / 2].rows[at % 2];
            own[0] = quad.x, own[1] = quad.y, own[2] = quad.z, own[3] = quad.w;
        }
    }

    template <int COUNT>
    __device__ __forceinline__ void store(int64_t band_row, const Floats (&from)[COUNT]) const {
#pragma unroll
        for (int at = 0; at < 2 * COUNT; at++) {
            const int64_t row = band_row + tensor_row(at % 2);
            const int feature = first_feature(at / 2);
            if (row >= count || feature >= width) continue;
            float *to = data + row * width + feature;
            const float *quad = from[at / 2].rows[at % 2];
            if (in_quads) {
                __stcs(reinterpret_cast<float4 *>(to), {quad[0], quad[1], quad[2], quad[3]});
            } else {
#pragma unroll
                for (int c = 0; c < 4; c++)
                    if (feature + c < width) to[c] = quad[c];
            }
        }
    }

    /* Starts `rows` rows on their way into L2. */
    __device__ __forceinline__ void prefetch(int64_t first, int rows) const {
        constexpr int LINE = 32;
        const int64_t end = min(first + rows, count) * width;
#pragma unroll 1
        for (int64_t at = first * width + lane() * LINE; at < end; at += KW_WARP * LINE)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(data + at));
    }
};

#endif
