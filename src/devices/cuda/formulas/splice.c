#include "devices/cuda/formulas/splice.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "devices/cuda/kernels.h"

static const char MARK[] = "//@";

bool kw_marker_is(const kw_marker *marker, const char *name) {
    return strcmp(marker->name, name) == 0;
}

/* The build of a template for the latest architecture that the GPU runs. */
static const char *find_template(const kw_splice *splice) {
    const kw_cuda_template *best = NULL;
    for (const kw_cuda_template *at = kw_cuda_built.templates; at->name; at++)
        if (strcmp(at->name, splice->name) == 0 && at->bits == 8 * kw_type_size(splice->type) &&
            at->capability <= splice->capability && (!best || at->capability > best->capability))
            best = at;
    assert(best);
    return (const char *)best->ptx;
}

/* Returns the start of the next word, or the end of the line. */
static const char *read_word(const char *at, char *word, size_t size) {
    const size_t length = strcspn(at, " \r\n");
    (void)snprintf(word, size, "%.*s", (int)length, at);
    return at + length + strspn(at + length, " ");
}

/* Returns the end of the marker's line. */
static const char *read_marker(const char *at, kw_marker *marker) {
    at = read_word(at + strlen(MARK), marker->name, sizeof marker->name);
    for (int i = 0; i < KW_COUNT_OF(marker->operands); i++)
        at = read_word(at, marker->operands[i], sizeof marker->operands[i]);
    return at;
}

static void write_setting(const kw_splice *splice, const kw_marker *marker, kw_text *text) {
    const kw_setting *setting = splice->settings;
    while (strcmp(setting->name, marker->operands[0]) != 0)
        setting++;
    kw_text_add(text, "mov.b32 %s, %d;", marker->operands[1], setting->value);
}

void kw_splice_kernel(const kw_splice *splice, kw_text *text) {
    const char *rest = find_template(splice);
    for (const char *mark; (mark = strstr(rest, MARK));) {
        kw_text_add(text, "%.*s", (int)(mark - rest), rest);
        kw_marker marker;
        rest = read_marker(mark, &marker);
        if (kw_marker_is(&marker, "setting"))
            write_setting(splice, &marker, text);
        else
            splice->write(splice, &marker, text);
    }
    kw_text_add(text, "%s", rest);
}

void kw_splice_describe(const kw_splice *splice, kw_text *text) {
    kw_text_add(text, "  PTX for the template \"%s\", with", splice->name);
    for (int i = 0; i < KW_COUNT_OF(splice->settings) && splice->settings[i].name; i++)
        kw_text_add(text, " %s=%d", splice->settings[i].name, splice->settings[i].value);
    kw_text_add(text, "\n");

    /* The copies of a marker in an unrolled loop differ only in their registers. */
    kw_marker marker, shown = {0};
    for (const char *at = find_template(splice); (at = strstr(at, MARK));) {
        at = read_marker(at, &marker);
        if (kw_marker_is(&marker, "setting") || kw_marker_is(&marker, shown.name)) continue;
        kw_text_add(text, "  //@%s\n", marker.name);
        splice->write(splice, &marker, text);
        shown = marker;
    }
}
