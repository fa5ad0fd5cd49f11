#include "dxil/bitstream.h"

#include <string.h>

enum { END_BLOCK, ENTER_BLOCK, UNABBREVIATED = 3, KIND_BITS = 2 };

void bits_put(bitstream *stream, uint32_t value, uint32_t width) {
    stream->pending |= (uint64_t)value << stream->pending_bits;
    stream->pending_bits += width;
    if (stream->pending_bits < 32) return;
    CLC_APPEND(stream->job, stream->words, stream->count, (uint32_t)stream->pending);
    stream->pending >>= 32;
    stream->pending_bits -= 32;
}

/* In chunks whose top bit says that another follows. */
static void put_variable(bitstream *stream, uint64_t value, uint32_t width) {
    const uint32_t more = 1U << (width - 1);
    for (; value >= more; value >>= width - 1)
        bits_put(stream, (uint32_t)(value & (more - 1)) | more, width);
    bits_put(stream, (uint32_t)value, width);
}

static void finish_word(bitstream *stream) {
    if (stream->pending_bits) bits_put(stream, 0, 32 - stream->pending_bits);
}

void bits_enter(bitstream *stream, uint32_t block) {
    bits_put(stream, ENTER_BLOCK, KIND_BITS);
    put_variable(stream, block, 8);
    put_variable(stream, KIND_BITS, 4);
    finish_word(stream);
    stream->open[stream->depth++] = stream->count;
    bits_put(stream, 0, 32);
}

void bits_leave(bitstream *stream) {
    bits_put(stream, END_BLOCK, KIND_BITS);
    finish_word(stream);
    const uint32_t length_word = stream->open[--stream->depth];
    stream->words[length_word] = stream->count - length_word - 1;
}

void bits_start(bitstream *stream, uint32_t code, size_t count) {
    bits_put(stream, UNABBREVIATED, KIND_BITS);
    put_variable(stream, code, 6);
    put_variable(stream, count, 6);
}

void bits_operand(bitstream *stream, uint64_t operand) {
    put_variable(stream, operand, 6);
}

void bits_record(bitstream *stream, uint32_t code, uint32_t count, const uint64_t *operands,
                 const char *text) {
    bits_start(stream, code, count + strlen(text));
    for (uint32_t i = 0; i < count; i++)
        bits_operand(stream, operands[i]);
    for (; *text; text++)
        bits_operand(stream, (uint8_t)*text);
}
