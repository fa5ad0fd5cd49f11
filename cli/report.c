#include "report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *held_complaint;
static bool is_silent;

void hold_reports(char *complaint, bool silent) {
    held_complaint = complaint;
    is_silent = silent;
}

static void print_line(const char *prefix, const char *format, va_list arguments) {
    if (is_silent) return;
    (void)fputs(prefix, stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!held_complaint)
        print_line("kernweld: ", format, arguments);
    else if (!*held_complaint)
        (void)vsnprintf(held_complaint, KW_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
}

outcome check(kw_context *context, kw_status status) {
    if (!status) return SUCCESS;
    char message[KW_MESSAGE_SIZE];
    kw_context_message(context, message, sizeof message);
    return fail("%s", message);
}

outcome explain(kw_context *context) {
    const int64_t size = kw_context_explain(context, NULL, 0);
    char *text = allocate(size, 1, 1);
    if (!text) return FAILURE;
    (void)kw_context_explain(context, text, size);
    const size_t length = strlen(text);
    note("%.*s", (int)length - (length > 0 && text[length - 1] == '\n'), text);
    free(text);
    return SUCCESS;
}

void *allocate(int64_t rows, int64_t columns, int64_t element_size) {
    const bool fits = columns == 0 || rows < INT64_MAX / element_size / columns;
    void *block = fits ? calloc((size_t)(rows * columns + 1), (size_t)element_size) : NULL;
    if (!block) complain("out of memory for %" PRId64 " x %" PRId64 " values", rows, columns);
    return block;
}
