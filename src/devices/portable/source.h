/* Writes the text that a backend compiles: declarations for one call, then a kernel of kernels/
 * with all that it includes. kernels/dialect.cl lists the names that a kernel gets. */
#ifndef KW_DEVICES_PORTABLE_SOURCE_H
#define KW_DEVICES_PORTABLE_SOURCE_H

#include "base/text.h"
#include "base/view.h"
#include "kernweld_kernel.h"

/* Element types beside kw_type's: unsigned, of 32 and of 16 bits. */
enum { KW_WORD = KW_I64 + 1, KW_U16 };

static inline int64_t kw_element_size(kw_type type) {
    return type == KW_WORD ? 4 : type == KW_U16 ? 2 : kw_type_size(type);
}

/* Each but a setting and a list is a field of `job`. */
typedef enum {
    KW_ENTRY_SETTING, /* its form is its value */
    KW_ENTRY_COUNT,
    KW_ENTRY_LIST,   /* its form is how many items follow */
    KW_ENTRY_ITEM,   /* its form is its position */
    KW_ENTRY_NUMBER, /* its form is its type */
    KW_ENTRY_ARRAY   /* likewise; the field is where element 0 lies in its buffer */
} kw_entry_kind;

/* The text depends on the first group alone. */
typedef struct kw_entry {
    char name[24];
    kw_entry_kind kind;
    int32_t form, slot;

    uint64_t bits; /* the field's */
    const char *data;
    int64_t low, high;
} kw_entry;

typedef struct kw_blueprint {
    kw_language language;
    const char *kernel;
    const char *formula; /* what `#include "formula"` stands for */
    const kw_entry *entries;
    int32_t entry_count, slots;
    bool job_in_buffer; /* OpenCL only: the fields follow the slots as one more buffer */
} kw_blueprint;

void kw_source_write(const kw_blueprint *blueprint, kw_text *text);

/* The files of kernels/, which the build embeds. The list ends with a NULL name. */
typedef struct kw_kernel_file {
    const char *name;
    const unsigned char *text;
} kw_kernel_file;

extern const kw_kernel_file kw_kernel_files[];

#endif
