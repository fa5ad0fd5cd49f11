/* What the tests of libkernweld_io share. Each test program works in a folder of its own. */
#ifndef KW_TESTS_IO_FILES_H
#define KW_TESTS_IO_FILES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernweld_io.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static char message[KW_MESSAGE_SIZE];

/* Returns how many files there were. */
static inline int clear_folder(void) {
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += remove(entry->d_name) == 0;
    if (folder) closedir(folder);
    return count;
}

static inline int enter_folder(void **state) {
    static char name[] = P_tmpdir "/kernweld-test-XXXXXX";
    *state = name;
    if (!mkdtemp(name) || chdir(name) != 0) abort(); /* or clear_folder would clear another */
    return 0;
}

static inline int leave_folder(void **state) {
    clear_folder();
    return rmdir(*state);
}

static inline void put(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* Terminates the bytes, and returns how many there are. */
static inline size_t get(const char *path, char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    const size_t size = fread(bytes, 1, capacity - 1, file);
    bytes[size] = '\0';
    assert_int_equal(fclose(file), 0);
    return size;
}

static inline void succeeds(kw_status status) {
    if (status) fail_msg("%s", message);
}

static inline void fails(kw_status status, const char *cause) {
    if (!status) fail_msg("it succeeded, but should have said \"%s\"", cause);
    if (!strstr(message, cause)) fail_msg("\"%s\" does not say \"%s\"", message, cause);
}

static inline kw_table *load(const char *path, const kw_table_options *options) {
    kw_table *table;
    succeeds(kw_table_load(path, options, &table, message, sizeof message));
    return table;
}

static inline void refuses(const char *path, const kw_table_options *options, const char *cause) {
    kw_table *table;
    fails(kw_table_load(path, options, &table, message, sizeof message), cause);
    assert_null(table);
}

static inline kw_status save(const char *path, kw_type type, int64_t rows, int64_t columns,
                             const void *data) {
    const int64_t shape[] = {rows, columns};
    kw_output *output;
    kw_status status = kw_output_create(path, NULL, &output, message, sizeof message);
    if (!status) status = kw_output_write(output, type, 2, shape, data, message, sizeof message);
    if (!status) status = kw_output_commit(&output, 1, message, sizeof message);
    kw_output_destroy(output);
    return status;
}

/* xorshift64 */
static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

#endif
