#include "launch.h"

enum { MOST_THREADS = 65535 * DML_GROUP }; /* of one dispatch, in Direct3D */

static bool clash(const dml_operand *a, const dml_operand *b) {
    return a->handle == b->handle && (a->use | b->use) & WRITTEN && !(a->use & b->use & SHARED);
}

static bool fit(const dml_context *self, const dml_operand *operands) {
    for (int i = 0; i < DML_SLOTS && operands[i].length > 0; i++) {
        if ((double)dml_length(self, operands[i].handle) < operands[i].length) return false;
        for (int j = 0; j < i; j++)
            if (clash(&operands[i], &operands[j])) return false;
    }
    return true;
}

/* A slot that is not used gets the first buffer again. */
static kw_status bind(const dml_context *self, const dml_operand *operands) {
    kw_status status = KW_OK;
    for (int i = 0; i < DML_SLOTS && !status; i++) {
        const dml_operand *operand = &operands[operands[i].length > 0 ? i : 0];
        status = kw_kernel_bind(self->kernel, i, dml_buffer(self, operand->handle),
                                operand->use & WRITTEN ? KW_KERNEL_WRITES : KW_KERNEL_READS);
    }
    return status;
}

int dml_launch(dml_context *self, dml_job job, const dml_operand operands[DML_SLOTS]) {
    if (!self || !fit(self, operands)) return 0;
    kw_status status = bind(self, operands);
    job.end = (uint)operands[0].length;
    for (job.first = 0; job.first < job.end && !status; job.first += MOST_THREADS) {
        const int64_t left = job.end - job.first, group = DML_GROUP;
        const int64_t count =
            left < MOST_THREADS ? (left + group - 1) / group * group : MOST_THREADS;
        status = kw_kernel_set(self->kernel, DML_SLOTS, &job, sizeof job);
        if (!status) status = kw_kernel_launch(self->kernel, 1, &count, &group, NULL);
    }
    return dml_went_well(self, status);
}
