/* An index into RANK axes, whose extents are the list `sizes`. */
typedef struct {
    uint at[RANK];
} place;

/* Spreads `index` over axes `first` to `end` - 1 of `into`, in row-major order. */
FUNCTION place placed(SCOPE place into, uint index, uint first, uint end) {
    const uint sizes[RANK] = sizes_list;
    UNROLLED for (uint i = 0; i < RANK; i++) {
        const uint axis = RANK - 1 - i;
        if (axis == first) {
            into.at[axis] = index;
        } else if (axis > first && axis < end) {
            into.at[axis] = index % sizes[axis];
            index /= sizes[axis];
        }
    }
    return into;
}

FUNCTION place place_of(SCOPE uint index, uint axes) {
    place origin;
    UNROLLED for (uint axis = 0; axis < RANK; axis++)
        origin.at[axis] = 0;
    return placed(PASS origin, index, 0, axes);
}
