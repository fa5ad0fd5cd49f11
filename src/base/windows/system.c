#include "base/system.h"

#include <windows.h>

#include "base/sizes.h"

int64_t kw_process_id(void) {
    return GetCurrentProcessId();
}

static int64_t cpus_of_affinity(int64_t all) {
    DWORD_PTR allowed, present;
    /* The masks are 0 for a process that spans several processor groups. */
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) || !allowed) return all;
    int64_t count = 0;
    for (; allowed; allowed &= allowed - 1)
        count++;
    return count;
}

/* A container caps its job at a share of the whole machine, in hundredths of a percent. */
static int64_t cpus_of_quota(int64_t all) {
    const DWORD capped = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION control = {0};
    if (!QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &control,
                                   sizeof control, NULL) ||
        control.ControlFlags != capped)
        return all;
    return kw_ceil_div(all * control.CpuRate, 10000);
}

int32_t kw_usable_cpus(void) {
    const int64_t all = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return (int32_t)kw_max(kw_min(cpus_of_affinity(all), cpus_of_quota(all)), 1);
}

/* Large pages take a privilege here, and must be asked for when the memory is allocated. */
void kw_prefer_large_pages(void *block, int64_t bytes) {
    (void)block;
    (void)bytes;
}

bool kw_may_have_gpu(void) {
    return true;
}
