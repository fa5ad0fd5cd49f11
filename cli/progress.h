/* Long work: its clock, its progress bar, and stopping it with Ctrl-C. */
#ifndef KW_CLI_PROGRESS_H
#define KW_CLI_PROGRESS_H

#include "base/thread.h"
#include "report.h"

/* From now on Ctrl-C, SIGTERM and SIGHUP ask the command to stop, so that it can clean up. A second
 * Ctrl-C ends it at once. */
void catch_interrupts(void);

bool was_interrupted(void);

/* A failure, once one of them has come. */
outcome check_interrupt(void);

/* Dies of the signal that came, if any, so that a calling shell stops too. */
void pass_on_interrupt(void);

double seconds_now(void);

/* A thread that draws the bar, on a terminal only, and cancels the work on an interrupt. */
typedef struct progress {
    kw_context *context;
    kw_thread thread;
    kw_mutex mutex;
    kw_condition wake;
    bool ended;
    double start;
} progress;

outcome progress_begin(progress *self, kw_context *context);

/* Waits for the work, unless `status`, of the call that queued it, is a failure. Then erases the
 * bar, and gives the work's outcome. */
outcome progress_end(progress *self, kw_status status);

#endif
