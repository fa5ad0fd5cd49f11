#include "devices/d3d12/clc/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "base/sizes.h"

/* One of OpenCL's: %[flags][width][.precision][vN][length]letter. */
typedef struct conversion {
    const char *style; /* what C shares: the flags, width and precision */
    int style_length, lanes;
    int bytes; /* that the length asks for, or 0 */
    char letter;
} conversion;

/* `*at` is just past the percent sign, and is left past the letter. */
static conversion read_conversion(const char **at) {
    conversion self = {*at, (int)strspn(*at, "-+ #0123456789."), 1, 0, 0};
    *at += self.style_length;
    if (**at == 'v') {
        char *end;
        self.lanes = (int)kw_min(kw_max(strtol(*at + 1, &end, 10), 1), 16);
        *at = end;
    }
    const size_t length = strspn(*at, "hl");
    if (length) self.bytes = **at == 'l' ? 8 : length == 1 ? 2 : (*at)[1] == 'h' ? 1 : 4;
    self.letter = (*at)[length];
    *at += length + (self.letter != '\0');
    return self;
}

static void add_lane(kw_text *text, const conversion *how, const char *data, int size) {
    char format[64];
    uint64_t bits = 0;
    memcpy(&bits, data, (size_t)size);
    const bool is_real = strchr("fFeEgGaA", how->letter), is_signed = strchr("di", how->letter);
    (void)snprintf(format, sizeof format, "%%%.*s%s%c",
                   how->style_length > 40 ? 0 : how->style_length, how->style,
                   is_real || how->letter == 'c' ? "" : "ll", how->letter);
    if (is_real) {
        float real; /* which a double's slot holds too */
        memcpy(&real, &bits, sizeof real);
        kw_text_add(text, format, size == 2 ? (double)kw_half_to_float((uint16_t)bits) : real);
    } else if (how->letter == 'c') {
        kw_text_add(text, format, (int)(unsigned char)bits);
    } else {
        const uint64_t top = (uint64_t)1
                             << (8 * (how->bytes ? kw_min(how->bytes, size) : size) - 1);
        bits &= top | (top - 1);
        kw_text_add(text, format, (unsigned long long)(is_signed ? (bits ^ top) - top : bits));
    }
}

static const char *add_literal(kw_text *text, const conversion *how, const char *previous) {
    char format[64];
    const char *literal = previous + strlen(previous) + 1;
    (void)snprintf(format, sizeof format, "%%%.*ss", how->style_length > 40 ? 0 : how->style_length,
                   how->style);
    kw_text_add(text, format, literal);
    return literal;
}

/* What does not match its format, which OpenCL leaves undefined, prints as a question mark. */
static void add_record(kw_text *text, const struct clc_printf_info *info, const char *data) {
    const char *at = info->str, *literal = info->str;
    for (unsigned next = 0;;) {
        const int plain = (int)strcspn(at, "%");
        kw_text_add(text, "%.*s", plain, at);
        if (!at[plain]) return;
        at += plain + 1;
        conversion how = read_conversion(&at);
        if (how.letter == '%' || !how.letter || next == info->num_args) {
            kw_text_add(text, "%c", how.letter == '%' ? '%' : '?');
            continue;
        }
        const int size = (int)info->arg_sizes[next++],
                  lane_size = size / (how.lanes == 3 ? 4 : how.lanes);
        if (how.letter == 'p') how = (conversion){"#", 1, 1, 0, 'x'};
        if (how.letter == 's')
            literal = add_literal(text, &how, literal);
        else if (!strchr("diouxXcfFeEgGaA", how.letter) || lane_size < 1 || lane_size > 8)
            kw_text_add(text, "?");
        else
            for (int lane = 0; lane < how.lanes; lane++) {
                if (lane) kw_text_add(text, ",");
                add_lane(text, &how, data + (ptrdiff_t)lane * lane_size, lane_size);
            }
        data += kw_round_up(size, 4);
    }
}

void kw_clc_decode_prints(const struct clc_dxil_metadata *metadata, const char *buffer,
                          int64_t bytes, kw_text *text) {
    for (int64_t at = KW_FIRST_RECORD; at + 4 <= bytes;) {
        uint32_t index;
        memcpy(&index, buffer + at, sizeof index);
        if (index == 0 || index > metadata->printf.info_count) return; /* the buffer was full */
        const struct clc_printf_info *info = &metadata->printf.infos[index - 1];
        const char *data = buffer + (at += 4);
        for (unsigned i = 0; i < info->num_args; i++)
            at += kw_round_up(info->arg_sizes[i], 4);
        if (at <= bytes) add_record(text, info, data);
    }
}
