/* Fills the markers of a template, a file of templates/ that the build has compiled to PTX. */
#ifndef KW_DEVICES_CUDA_FORMULAS_SPLICE_H
#define KW_DEVICES_CUDA_FORMULAS_SPLICE_H

#include "base/text.h"
#include "base/view.h"

/* A line `//@name operand...`. The operands are the template's registers, but for a setting's name.
 */
typedef struct kw_marker {
    char name[16];
    char operands[20][16];
} kw_marker;

typedef struct kw_setting {
    const char *name;
    int32_t value;
} kw_setting;

/* All that makes a kernel's text. */
typedef struct kw_splice {
    const char *name; /* of the template */
    kw_type type;
    int32_t capability;
    kw_setting settings[6];
    /* Adds the code for any other marker. It must read a marker's inputs before it writes the
     * outputs, which may share their registers. */
    void (*write)(const struct kw_splice *splice, const kw_marker *marker, kw_text *text);
    const void *recipe;
    int32_t rank; /* of a map */
} kw_splice;

bool kw_marker_is(const kw_marker *marker, const char *name);

/* Adds the whole kernel. */
void kw_splice_kernel(const kw_splice *splice, kw_text *text);

/* Adds only the generated code, for a reader. */
void kw_splice_describe(const kw_splice *splice, kw_text *text);

#endif
