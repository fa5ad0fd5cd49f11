/* MD5's rounds (RFC 1321), with the container format's own padding. */
#include <math.h>
#include <string.h>

#include "dxil/shader.h"

static void absorb(uint32_t state[4], const uint32_t sines[64], const void *block) {
    static const uint8_t TURNS[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t FIRST[4] = {0, 1, 5, 0}, STRIDE[4] = {1, 5, 3, 7};
    uint32_t words[16], a = state[0], b = state[1], c = state[2], d = state[3];
    memcpy(words, block, sizeof words);
    for (uint32_t i = 0; i < 64; i++) {
        const uint32_t round = i / 16, turn = TURNS[round][i % 4];
        const uint32_t mixed[4] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
        const uint32_t sum =
            a + mixed[round] + sines[i] + words[(FIRST[round] + STRIDE[round] * i) % 16];
        a = d, d = c, c = b;
        b += sum << turn | sum >> (32 - turn);
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

void dx_digest(const uint8_t *bytes, uint32_t size, uint32_t digest[4]) {
    uint32_t sines[64], last[16] = {0};
    for (int i = 0; i < 64; i++)
        sines[i] = (uint32_t)(fabs(sin(i + 1)) * 0x1p32);
    memcpy(digest, (uint32_t[]){0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476}, 16);
    const uint32_t rest = size % 64;
    for (uint32_t at = 0; at < size - rest; at += 64)
        absorb(digest, sines, bytes + at);

    /* The last block starts and ends with the length. The rest lies between, if it fits. */
    uint8_t *tail = (uint8_t *)(rest < 56 ? last + 1 : last);
    memcpy(tail, bytes + size - rest, rest);
    tail[rest] = 0x80;
    if (rest >= 56) {
        absorb(digest, sines, last);
        memset(last, 0, sizeof last);
    }
    last[0] = size << 3;
    last[15] = size << 1 | 1;
    absorb(digest, sines, last);
}
