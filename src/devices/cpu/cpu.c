#include "devices/cpu/cpu.h"

#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "devices/cpu/formulas/map.h"
#include "devices/cpu/formulas/pairwise.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/kernel.h"
#include "devices/cpu/kmeans/kmeans.h"
#include "devices/cpu/mlp/mlp.h"
#include "devices/cpu/search/search.h"
#include "runtime/pool.h"

static void drop_scratch(kw_cpu *cpu) {
    kw_free(cpu->scratch);
    cpu->scratch = NULL;
}

char *kw_cpu_borrow(kw_cpu *cpu, int64_t bytes, kw_error *error) {
    if (cpu->scratch && cpu->scratch_bytes >= bytes) return cpu->scratch;
    drop_scratch(cpu);
    cpu->scratch_bytes = bytes;
    return cpu->scratch = kw_allocate(cpu->device.host.memory, bytes, error);
}

void kw_cpu_return(kw_cpu *cpu) {
    if (cpu->scratch_bytes > kw_min(16 * KW_MIB, cpu->device.host.memory->limit / 16))
        drop_scratch(cpu);
}

static void close_cpu(kw_device *device) {
    drop_scratch((kw_cpu *)device);
    kw_free(device);
}

static void abandon(kw_device *device) {
    ((kw_cpu *)device)->scratch = NULL;
}

static const kw_device_table table = {.close = close_cpu,
                                      .abandon = abandon,
                                      .search = &kw_cpu_search,
                                      .kmeans = &kw_cpu_kmeans,
                                      .map = &kw_cpu_map,
                                      .pairwise = &kw_cpu_pairwise,
                                      .gemm = &kw_cpu_gemm,
                                      .conv = &kw_cpu_conv,
                                      .training = &kw_cpu_training,
                                      .mlp = &kw_cpu_mlp,
                                      .kernel = &kw_cpu_kernel};

static void label(const kw_isa *isa, int32_t threads, char *name, char *description) {
    (void)snprintf(name, KW_DEVICE_NAME_SIZE, "cpu:%s", isa->name);
    (void)snprintf(description, KW_DEVICE_DESCRIPTION_SIZE, "%s, %d thread%s", isa->description,
                   threads, threads == 1 ? "" : "s");
}

/* Each instruction set that is present is listed as a device, so that each can be tested. */
static kw_status describe(int32_t ordinal, char name[KW_DEVICE_NAME_SIZE],
                          char description[KW_DEVICE_DESCRIPTION_SIZE], kw_error *error) {
    for (const kw_isa *isa = kw_isas; isa->name; isa++) {
        if (isa->is_present() && ordinal-- == 0) {
            label(isa, kw_usable_cpus(), name, description);
            return KW_OK;
        }
    }
    return kw_fail(error, KW_LIMIT, "there are no more instruction sets");
}

static kw_status open_cpu(const char *variant, const kw_context_options *options,
                          const kw_host *host, kw_device **device, kw_error *error) {
    const kw_isa *isa = kw_isas;
    while (isa->name && (variant ? strcmp(variant, isa->name) != 0 : !isa->is_present()))
        isa++;
    if (!isa->name)
        return kw_fail(error, KW_INVALID,
                       "unknown device \"cpu:%.100s\": this build has no such instruction set",
                       variant);
    if (!isa->is_present())
        return kw_fail(error, KW_UNAVAILABLE, "cpu:%s needs %s, which this processor lacks",
                       isa->name, isa->description);
    if (options->adopt_stream)
        return kw_fail(error, KW_UNSUPPORTED, "adopt_stream is set, but the CPU has no streams");

    kw_cpu *cpu = kw_allocate(host->memory, sizeof *cpu, error);
    if (!cpu) return KW_NO_MEMORY;
    *cpu = (kw_cpu){.device = {.table = &table, .host = *host}, .isa = isa};
    label(isa, kw_pool_size(host->pool), cpu->device.name, cpu->device.description);
    *device = &cpu->device;
    return KW_OK;
}

const kw_device_kind kw_cpu_kind = {"cpu", describe, open_cpu};
