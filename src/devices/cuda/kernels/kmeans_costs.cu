/* Checks and copies points, and finds their costs in the order of devices/common/means.h. */
#include "devices/cuda/kernels/kmeans_gaps.cuh"
#include "devices/cuda/kernels/ordered_fold.cuh"

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_kmeans_survey(const __grid_constant__ kw_survey_arguments job) {
    const kw_matrix &rows = job.points.rows;
    const GapTeam team(rows.columns);
    for (int64_t row = team.number(); row < rows.rows; row += team.count()) {
        GapTeam::Folds squares = {};
        bool is_flawed = false, is_zero = true;
        team.visit<false>(rows, row, nullptr, [&](int i, double x, double) {
            squares[i] = fma(x, x, squares[i]);
            is_flawed |= !(fabs(x) <= KW_GREATEST_VALUE);
            is_zero &= x == 0;
        });
        if (job.points.factors) {
            const double factor = kw_direction_factor(team.add_up(squares));
            is_flawed |= factor == 0 && !is_zero;
            if (team.member == 0) job.points.factors[row] = factor;
            if (team.member == 0 && factor == 0)
                atomicAdd(reinterpret_cast<unsigned long long *>(&job.survey->zeros), 1);
        }
        if (is_flawed)
            atomicMax(reinterpret_cast<long long *>(&job.survey->first_flawed), INT64_MAX - row);
    }
}

KW_KERNEL kw_kmeans_gather(const __grid_constant__ kw_gather_arguments job) {
    const kw_matrix &rows = job.points.rows;
    for (int64_t i = grid_thread(); i < job.count * rows.columns; i += grid_threads()) {
        const int64_t place = i / rows.columns, column = i % rows.columns;
        const int64_t row = job.list ? job.list[place] : place;
        const double factor = kw_point_factor(&job.points, row);
        double value[1];
        read_run(value, rows, kw_matrix_row(&rows, row), column);
        job.to[i] = factor == 0 && column == 0 ? 1 : value[0] * factor;
    }
}

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS, 3)
    kw_kmeans_costs(const __grid_constant__ kw_cost_arguments job) {
    const kw_matrix &rows = job.points.rows;
    const GapTeam team(rows.columns);
    for (int64_t row = team.number(); row < rows.rows; row += team.count()) {
        const double factor = kw_point_factor(&job.points, row);
        double gap = team.gap(rows, row, factor, job.centres + job.labels[row] * rows.columns);
        if (factor == 0) gap = KW_ZERO_POINT_COST;
        if (team.member == 0 && (!job.only_lowers || gap < job.costs[row])) job.costs[row] = gap;
    }
}

/* A warp for each run. */
KW_KERNEL kw_kmeans_totals(const __grid_constant__ kw_cost_arguments job) {
    const int64_t run = grid_thread() / KW_WARP, first = run * KW_TOTAL_RUN;
    if (first >= job.points.rows.rows) return;
    const double total = fold_in_order<double2>(
        0, int(kw_min(KW_TOTAL_RUN, job.points.rows.rows - first)),
        [&](int i) {
            return make_double2(job.weights ? job.weights[first + i] : 1, job.costs[first + i]);
        },
        [](double sum, double2 term) { return fma(term.x, term.y, sum); });
    if (lane() == 0) job.totals[run] = total;
}
