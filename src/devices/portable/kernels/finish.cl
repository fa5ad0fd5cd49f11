/* How a product's sum becomes an element of c: see kw_finish, and for POOLS kw_conv_job. */

FUNCTION uint offset_in_c(SCOPE uint item, uint row, uint column) {
#if WINDOWS
    const uint strip = row / job.windows_x;
    return strip / job.windows_y * job.c_item + strip % job.windows_y * job.c_strip +
           row % job.windows_x * job.c_row + column;
#else
    return item * job.c_item + row * job.c_row + column * job.c_column;
#endif
}

FUNCTION void finish(SCOPE uint item, uint row, uint column, real sum) {
    const uint at = offset_in_c(PASS item, row, column);
    real value = job.alpha * sum;
    if (job.beta != 0) value += job.beta * (real)load_c(at);
    if (job.biased != 0)
        value += (real)load_bias(item * job.bias_item + row * job.bias_row +
                                 column * job.bias_column);
    if (job.relu != 0 && value < 0) value = 0;
    store_c(at, value);
}
