/* Handles that can be told from stale ones without a global list. A handle is the address of a
 * block, with a tag in its spare bits, and the block starts with a copy of it while it lives. */
#ifndef DML_HANDLE_H
#define DML_HANDLE_H

#include "WarriorDML.h"

/* `block` is the first member of a struct. */
void dml_handle_issue(DmlHandle *block);
void dml_handle_revoke(DmlHandle *block);

/* The block, or NULL. It is safe for any number. */
void *dml_handle_find(DmlHandle handle);

#endif
