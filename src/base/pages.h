/* The pages of mapped files, the memory that the machine has for them, and pages that a fork wipes.
 */
#ifndef KW_BASE_PAGES_H
#define KW_BASE_PAGES_H

#include <stdint.h>

/* In bytes; INT64_MAX if the system does not say. */
int64_t kw_physical_memory(void);

/* A hint that these bytes will be read soon. */
void kw_pages_expect(const char *first, int64_t bytes);

/* Takes the pages that hold these bytes out of the process's memory. They must be of a shared
 * mapping, which loses nothing by it. */
void kw_pages_drop(const char *first, int64_t bytes);

/* A page of zeros, which is all zeros again in the child of every fork. NULL if the system has
 * none.
 */
void *kw_wiped_page_create(void);

/* Accepts NULL. */
void kw_wiped_page_destroy(void *page);

#endif
