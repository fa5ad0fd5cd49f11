/* Damaged files. tests/cli checks sound ones against NumPy. */
#include "io/files.h"

static const uint8_t pixels[] = {1, 2, 3, 4, 5, 250};
static const char *const binary_names[] = {"a.npy",    "a.idx",      "a-ubyte", "a.npy.gz",
                                           "a.IDX.GZ", "a.fvecs.gz", "a.csv.gz"};

static void put_npy(const char *header) {
    char bytes[300] = "\x93NUMPY\1";
    bytes[8] = (char)strlen(header);
    const int length = snprintf(bytes + 10, sizeof bytes - 10, "%s", header);
    put("a.npy", bytes, 10 + (size_t)length);
}

static void refuses_every_cut_and_any_extra_byte(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binary_names); i++) {
        const char *name = binary_names[i];
        succeeds(save(name, KW_U8, 2, 3, pixels));
        kw_table_destroy(load(name, NULL));
        char bytes[300];
        const size_t size = get(name, bytes, sizeof bytes);
        for (size_t cut = 3; cut < size; cut++) {
            put(name, bytes, cut);
            refuses(name, NULL, "cut off");
        }
        bytes[size] = 'x';
        put(name, bytes, size + 1);
        refuses(name, NULL, "trailing bytes");
    }
}

static void refuses_ragged_or_cut_vecs(void **state) {
    (void)state;
    const int32_t words[] = {2, 7, 8, 3, 7, 8, 9};
    put("a.ivecs", words, sizeof words);
    refuses("a.ivecs", NULL, "row 1 claims 3 columns, but row 0 has 2");
    put("a.ivecs", words, 14);
    refuses("a.ivecs", NULL, "cut off inside row 1");
    put("a.ivecs", (const int32_t[]){INT32_MAX, 1}, 8);
    refuses("a.ivecs", NULL, "cut off inside row 0");
    put("a.ivecs", (const int32_t[]){-1, 1}, 8);
    refuses("a.ivecs", NULL, "claims -1 columns");
}

static void checks_gzip_sums_and_joins_members(void **state) {
    (void)state;
    succeeds(save("a.bvecs.gz", KW_U8, 2, 3, pixels));
    char bytes[200];
    const size_t size = get("a.bvecs.gz", bytes, sizeof bytes / 2);
    memcpy(bytes + size, bytes, size);
    put("a.bvecs.gz", bytes, 2 * size);
    kw_table *table = load("a.bvecs.gz", NULL);
    assert_int_equal(kw_table_shape(table, 0), 4);
    assert_memory_equal((char *)kw_table_data(table) + sizeof pixels, pixels, sizeof pixels);
    kw_table_destroy(table);
    bytes[size - 8] ^= 1;
    put("a.bvecs.gz", bytes, size);
    refuses("a.bvecs.gz", NULL, "gzip data is damaged");
}

static void refuses_bad_headers(void **state) {
    (void)state;
#define START "{'descr': '<f4', 'fortran_order': False, "
    static const char *const headers[][2] = {
        {START "'shape': (1000000000000, 128)}", "claims 512000000000000 bytes"},
        {START "'shape': (4294967296, 4294967296)}", "2^63 bytes"},
        {START "'shape': (0, 99999999999999999999999)}", "2^63 bytes"},
        {START "'shape': (-1,)}", "damaged at \"-1"},
        {START "'shape': (1,1,1,1,1,1,1,1,1)}", "more than 8 axes"},
        {START "}", "lacks"},
        {"{'descr': '<c8'}", "'<c8' is complex"},
        {START "'shape': (1000000000000, 0)}", "no elements, but claims more than 2^24"},
        {"{'descr': '|O'}", "'|O' is not a real"},
        {"{'descr': [('x', '<f4')]}", "records"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        put_npy(headers[i][0]);
        refuses("a.npy", NULL, headers[i][1]);
    }
    put("a.idx", "\0\0\x08\2\xFF\xFF\xFF\xFF\0\xFF\xFF\xFF", 12);
    refuses("a.idx", NULL, "more than the file holds");

    put_npy("{\"shape\": (0L, 3L), \"fortran_order\": True, \"descr\": \">i2\"}");
    kw_table *table = load("a.npy", NULL);
    assert_int_equal(kw_table_shape(table, 1), 3);
    assert_non_null(kw_table_data(table));
    kw_table_destroy(table);
}

/* In IEEE's 128 bits, as Linux on Arm saves them, 1 and 1/3. */
static void never_misreads_long_doubles_of_another_cpu(void **state) {
    (void)state;
    static const uint64_t quads[][2] = {{0, 0x3FFF000000000000},
                                        {0x5000000000000000, 0x3FFD555555555555}};
    for (size_t i = 0; i < COUNT_OF(quads); i++) {
        put_npy("{'descr': '<f16', 'fortran_order': False, 'shape': ()}");
        char bytes[300];
        const size_t size = get("a.npy", bytes, sizeof bytes);
        memcpy(bytes + size, quads[i], sizeof quads[i]);
        put("a.npy", bytes, size + sizeof quads[i]);
        kw_table *table;
        const kw_status status = kw_table_load("a.npy", NULL, &table, message, sizeof message);
        if (status)
            fails(status, "another kind of CPU's");
        else
            assert_true(*(double *)kw_table_data(table) == (i ? 1.0 / 3 : 1));
        kw_table_destroy(table);
    }
}

static void keeps_to_the_memory_limit(void **state) {
    (void)state;
    static uint8_t zeros[1 << 20];
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    options.memory_limit = sizeof zeros - 1;
    for (size_t i = 0; i < COUNT_OF(binary_names); i++) {
        succeeds(save(binary_names[i], KW_U8, 1024, 1024, zeros));
        refuses(binary_names[i], &options, "memory limit of 1048575 bytes");
    }
    options.memory_limit++;
    kw_table_destroy(load("a.npy.gz", &options));
}

static void maps_what_needs_no_converting(void **state) {
    (void)state;
    static const struct {
        const char *name;
        kw_type type;
        int64_t stride; /* 0: it is read */
    } files[] = {{"a.npy", KW_F32, 3}, {"a.fvecs", KW_F32, 4}, {"a.bvecs", KW_U8, 7},
                 {"a.idx", KW_U8, 3},  {"a.idx", KW_F32, 0},   {"a.npy.gz", KW_F32, 0}};
    static const float reals[] = {1, 2, 3, 4, 5, 6};
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const int64_t size = files[i].type == KW_U8 ? 1 : 4;
        const char *values = size == 1 ? (const char *)pixels : (const char *)reals;
        succeeds(save(files[i].name, files[i].type, 2, 3, values));
        for (options.map_from = 0; options.map_from <= 1000; options.map_from += 1000) {
            kw_table *table = load(files[i].name, &options);
            const int maps = files[i].stride && options.map_from == 0;
            assert_int_equal(kw_table_is_mapped(table), maps);
            assert_int_equal(kw_table_stride(table, 0), maps ? files[i].stride : 3);
            assert_memory_equal((char *)kw_table_data(table) + kw_table_stride(table, 0) * size,
                                values + 3 * size, (size_t)(3 * size));
            kw_table_destroy(table);
        }
    }
}

static void finds_the_format_without_an_extension(void **state) {
    (void)state;
    static const char *const names[] = {"a.npy.gz", "a.idx", "a.tsv", "a.bvecs"};
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        succeeds(save(names[i], KW_U8, 2, 3, pixels));
        assert_int_equal(rename(names[i], "data"), 0);
        if (i == 3) options.format = "bvecs";
        kw_table *table = load("data", &options);
        assert_int_equal(kw_table_shape(table, 1), 3);
        kw_table_destroy(table);
    }
    refuses("data", NULL, "must be npy or IDX, or end in .fvecs");
    refuses("absent.npy", NULL, "absent.npy: cannot open it: No such file");
    refuses(".", NULL, "Is a directory");
}

/* Under the sanitizers, this finds reads out of bounds and leaks. */
static void mutated_files_load_or_give_a_cause(void **state) {
    (void)state;
    static const char *const names[] = {"a.npy", "a.idx", "a.fvecs", "a.csv"};
    static const char likely[] = "019,;.\"'()e-#\t\r\n \xFF";
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        succeeds(save(names[i], KW_U8, 2, 3, pixels));
        char sound[300], bytes[300];
        const size_t size = get(names[i], sound, sizeof sound);
        for (int round = 0; round < 500; round++) {
            memcpy(bytes, sound, size);
            for (int change = 0; change <= round % 4; change++)
                bytes[next_random(&seed) % size] = likely[next_random(&seed) % sizeof likely];
            assert_int_equal(remove(names[i]), 0);
            put(names[i], bytes, size);
            kw_table *table;
            const kw_status status = kw_table_load(names[i], NULL, &table, message, sizeof message);
            if (status) fails(status, names[i]);
            assert_true(!status == !!kw_table_data(table));
            kw_table_destroy(table);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_every_cut_and_any_extra_byte),
        cmocka_unit_test(refuses_ragged_or_cut_vecs),
        cmocka_unit_test(checks_gzip_sums_and_joins_members),
        cmocka_unit_test(refuses_bad_headers),
        cmocka_unit_test(never_misreads_long_doubles_of_another_cpu),
        cmocka_unit_test(keeps_to_the_memory_limit),
        cmocka_unit_test(maps_what_needs_no_converting),
        cmocka_unit_test(finds_the_format_without_an_extension),
        cmocka_unit_test(mutated_files_load_or_give_a_cause),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
