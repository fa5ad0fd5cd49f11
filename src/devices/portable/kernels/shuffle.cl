/* The row at a position of kw_shuffle. The list `leaps` has its step times 1, 2^8 and 2^16, modulo
 * job.shuffled rows, so that nothing overflows. */
FUNCTION uint row_at(SCOPE uint position) {
    const uint leaps[3] = leaps_list;
    const uint far = (position & 0xFFU) * leaps[0] + (position >> 8 & 0xFFU) * leaps[1] +
                     (position >> 16) * leaps[2];
    return far % job.shuffled;
}
