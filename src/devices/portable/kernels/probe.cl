/* For the host to see whether a multiply-add rounds once. */
FUNCTION void work(SCOPE uint group, uint thread) {
    if (thread == 0) store_result(0, MULTIPLY_ADD(job.a, job.b, job.c));
}
