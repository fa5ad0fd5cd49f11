/* A thread takes one of job.count points into the frame, as f32 `codes`, (depth, job.pitch), and
 * gives their sum of `squares`. A point with a code that is not finite or reaches 2^40, or under
 * COSINE with a length out of range, is wild: its squares are -1, and its codes finite. */
#include "shuffle.cl"

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread;
    if (index < job.count) {
        const uint start = row_at(PASS job.first_position + index) * job.row_stride;
        real factor = 1;
        bool wild = false;
#if COSINE
        real own_squares = 0;
        ROLLED for (uint d = 0; d < job.depth; d++) {
            const real value = (real)load_points(start + d);
            own_squares = MULTIPLY_ADD(value, value, own_squares);
        }
        factor = 1 / sqrt(own_squares);
#if REAL_BITS == 64
        wild = !(own_squares > 0x1p-900 && own_squares < 0x1p900);
#else
        wild = exponent_of(own_squares) < 127 - 80 || exponent_of(own_squares) > 127 + 80;
#endif
#endif
        float squares = 0;
        PIPELINED for (uint c = 0; c < job.depth; c++) {
            const real value = (real)load_points(start + c) * factor;
            float code = (float)((value - load_centre(c)) * job.scale);
            if (exponent_of(code) >= 127 + 40) {
                code = 0;
                wild = true;
            }
            store_codes(c * job.pitch + index, code);
            squares = MULTIPLY_ADD(code, code, squares);
        }
        store_squares(index, wild ? -1.0f : squares);
    }
}
