#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"
#include "system.h"

void handle_stop_signals(void (*handler)(int number)) {
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
        action.sa_handler = handler;
        (void)sigaction(numbers[i], &action, NULL);
    }
}

bool is_plain_file(const char *path) {
    struct stat about;
    return strcmp(path, "-") != 0 && stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool errors_go_to_a_terminal(void) {
    return isatty(STDERR_FILENO);
}

/* Keeps our own files from taking the number of a standard stream that is closed. Using the stream
 * still fails, as each stand-in is open in the wrong direction. */
static void hold_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int count, char **values) {
    hold_standard_streams();
    /* A closed pipe or a size limit is then a failed write, after which drafts are removed. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    return run_command(count, values);
}
