/* A map. Loads are an element wide, so any alignment will do: the several that each thread has in
 * flight are enough to fill the bus. */
#include "devices/cuda/templates/markers.cuh"

KW_SETTING(int, rank)
KW_SETTING(kw_type, output_type)

/* An index on each axis but the last. */
struct Line {
    int64_t at[KW_MAX_RANK - 1];
    static_assert(KW_MAX_RANK == 8, "the markers list seven axes");
};

#define LINE(map, line)                                                                            \
    "l"(map.words), "l"(line.at[0]), "l"(line.at[1]), "l"(line.at[2]), "l"(line.at[3]),            \
        "l"(line.at[4]), "l"(line.at[5]), "l"(line.at[6])

/* Returns false, with no values, if the program is long or an argument is rare. */
KW_DEVICE bool compute_piece(Real (&values)[KW_PIECE], const kw_map_arguments &map,
                             const Line &line, const int64_t (&places)[KW_PIECE]) {
    int done;
    asm volatile("//@piece %0 %1 %2 %3 %4 %5 %6 %7 %8 %9 %10 %11 %12 %13 %14 %15 %16"
                 : "=r"(done), "=" REAL(values[0]), "=" REAL(values[1]), "=" REAL(values[2]),
                   "=" REAL(values[3])
                 : "l"(places[0]), "l"(places[1]), "l"(places[2]), "l"(places[3]), LINE(map, line)
                 : "memory");
    return done;
}

KW_DEVICE Real compute_element(const kw_map_arguments &map, const Line &line, int64_t place) {
    Real value;
    asm volatile("//@element %0 %1 %2 %3 %4 %5 %6 %7 %8 %9"
                 : "=" REAL(value)
                 : "l"(place), LINE(map, line)
                 : "memory");
    return value;
}

/* Stores a piece's values, or returns their total. */
KW_DEVICE Real take_piece(const kw_map_arguments &map, uint64_t piece) {
    const kw_view &output = map.totals.output;
    uint64_t rest = rank() > 1 ? piece / map.line_pieces : 0;
    piece -= rest * map.line_pieces;
    Line line;
    int64_t offset = 0;
#pragma unroll
    for (int axis = KW_MAX_RANK - 2; axis >= 0; axis--) {
        line.at[axis] = 0;
        if (axis >= rank() - 1) continue;
        const uint64_t outer = axis > 0 ? rest / map.shape[axis] : 0;
        line.at[axis] = rest - outer * map.shape[axis];
        offset += line.at[axis] * output.strides[axis];
        rest = outer;
    }

    Real total = Real(no_total(collect()).value);
    const int64_t first = piece / KW_WARP * KW_WARP * KW_PIECE + piece % KW_WARP;
    if (first >= map.length) return total;
    const auto keep = [&](int64_t place, Real value) {
        if (collect() == KW_COLLECT_EACH)
            store_real(output_type(), output.data, offset + place * output.strides[rank() - 1],
                       value);
        else
            total = merge_values(collect(), total, value);
    };

    Real values[KW_PIECE];
    int64_t places[KW_PIECE];
    const auto has = [&](int i) { return first + i * map.spread < map.length; };
#pragma unroll
    for (int i = 0; i < KW_PIECE; i++)
        places[i] = has(i) ? first + i * map.spread : first;
    if (compute_piece(values, map, line, places)) {
#pragma unroll
        for (int i = 0; i < KW_PIECE; i++)
            if (has(i)) keep(places[i], values[i]);
    } else {
#pragma unroll 1
        for (int i = 0; i < KW_PIECE && has(i); i++)
            keep(first + i * map.spread, compute_element(map, line, first + i * map.spread));
    }
    return total;
}

KW_KERNEL __launch_bounds__(KW_FLAT_THREADS)
    kw_spliced(const __grid_constant__ kw_words, const __grid_constant__ kw_map_arguments map) {
    const kw_totals &totals = map.totals;
    const uint64_t thread = map.first_thread + grid_thread();
    const bool works = thread < map.end_thread, reduces = collect() != KW_COLLECT_EACH;
    const int slot = lane() & (map.lanes - 1);
    uint64_t piece = thread, end = thread + 1, result = 0, split = 0;
    if (reduces) {
        const uint64_t team = thread >> (__ffs(map.lanes) - 1);
        split = team / totals.count, result = team - split * totals.count;
        piece = result * map.result_pieces + split * map.lanes + slot;
        end = (result + 1) * map.result_pieces;
    }

    kw_total total = no_total(collect());
#pragma unroll 1
    for (; works && piece < end; piece += totals.splits * map.lanes) {
        total.value = merge_values<double>(collect(), total.value, take_piece(map, piece));
        if (!reduces) return;
    }
    if (!reduces) return;
    total = merge_lanes(collect(), total, map.lanes);
    if (!works || slot > 0) return;
    if (totals.parts)
        totals.parts[result * totals.splits + split] = total;
    else
        store_result(totals, result, total.value);
}
