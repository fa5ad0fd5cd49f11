/* Writes a program as PTX, for one lane or for several at once. A lane is an element or a pair of
 * one thread.
 *
 * The kernel's *words* are 64 bits each: the scalars, then each table's address and count, then
 * whatever its leaves need. */
#ifndef KW_DEVICES_CUDA_FORMULAS_PTX_H
#define KW_DEVICES_CUDA_FORMULAS_PTX_H

#include "devices/cuda/formulas/splice.h"
#include "devices/map.h"

typedef struct kw_ptx {
    kw_text *text;
    const kw_program *program;
    int32_t lanes;
    const char *words; /* a register with their address, or NULL: they are the first parameter */
    /* Defines every lane of an INPUT, COLUMN or FOLD. */
    void (*leaf)(const struct kw_ptx *ptx, int32_t value);
    const kw_splice *splice;
    const kw_marker *marker;
} kw_ptx;

/* Adds a line, in which ## becomes the width of the program's type. */
void kw_ptx_add(const kw_ptx *ptx, const char *format, ...) KW_PRINTF(2, 3);

/* A number's lane is in the register %v<slot>. */
int32_t kw_ptx_slot(const kw_ptx *ptx, int32_t value, int32_t lane);

/* Loads word `index` into a 64-bit register. */
void kw_ptx_word(const kw_ptx *ptx, const char *to, int64_t index);

/* Opens a scope and computes the program, leaving %address, %word and %flag free for use. One lane
 * takes the rare regions where it must. Several never do: they set %rare if they should have. */
void kw_ptx_begin(const kw_ptx *ptx);
void kw_ptx_end(const kw_ptx *ptx);

bool kw_ptx_has_rare(const kw_program *program);

/* The instructions that a lane usually runs, but for constants and scalars. */
int64_t kw_ptx_cost(const kw_program *program);

/* Whether the driver soon compiles that many copies of the program. */
bool kw_ptx_unrolls(const kw_program *program, int32_t copies);

int64_t kw_uniform_words(const kw_program *program);
void kw_uniforms_pack(const kw_program *program, const kw_uniforms *uniforms, uint64_t *words);

#endif
