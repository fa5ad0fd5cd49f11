#include <fcntl.h>
#include <io.h>
#include <signal.h>
#include <stdio.h>

#include "base/windows/wide.h"
#include "report.h"
#include "system.h"

#if defined(__MINGW32__)
/* The * of a formula must match no files. */
int _dowildcard = 0; /* NOLINT(bugprone-reserved-identifier): the runtime's name */
#endif

/* Each handler is called once. The same signal then ends the process. */
void handle_stop_signals(void (*handler)(int number)) {
    (void)signal(SIGINT, handler);
    (void)signal(SIGBREAK, handler);
}

/* Opening a pipe to ask would use it up, so its name must tell. */
bool is_plain_file(const char *path) {
    return strcmp(path, "-") != 0 && strncmp(path, "\\\\.\\", 4) != 0 &&
           strncmp(path, "//./", 4) != 0 && strcasecmp(path, "con") != 0;
}

bool errors_go_to_a_terminal(void) {
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

static int run_in_utf8(int count, wchar_t **wide) {
    char **values = allocate(count, 1, sizeof *values);
    int converted = 0;
    while (values && converted < count && (values[converted] = kw_wide_to_utf8(wide[converted])))
        converted++;
    if (values && converted < count) complain("argument %d: %s", converted, strerror(errno));
    const int result = converted == count ? run_command(count, values) : FAILURE;
    while (converted > 0)
        free(values[--converted]);
    free(values);
    return result;
}

int wmain(int count, wchar_t **wide);

int wmain(int count, wchar_t **wide) {
    /* Lines end as they do in the files that we write. */
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
    const UINT code_page = GetConsoleOutputCP(); /* the console outlives us */
    (void)SetConsoleOutputCP(CP_UTF8);
    const int result = run_in_utf8(count, wide);
    (void)SetConsoleOutputCP(code_page);
    return result;
}
