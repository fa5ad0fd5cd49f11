#include "program.h"

/* clang-format off */
#include "kernels/dialect.h"
#include "kernels/job.h"
#include "kernels/layers.h"
#include "kernels/entry.h"
/* clang-format on */

/* The build embeds these. One that it had no compiler for is empty, and so is refused. */
extern const unsigned char dml_source[], dml_dxbc[], dml_ptx[];
extern const long long dml_source_size, dml_dxbc_size, dml_ptx_size;

static void KW_CALL run_on_cpu(void *const *arguments, const int64_t *first, const int64_t *end) {
    const dml_job job = *(const dml_job *)arguments[DML_SLOTS];
    for (int64_t t = first[0]; t < end[0]; t++)
        run(job.first + (uint)t, job, arguments[0], arguments[1], arguments[2], arguments[3],
            arguments[4]);
}

kw_kernel *dml_program_build(kw_context *device) {
    const kw_c_function function = run_on_cpu;
    const struct {
        kw_language language;
        const void *code;
        int64_t size;
    } forms[] = {
        {KW_HLSL, dml_source, dml_source_size}, /* Windows' own compiler comes first */
        {KW_DXBC, dml_dxbc, dml_dxbc_size},     {KW_OPENCL_C, dml_source, dml_source_size},
        {KW_PTX, dml_ptx, dml_ptx_size},        {KW_C_FUNCTION, &function, sizeof function},
    };
    kw_kernel *kernel = NULL;
    for (size_t i = 0; i < sizeof forms / sizeof *forms && !kernel; i++)
        (void)kw_kernel_create(device, forms[i].language, forms[i].code, forms[i].size, "warrior",
                               NULL, &kernel);
    return kernel;
}
