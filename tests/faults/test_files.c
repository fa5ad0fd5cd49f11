/* libkernweld_io, with no memory, with a full disk, and killed while it saves. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/sweep.h"
#include "kernweld_io.h"

enum { ROWS = 40, COLUMNS = 3, LONGEST_FILE = 1 << 14 };

/* They are committed together. The first is mapped; the last does not exist beforehand. */
static const char *const NAMES[] = {"mapped.npy", "a.csv", "b.npy.gz", "c.idx", "new.fvecs"};
static const char MODEL[] = "model.safetensors", OLD[] = "an earlier result";
enum { TABLES = COUNT_OF(NAMES) };

typedef struct contents {
    int64_t size; /* -1 if there is no such file */
    char bytes[LONGEST_FILE];
} contents;

static void read_file(const char *path, contents *into) {
    FILE *file = fopen(path, "rb");
    memset(into, 0, sizeof *into);
    into->size = file ? (int64_t)fread(into->bytes, 1, sizeof into->bytes, file) : -1;
    if (file) (void)fclose(file);
}

static bool is_old(const char *path) {
    contents now;
    read_file(path, &now);
    return strcmp(path, NAMES[TABLES - 1]) == 0 ? now.size < 0 : strcmp(now.bytes, OLD) == 0;
}

static void put_old_files(void) {
    (void)remove(NAMES[TABLES - 1]);
    for (int i = 0; i < TABLES; i++) {
        const char *path = i < TABLES - 1 ? NAMES[i] : MODEL;
        (void)remove(path);
        FILE *file = fopen(path, "wb");
        assert_true(file && fputs(OLD, file) >= 0 && fclose(file) == 0);
    }
}

static kw_status write_table(kw_output *output, bool is_mapped, char *message) {
    float values[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i] = (float)i / 8;
    kw_status status = KW_OK;
    for (int i = 0; i < COLUMNS && !status && kw_output_is_text(output); i++)
        status = kw_output_name(output, &"xyz"[i], message, KW_MESSAGE_SIZE);
    if (status) return status;
    if (!is_mapped)
        return kw_output_write(output, KW_F32, SHAPE(ROWS, COLUMNS), values, message,
                               KW_MESSAGE_SIZE);
    void *place = NULL;
    status = kw_output_map(output, KW_F32, SHAPE(ROWS, COLUMNS), &place, message, KW_MESSAGE_SIZE);
    if (!status) memcpy(place, values, sizeof values);
    return status;
}

static kw_status save_tables(char *message) {
    kw_output *outputs[TABLES] = {0};
    kw_status status = KW_OK;
    for (int i = 0; i < TABLES && !status; i++) {
        status = kw_output_create(NAMES[i], NULL, &outputs[i], message, KW_MESSAGE_SIZE);
        if (!status) status = write_table(outputs[i], i == 0, message);
    }
    if (!status) status = kw_output_commit(outputs, TABLES, message, KW_MESSAGE_SIZE);
    for (int i = 0; i < TABLES; i++)
        kw_output_destroy(outputs[i]);
    return status;
}

static void expect_no_change(trial *run) {
    for (int i = 0; i < TABLES; i++)
        if (!is_old(NAMES[i])) complain(run, "%s has changed", NAMES[i]);
    if (!is_old(MODEL)) complain(run, "the model has changed");
    if (count_entries(".") != TABLES) complain(run, "there is litter");
}

static void tables(trial *run) {
    const int descriptors = count_entries("/proc/self/fd");
    put_old_files();
    STEP(run, save_tables(run->message)) expect_no_change(run);
    if (count_entries(".") != TABLES + 1) complain(run, "there is litter");
    for (int i = 0; i < TABLES; i++) {
        kw_table_options options;
        kw_table_options_init(&options, sizeof options);
        if (i == 0) options.map_from = 0;
        if (i == 1) options.columns = "z,1";
        kw_table *table = NULL;
        STEP(run, kw_table_load(NAMES[i], &options, &table, SAYS(run)));
        kw_array *array = NULL;
        if (kw_array_wrap(run->context, kw_table_type(table), SHAPE(ROWS, kw_table_shape(table, 1)),
                          NULL, kw_table_data(table), KW_WRAP_READ_ONLY, &array))
            complain(run, "%s gave no table", NAMES[i]);
        note(run, array);
        kw_array_destroy(array);
        kw_table_destroy(table);
    }
    if (count_entries("/proc/self/fd") != descriptors) complain(run, "a file is still open");
}

static kw_net *make_net(kw_context *context) {
    kw_net *net = NULL;
    expect_ok(context, kw_net_create(context, "dense 2", SHAPE(3), NULL, &net));
    return net;
}

static void models(trial *run) {
    put_old_files();
    kw_net *net = make_net(run->context), *loaded = NULL;
    kw_model_options options;
    kw_model_options_init(&options, sizeof options);
    options.training = 1;
    options.notes = "kept";
    STEP(run, kw_model_save(run->context, net, MODEL, &options, SAYS(run))) expect_no_change(run);
    char notes[8] = "";
    STEP(run, kw_model_load(run->context, MODEL, &loaded, notes, sizeof notes, SAYS(run)));
    if (strcmp(notes, options.notes) != 0) complain(run, "the notes are lost");
    double weights[6] = {0};
    STEP(run, kw_net_read(loaded, "0.weight", KW_F64, weights, 6));
    note_values(run, weights, 6);
    kw_net_destroy(loaded);
    kw_net_destroy(net);
}

static const scenario saves[] = {{"tables", .play = tables}, {"models", .play = models}};

static void sweep_saves(fault_kind kind, const adversity *against) {
    for (int i = 0; i < COUNT_OF(saves); i++) {
        sweep all = {kind, .against = against};
        sweep_over(&all, &saves[i], ONCE);
        sweep_over(&all, &saves[i], FROM_THEN_ON);
        assert_true(all.failures > 0);
    }
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    sweep_saves(ALLOCATIONS, &planned_fault);
}

static bool says_full(kw_status status, const char *message) {
    return status == KW_IO && strstr(message, "No space left");
}

static void the_disk_may_fill_at_any_call(void **state) {
    (void)state;
    const adversity full = {planned_fault.begin, planned_fault.end, says_full};
    sweep_saves(DISK_CALLS, &full);
    sweep_saves(NAMED_DISK_CALLS, &full);
}

/* False once the turn is past the last call. */
static bool is_killed_while_saving(fault_kind kind, int64_t turn) {
    const pid_t child = fork();
    if (child == 0) {
        char message[KW_MESSAGE_SIZE];
        plan_fault(kind, turn, BY_KILLING);
        let_faults_in(true);
        _exit(save_tables(message));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status != 0;
}

static void a_kill_leaves_each_file_old_or_new(void **state) {
    (void)state;
    static contents whole[TABLES], now;
    assert_false(is_killed_while_saving(NO_FAULTS, 0));
    for (int i = 0; i < TABLES; i++)
        read_file(NAMES[i], &whole[i]);
    for (fault_kind kind = DISK_CALLS; kind <= NAMED_DISK_CALLS; kind++) {
        int kills = 0, litter = 0;
        for (bool killed = true; killed; kills += killed) {
            put_old_files();
            const int before = count_entries(".");
            killed = is_killed_while_saving(kind, kills + 1);
            for (int i = 0; i < TABLES; i++) {
                read_file(NAMES[i], &now);
                if (!is_old(NAMES[i])) assert_memory_equal(&now, &whole[i], sizeof now);
            }
            const int extra = count_entries(".") - before - !is_old(NAMES[TABLES - 1]);
            litter += extra > 0;
            if (!killed) assert_int_equal(extra, 0);
        }
        assert_true(kills > 5 * TABLES); /* each is made, written, flushed, linked and renamed */
        /* Unnamed drafts leave some only amid the commit's few links and renames. */
        if (kind == DISK_CALLS) assert_in_range(litter, 0, 4 * TABLES);
    }
}

int main(void) {
    char folder[] = P_tmpdir "/kernweld-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(the_disk_may_fill_at_any_call),
        cmocka_unit_test(a_kill_leaves_each_file_old_or_new),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    DIR *stream = opendir(".");
    for (const struct dirent *entry; stream && (entry = readdir(stream));)
        (void)unlink(entry->d_name);
    return failed || !stream || closedir(stream) || rmdir(folder);
}
