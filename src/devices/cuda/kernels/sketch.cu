/* Turns points into the screen's operands. */
#include "devices/cuda/kernels/bounds.cuh"
#include "devices/cuda/kernels/teams.cuh"

/* No position past the last one passes the screen. */
KW_DEVICE void pad_biases(float *biases, int64_t positions) {
    const int64_t position = positions + grid_thread();
    if (position < kw_round_up(positions, KW_TENSOR_TILE)) biases[position] = -INFINITY;
}

KW_KERNEL kw_mask(const __grid_constant__ kw_mask_arguments job) {
    pad_biases(job.masked, job.order.rows);
    for (int64_t i = grid_thread(); i < job.order.rows; i += grid_threads())
        job.masked[i] = job.mask[kw_shuffle_row(job.order, i)] ? job.biases[i] : -INFINITY;
}

namespace {

__device__ kw_dot_query describe(const Team &team, kw_length length, const double *centre) {
    double dot = 0, size = 0;
    team.visit([&](double q, int64_t column) {
        dot += q * centre[column];
        size += fabs(q * centre[column]);
    });
    return {sqrt(length.squares) / length.unit, team.sum(dot), team.sum(size)};
}

/* Always finite, whatever `value` is. */
__device__ __half to_code(double value) {
    const float near = float(value); /* rounding twice is no harm, since errors are measured */
    const float bounded = fminf(fmaxf(near, -float(GREATEST_CODE)), float(GREATEST_CODE));
    return __float2half_rn(fabsf(near) >= float(LEAST_CODE) ? bounded : 0);
}

} // namespace

/* A team for each position. Teams past the end repeat the last one, and write nothing. */
KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 4)
    kw_encode(const __grid_constant__ kw_encode_arguments job) {
    const int64_t columns = job.points.columns, position = grid_thread() >> (__ffs(job.lanes) - 1);
    const bool writes = position < job.points.rows;
    const int64_t own = writes ? position : job.points.rows - 1;
    const int64_t row = job.chosen ? job.chosen[own] : kw_shuffle_row(job.order, own);
    if (job.biases) pad_biases(job.biases, job.points.rows);
    const Team team = {job.points, kw_matrix_row(&job.points, row), job.lanes,
                       lane() & (job.lanes - 1)};

    const bool is_dot = job.metric == KW_DOT, is_direction = is_dot && job.queries;
    const bool normalises = job.metric == KW_COSINE || is_direction;
    const kw_length length = normalises ? measure(team) : kw_length{1, 1};
    const double shrink = length.squares == 0 ? 0 : 1 / sqrt(length.squares);
    const kw_dot_query dot =
        is_direction ? describe(team, length, job.frame.centre) : kw_dot_query{};

    const int chunks = kw_code_chunks(columns);
    const double scale = job.frame.scales->scale;
    double squares = 0, error_squares = 0;
    for (int chunk = team.member; chunk < chunks; chunk += team.lanes) {
        const int first = chunk * KW_TENSOR_CHUNK;
        double values[KW_TENSOR_CHUNK];
        read_run(values, job.points, team.row, first);
        const auto centre =
            reinterpret_cast<const Run<double, KW_TENSOR_CHUNK> *>(job.frame.centre)[chunk];
        struct alignas(16) Chunk {
            __half codes[KW_TENSOR_CHUNK];
        } coded;
#pragma unroll
        for (int i = 0; i < KW_TENSOR_CHUNK; i++) {
            double v = normalises ? values[i] * length.unit * shrink : values[i];
            if (is_direction)
                v *= KW_CODE_GAIN;
            else if (first + i < columns)
                v = (v - centre.elements[i]) * scale;
            coded.codes[i] = to_code(v);
            const double code = widen(coded.codes[i]);
            /* Clamping to a box brings no two points further apart, so it is no error. */
            const double error = !is_dot && fabs(v) > GREATEST_CODE ? 0 : v - code;
            squares = fma(code, code, squares);
            error_squares = fma(error, error, error_squares);
        }
        if (writes) static_cast<Chunk *>(job.codes)[position * chunks + chunk] = coded;
    }
    squares = team.sum(squares);
    error_squares = team.sum(error_squares);

    if (!writes || team.member != 0) return;
    const double error = code_error(error_squares, squares);
    if (job.queries)
        job.queries[position] = {squares, error, dot};
    else if (job.sizes)
        job.sizes[position] = {float(squares), __double2float_ru(error)};
    else
        job.biases[position] = point_bias(job.metric, columns, squares, error);
}
