/* Adds the parts of product.cl's sums in order, keeps the largest of each job.members rows, and
 * finishes those that lie within job.c_rows and job.c_columns. Bias and ReLU keep the order of
 * numbers, so they can follow the pooling. */
#include "finish.cl"

FUNCTION real sum_of_parts(SCOPE uint first) {
    const uint plane = job.height * job.width;
    real sum = 0, some = 0; /* two levels, so that many parts do not stall */
    ROLLED for (uint part = 0; part < job.parts; part++) {
        some += load_partials(first + part * plane);
        if (part % 64 == 63) {
            sum += some;
            some = 0;
        }
    }
    return sum + some;
}

FUNCTION void work(SCOPE uint group, uint thread) {
    const uint index = group * GROUP + thread, windows = job.height / job.members;
    const uint across = index % job.width, window = index / job.width % windows;
    const uint item = index / job.width / windows;
    const uint row = job.first_row / job.members + window, column = job.first_column + across;
    if (item < job.items && row < job.c_rows && column < job.c_columns) {
        const uint first = (item * job.parts * job.height + window * job.members) * job.width;
        real largest = -FLOAT_INFINITY;
        ROLLED for (uint member = 0; member < job.members; member++) {
            const real sum = sum_of_parts(PASS first + member * job.width + across);
            if (sum > largest || sum != sum) largest = sum;
        }
        finish(PASS item, row, column, largest);
    }
}
