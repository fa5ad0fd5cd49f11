#include "io/files.h"

static kw_table_options defaults(void) {
    kw_table_options options;
    kw_table_options_init(&options, sizeof options);
    return options;
}

static void expect_values(const kw_table_options *options, int64_t rows, int64_t columns,
                          const double *values) {
    kw_table *table = load("a.csv", options);
    assert_int_equal(kw_table_type(table), KW_F64);
    assert_int_equal(kw_table_shape(table, 0), rows);
    assert_int_equal(kw_table_shape(table, 1), columns);
    assert_memory_equal(kw_table_data(table), values, (size_t)(rows * columns) * sizeof *values);
    kw_table_destroy(table);
}

static void put_text(const char *text) {
    put("a.csv", text, strlen(text));
}

static const double clean[] = {1.5, -2, 3, 4000.25};

static void reads_files_as_people_save_them(void **state) {
    (void)state;
    static const char *const texts[] = {
        "1.5,-2\n3,4000.25",
        "x,y\r\n1.5,-2\r\n3,4000.25\r\n\r\n",
        "x,y\r1.5,-2\r3,4000.25\r",
        "\357\273\2771.5,-2\n3,4000.25\n",
        "x;y\n1,5;-2\n3;4000,25\n",
        "1,5;-2\n3;4000,25\n",
        "1.5;-2\n3;4000.25\n",
        "a b\tc, d\n1,5\t-2\n3\t4000,25\n",
        "1.5|-2\n3|4000.25\n",
        "# x y\n  1.5e+00   -2.0 \n  3\t4.00025E3\n",
        "\"x \"\"in\"\", m\",\"y\nin m\"\n\"1.5\",\"-2\"\n\"3\",\"4000.25\"\n",
        "x,y\n\"1,5\",-2\n3,\"4000,25\"\n",
        "x, y\n 1.5 , -2\n   \n+3., 4000.25\n",
        "Report,\n,\nx,y\n1.5,-2\n,\n3,4000.25\n,\n",
        "Report for 2015\n\n1.5,-2\n3,4000.25\n",
        "Values,\nx,y\n1.5,-2\n3,4000.25\n",
        "# Exported: 2015-11-04\nx,y\n1.5,-2\n# half way\n3,4000.25\n",
        "```csv\nx,y\n1.5,-2\n3,4000.25\n```\n",
        "sep=;\nx;y\n1,5;-2\n3;4000,25\n",
        "x,y,\n1.5,-2,\n3,4000.25,\n",
        ",,\n,x,y\n,1.5,-2\n,3,4000.25\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_text(texts[i]);
        expect_values(NULL, 2, 2, clean);
    }
    put_text("Sensor 1\r\r\n1.5\r\r\n-2\r\r\n3\r\r\n4000.25\r\r\n");
    expect_values(NULL, 4, 1, clean);
}

static void reads_utf16_in_both_orders(void **state) {
    (void)state;
    const char text[] = "x\ty\r\n1.5\t-2\r\n3\t4000.25\r\n";
    for (size_t big = 0; big < 2; big++) {
        unsigned char wide[2 * sizeof text] = {big ? 0xFE : 0xFF, big ? 0xFF : 0xFE};
        for (size_t i = 0; text[i]; i++)
            wide[2 + 2 * i + big] = (unsigned char)text[i];
        put("a.csv", wide, sizeof wide);
        expect_values(NULL, 2, 2, clean);
        put("a.csv", wide, sizeof wide - 1);
        refuses("a.csv", NULL, "UTF-16 is damaged or cut off");
        put("a.csv", wide + 2, sizeof wide - 2);
        refuses("a.csv", NULL, "zero bytes");
    }
}

static void refuses_what_it_could_misread(void **state) {
    (void)state;
    static const char *const texts[][2] = {
        {"", "a.csv: it is empty"},
        {"x,y\n", "no rows of numbers"},
        {"1,2\n3\n", "line 2 has 1 column"},
        {"x,y\n1,2\n\n3,4,5\n", "line 4 has 3 columns, but line 1 has 2"},
        {"x,y,z\n1,2\n", "line 2 has 2 columns"},
        {"x\n1,5\n2,5\n", "line 2 has 2 columns, but the header on line 1 has 1"},
        {"1,2\n3,\n", "line 2, column 2 is empty"},
        {",2\n3,4\n", "line 1, column 1 is empty"},
        {"x\n1\n\"\"\n2\n", "line 3, column 1 is empty"},
        {"x\n1\n\n2\n", "line 4 comes after an empty line"},
        {",x\n,1\n5,2\n", "line 3 has a value in a column that starts empty"},
        {"n/a,2\n3,4\n", "line 1, column 1: \"n/a\" is not a number"},
        {"NA\n1\n", "line 1, column 1: \"NA\""},
        {"1,2\n#N/A,4\n", "line 2, column 1: \"#N/A\""},
        {"1,2\n#DIV/0!,4\n", "line 2, column 1: \"#DIV/0!\""},
        {"x\nabout 1\n2\n", "line 2 has text under"},
        {"\"x\ny\",z\n1,2\n3,4x\n", "line 4, column 2: \"4x\""},
        {"1,2\n\"3,4\n", "line 2 opens a quote"},
        {"1,2\n\"3\"4,5\n", "line 2, column 1"},
        {"1,1e999\n", "the largest is about"},
        {"1,\"6,000.5\"\n", "thousands separators"},
        {"1;6 000,5\n", "thousands separators"},
        {"1,5;2\n3;6.000\n", "line 2 has \"6.000\", but line 1 has \"1,5\""},
        {"1;2\n3;6.000\n", "\"6.000\" on line 2, the '.' could mark decimals or thousands"},
        {"1\t6,000\n", "could mark decimals or thousands"},
        {",x,y\n0,1.5,2\n", "may be row numbers"},
        {"0,1,2\n0.5,1.0,2.5\n", "could be a header or data"},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_text(texts[i][0]);
        refuses("a.csv", NULL, texts[i][1]);
    }
}

static void options_settle_ambiguity(void **state) {
    (void)state;
    kw_table_options options = defaults();
    options.decimal = ',';
    put_text("x\n1,500\n-2\n3\n4000,250\n");
    expect_values(&options, 4, 1, clean);
    put_text("1.500;2\n");
    refuses("a.csv", &options, "the option decimal is ','");

    options = defaults();
    options.skip = 2;
    options.header = 1;
    put_text("Year,2015\nRows,2\n400,410\n1.5,-2\n3,4000.25\n");
    expect_values(&options, 2, 2, clean);

    options = defaults();
    options.header = 0;
    put_text("0,1,2\n0.5,1.0,2.5\n");
    expect_values(&options, 2, 3, (const double[]){0, 1, 2, 0.5, 1, 2.5});
    options.separator = 'x';
    refuses("a.csv", &options, "separator is character 120");
}

static void picks_columns(void **state) {
    (void)state;
    put_text("<DATE>\t<TIME>\t<OPEN>\t<CLOSE>\tnote\tnote\n"
             "2024.01.02\t10:00:00\t-2\t1.5\t\t\n2024.01.02\t11:00:00\t4000.25\t3\ta, b\tc\n");
    kw_table_options options = defaults();
    options.columns = "close, 3";
    expect_values(&options, 2, 2, clean);
    kw_table *table = load("a.csv", &options);
    char name[16];
    kw_table_name(table, 1, name, sizeof name);
    assert_string_equal(name, "<OPEN>");
    kw_table_name(table, 2, name, sizeof name);
    assert_string_equal(name, "");
    kw_table_destroy(table);

    options.columns = "3-4";
    expect_values(&options, 2, 2, (const double[]){-2, 1.5, 4000.25, 3});
    static const char *const wrong[][2] = {{"high", "no column is named \"high\""},
                                           {"note", "2 columns are named"},
                                           {"3-7", "its columns are 1-6"},
                                           {"date", "line 2, column 1: \"2024.01.02\""}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        options.columns = wrong[i][0];
        refuses("a.csv", &options, wrong[i][1]);
    }
}

static void names_stay_text_in_a_spreadsheet(void **state) {
    (void)state;
    static const char *const names[] = {"plain", "=1+1", "a,\"b\""};
    kw_output *output;
    succeeds(kw_output_create("a.csv", NULL, &output, message, sizeof message));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        succeeds(kw_output_name(output, names[i], message, sizeof message));
    for (int i = 0; i < 2; i++)
        succeeds(kw_output_write(output, KW_F64, 2, (const int64_t[]){1, 3}, clean + i, message,
                                 sizeof message));
    succeeds(kw_output_commit(&output, 1, message, sizeof message));
    kw_output_destroy(output);
    char text[100];
    get("a.csv", text, sizeof text);
    assert_string_equal(text, "plain,\"'=1+1\",\"a,\"\"b\"\"\"\n1.5,-2,3\n-2,3,4000.25\n");
    kw_table *table = load("a.csv", NULL);
    kw_table_name(table, 2, text, sizeof text);
    assert_string_equal(text, names[2]);
    kw_table_destroy(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(reads_utf16_in_both_orders),
        cmocka_unit_test(refuses_what_it_could_misread),
        cmocka_unit_test(options_settle_ambiguity),
        cmocka_unit_test(picks_columns),
        cmocka_unit_test(names_stay_text_in_a_spreadsheet),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
