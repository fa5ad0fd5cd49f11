/* Memory for generated code. It is never writable and executable at once. */
#ifndef KW_BASE_EXECUTABLE_H
#define KW_BASE_EXECUTABLE_H

#include <stdint.h>

/* Returns a copy of `code` that starts a page and can be run, or NULL if the system refuses. */
void *kw_executable_create(const void *code, int64_t bytes);

/* Accepts NULL. */
void kw_executable_destroy(void *copy, int64_t bytes);

#endif
