#include "devices/cpu/gemm/gemm.h"

#include "devices/cpu/gemm/ahead.h"
#include "devices/cpu/gemm/plan.h"
#include "devices/cpu/gemm/vector.h"

static kw_status multiply(kw_device *device, const kw_gemm_job *job, kw_error *error) {
    kw_cpu *cpu = (kw_cpu *)device;
    if (!job->strassen && job->n == 1) return kw_vector_product(cpu, job, false, error);
    if (!job->strassen && job->m == 1) {
        const kw_gemm_job turned = kw_gemm_transposed(job);
        return kw_vector_product(cpu, &turned, false, error);
    }
    if (kw_is_worth_summing_ahead(job)) return kw_multiply_summed_ahead(cpu, job, error);
    kw_product_plan plan;
    kw_product_plan_init(&plan, cpu->isa, job);
    return kw_product_spread(cpu, &plan, error);
}

static kw_status squared_norms(kw_device *device, const kw_norms_job *job, kw_error *error) {
    const kw_gemm_job product = {.items = job->items,
                                 .m = job->rows,
                                 .n = 1,
                                 .k = job->columns,
                                 .sums = job->sums,
                                 .a = job->x,
                                 .c = job->norms,
                                 .finish = {.alpha = 1},
                                 .counts = job->counts};
    return kw_vector_product((kw_cpu *)device, &product, true, error);
}

const kw_gemm_table kw_cpu_gemm = {multiply, squared_norms};
