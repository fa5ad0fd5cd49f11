/* What the operating system says about this process. */
#ifndef KW_BASE_SYSTEM_H
#define KW_BASE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

int64_t kw_process_id(void);

/* The CPUs that affinity and the container's quota allow; at least 1. */
int32_t kw_usable_cpus(void);

/* Linux only: `cpus`, cut to the tightest CPU quota, rounded up, of the control groups that the
 * file `membership` lists (as /proc/self/cgroup does) and of their parents, all mounted at `root`.
 */
int32_t kw_cpus_within_quota(int32_t cpus, const char *membership, const char *root);

/* False if no driver could reach a GPU from here. */
bool kw_may_have_gpu(void);

/* A hint that saves page faults and TLB misses on a large block. */
void kw_prefer_large_pages(void *block, int64_t bytes);

#endif
