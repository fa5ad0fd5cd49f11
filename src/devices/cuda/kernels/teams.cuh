/* Reads a point with some lanes of a warp. */
#ifndef KW_DEVICES_CUDA_KERNELS_TEAMS_CUH
#define KW_DEVICES_CUDA_KERNELS_TEAMS_CUH

#include "devices/cuda/kernels/elements.cuh"
#include "devices/cuda/kernels/search.h"

/* The adjacent lanes that share a row, taking its chunks in turn. */
struct Team {
    const kw_matrix &points;
    const char *row;
    int lanes, member;

    template <class Visit>
    __device__ void visit(Visit visit) const {
        visit_runs<KW_TENSOR_CHUNK>(points, row, member, lanes, visit);
    }
    __device__ double sum(double value) const {
        for (int gap = lanes / 2; gap > 0; gap /= 2)
            value += __shfl_xor_sync(ALL_LANES, value, gap);
        return value;
    }
    __device__ double max(double value) const {
        for (int gap = lanes / 2; gap > 0; gap /= 2)
            value = fmax(value, __shfl_xor_sync(ALL_LANES, value, gap));
        return value;
    }
};

KW_DEVICE kw_length measure(const Team &team) {
    kw_length length = {1, 0};
    if (team.points.type == KW_F64) {
        double largest = 0;
        team.visit([&](double x, int64_t) { largest = fmax(largest, fabs(x)); });
        length.unit = kw_cosine_unit(team.max(largest));
    }
    team.visit([&](double x, int64_t) {
        length.squares = fma(x * length.unit, x * length.unit, length.squares);
    });
    length.squares = team.sum(length.squares);
    return length;
}

#endif
