/* LLVM's bitstream: nested blocks of records. No abbreviations are used. */
#ifndef CLC_DXIL_BITSTREAM_H
#define CLC_DXIL_BITSTREAM_H

#include "base/job.h"

/* Start from one that has only its job. */
typedef struct bitstream {
    clc_job *job;
    uint32_t *words;
    uint32_t count;
    uint64_t pending;
    uint32_t pending_bits;
    uint32_t depth, open[4]; /* the word that will hold each open block's length */
} bitstream;

void bits_put(bitstream *stream, uint32_t value, uint32_t width);

void bits_enter(bitstream *stream, uint32_t block);
void bits_leave(bitstream *stream);

/* A record is its start, then exactly `count` operands. */
void bits_start(bitstream *stream, uint32_t code, size_t count);
void bits_operand(bitstream *stream, uint64_t operand);

/* A whole record: the operands, then the characters of `text`. */
void bits_record(bitstream *stream, uint32_t code, uint32_t count, const uint64_t *operands,
                 const char *text);

#define NUMBERS(...) CLC_COUNT(((uint64_t[]){__VA_ARGS__})), ((uint64_t[]){__VA_ARGS__})

#endif
