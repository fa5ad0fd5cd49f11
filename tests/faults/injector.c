#undef _FORTIFY_SOURCE /* which would define some of these functions inline */
#include "faults/injector.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic int planned_kind, planned_manner;
static _Atomic int64_t planned_turn, turns, live, threads;
static atomic_bool is_let_in, is_from_variable;

/* What the C library allocates for threads it keeps for the next ones. */
static _Thread_local bool is_exempt __attribute__((tls_model("initial-exec")));

static struct { uintptr_t first, end; } own_code[16];
static int own_count;

void plan_fault(fault_kind kind, int64_t turn, fault_manner manner) {
    planned_kind = kind;
    planned_manner = manner;
    planned_turn = turn;
    turns = 0;
}

void let_faults_in(bool in) {
    is_let_in = in;
}

bool fault_has_struck(void) {
    return turns >= planned_turn;
}

bool fault_strikes(fault_kind kind) {
    if (!is_let_in || planned_kind != (int)kind) return false;
    const int64_t turn = ++turns;
    if (turn == planned_turn && planned_manner == BY_KILLING) (void)raise(SIGKILL);
    return turn == planned_turn || (turn > planned_turn && planned_manner == FROM_THEN_ON);
}

int64_t live_allocations(void) {
    return live;
}

int64_t live_threads(void) {
    return threads;
}

static int note_own_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    if (*object->dlpi_name && !strstr(object->dlpi_name, "libkernweld")) return 0;
    for (int i = 0; i < object->dlpi_phnum && own_count < 16; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        own_code[own_count].first = object->dlpi_addr + segment->p_vaddr;
        own_code[own_count].end = own_code[own_count].first + segment->p_memsz;
        own_count++;
    }
    return 0;
}

__attribute__((constructor)) static void start(void) {
    (void)dl_iterate_phdr(note_own_code, NULL);
    char *text = getenv("KERNWELD_FAULT");
    if (!text) return;
    const long kind = strtol(text, &text, 10), turn = strtol(text, &text, 10);
    plan_fault((fault_kind)kind, turn, (fault_manner)strtol(text, NULL, 10));
    is_let_in = is_from_variable = true;
}

__attribute__((destructor)) static void finish(void) {
    is_let_in = false;
    if (is_from_variable && !fault_has_struck()) _exit(NEVER_STRUCK);
}

/* The definition that ours hides: a sanitizer's, or the C library's. */
#define REAL(name)                                                                                 \
    __extension__({                                                                                \
        static _Atomic(void *) next;                                                               \
        if (!next) next = dlsym(RTLD_NEXT, #name);                                                 \
        (__typeof__(name) *)next;                                                                  \
    })

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* ---- Memory and threads ---- */

#define CALLER ((uintptr_t)__builtin_return_address(0))

static bool counts(uintptr_t caller) {
    if (is_exempt) return false;
    for (int i = 0; i < own_count; i++)
        if (caller >= own_code[i].first && caller < own_code[i].end) return true;
    return planned_kind != OWN_ALLOCATIONS;
}

static bool refuses(uintptr_t caller) {
    if (!counts(caller) || !(fault_strikes(ALLOCATIONS) || fault_strikes(OWN_ALLOCATIONS)))
        return false;
    errno = ENOMEM;
    return true;
}

static void *granted(void *block, uintptr_t caller) {
    if (block && counts(caller)) live++;
    return block;
}

void *malloc(size_t size) {
    return refuses(CALLER) ? NULL : granted(REAL(malloc)(size), CALLER);
}

void *calloc(size_t count, size_t size) {
    return refuses(CALLER) ? NULL : granted(REAL(calloc)(count, size), CALLER);
}

void *realloc(void *block, size_t size) {
    if (refuses(CALLER)) return NULL;
    return block ? REAL(realloc)(block, size) : granted(REAL(realloc)(NULL, size), CALLER);
}

void free(void *block) {
    static _Thread_local bool is_seeking __attribute__((tls_model("initial-exec")));
    static _Atomic(void (*)(void *)) real;
    if (!real) { /* dlsym may itself free the text of an earlier error */
        if (is_seeking) return;
        is_seeking = true;
        real = REAL(free);
        is_seeking = false;
    }
    if (block && counts(CALLER)) live--;
    real(block);
}

void *mmap(void *place, size_t size, int protection, int flags, int file, off_t offset) {
    if (refuses(CALLER)) return MAP_FAILED;
    void *pages = REAL(mmap)(place, size, protection, flags, file, offset);
    return pages == MAP_FAILED ? pages : granted(pages, CALLER);
}

int munmap(void *pages, size_t size) {
    if (counts(CALLER)) live--;
    return REAL(munmap)(pages, size);
}

int mprotect(void *pages, size_t size, int protection) {
    return refuses(CALLER) ? -1 : REAL(mprotect)(pages, size, protection);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    if (refuses(CALLER)) return EAGAIN;
    is_exempt = true;
    const int result = REAL(pthread_create)(thread, attributes, run, argument);
    threads += result == 0;
    is_exempt = false;
    return result;
}

/* A sanitizer asks this in each new thread, and dies if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    const bool was_exempt = is_exempt;
    is_exempt = true;
    const int result = REAL(pthread_getattr_np)(thread, attributes);
    is_exempt = was_exempt;
    return result;
}

int pthread_join(pthread_t thread, void **returned) {
    is_exempt = true;
    const int result = REAL(pthread_join)(thread, returned);
    threads -= result == 0;
    is_exempt = false;
    return result;
}

/* ---- The disk ---- */

static bool is_full(void) {
    if (!fault_strikes(DISK_CALLS) && !fault_strikes(NAMED_DISK_CALLS)) return false;
    errno = ENOSPC;
    return true;
}

static int open_file(const char *path, int flags, va_list rest) {
    const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (is_unnamed && planned_kind == NAMED_DISK_CALLS) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (!is_unnamed && !(flags & O_CREAT)) return openat(AT_FDCWD, path, flags);
    return is_full() ? -1 : openat(AT_FDCWD, path, flags, va_arg(rest, mode_t));
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int file = open_file(path, flags, rest);
    va_end(rest);
    return file;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

/* Takes a piece at a time, so that a fault can come in the middle of a file. */
ssize_t write(int file, const void *bytes, size_t size) {
    const bool is_watched = file > STDERR_FILENO && is_let_in &&
                            (planned_kind == DISK_CALLS || planned_kind == NAMED_DISK_CALLS);
    if (is_watched && is_full()) return -1;
    return REAL(write)(file, bytes, is_watched && size > 256 ? size - size / 8 : size);
}

int posix_fallocate(int file, off_t offset, off_t size) {
    return is_full() ? ENOSPC : REAL(posix_fallocate)(file, offset, size);
}

int msync(void *pages, size_t size, int flags) {
    return is_full() ? -1 : REAL(msync)(pages, size, flags);
}

int fsync(int file) {
    return is_full() ? -1 : REAL(fsync)(file);
}

int link(const char *path, const char *second) {
    return is_full() ? -1 : REAL(link)(path, second);
}

int linkat(int folder, const char *path, int second_folder, const char *second, int flags) {
    return is_full() ? -1 : REAL(linkat)(folder, path, second_folder, second, flags);
}

/* Putting a file in the place of another needs no room, so it fails only in its own turn. */
int rename(const char *from, const char *to) {
    const bool had_struck = fault_has_struck();
    return is_full() && !had_struck ? -1 : REAL(rename)(from, to);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
