/* The passes that the host runs. Their addresses are set. */
#ifndef KW_OPS_PLAN_HOST_PASSES_H
#define KW_OPS_PLAN_HOST_PASSES_H

#include "ops/plan/schedule.h"

kw_status kw_run_count(kw_device *device, const kw_pass *pass, kw_error *error);
kw_status kw_run_check(kw_device *device, const kw_pass *pass, kw_error *error);
kw_status kw_run_scatter(kw_device *device, const kw_pass *pass, kw_error *error);

#endif
