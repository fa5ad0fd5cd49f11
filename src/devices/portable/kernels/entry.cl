/* Follows every kernel. A long call comes as several dispatches, each from its own first group. */
#if OPENCL
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(BUFFERS JOB_PARAMETER) {
#ifdef BOARD_SIZE
    local real board_memory[BOARD_SIZE] __attribute__((aligned(32)));
#else
    local void *board_memory = 0;
#endif
    JOB_SPACE const job_fields *job_at = JOB_ADDRESS;
    work(PASS job.first_group + (uint)get_group_id(0), (uint)get_local_id(0));
}
#else
[numthreads(256, 1, 1)] void run(uint3 group : SV_GroupID, uint3 thread : SV_GroupThreadID) {
    work(job.first_group + group.x, thread.x);
}
#endif
