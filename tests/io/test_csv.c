#include "io/files.h"

#include <stdbool.h>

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

/* Returns the file's size. */
static size_t put_utf16(const char *ascii, bool big_endian) {
    unsigned char wide[1000] = {big_endian ? 0xFE : 0xFF, big_endian ? 0xFF : 0xFE};
    size_t size = 2;
    for (; *ascii; size += 2)
        wide[size + big_endian] = (unsigned char)*ascii++;
    put("a.csv", wide, size);
    return size;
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
        "\"sep=;\"\r\n1,5;-2\r\n3;4.000,25\r\n",
        "1.50,-2.00\n3.00,\"4,000.25\"\n",
        "1.5\t-2\n3\t4,000.25\n",
        "1,5;-2\n3;4 000,25\n",
        "1,5;-2\n3;4\302\240000,25\n",
        "1,5;-2\n3;4\240000,25\n",
        "1.5;-2\n3;4'000.25\n",
        "#x,y\n1.5,-2\n# 7,8\n3,4000.25\n",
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
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        const size_t size = put_utf16("x\ty\r\n1.5\t-2\r\n3\t4000.25\r\n", big_endian);
        expect_values(NULL, 2, 2, clean);
        char wide[100];
        get("a.csv", wide, sizeof wide);
        put("a.csv", wide, size - 1);
        refuses("a.csv", NULL, "UTF-16 is damaged or cut off");
        put("a.csv", wide + 2, size - 2);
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
        {"1,\"6,00.5\"\n", "thousands separators"},
        {"x\n1\n2\n6 000\n", "line 4, column 1: \"6 000\""},
        {"1.5;6.000,5\n", "line 1 has \"6.000,5\", but line 1 has \"1.5\""},
        {"1\t950\n2\t6.000\n", "the '.' could mark decimals or thousands"},
        {"950\n6.000\n", "the '.' could mark decimals or thousands"},
        {"1,5\n2,05\n", "line 2 could be two numbers or one"},
        {"1,5\n-0,5\n", "line 2 could be two numbers or one"},
        {"1 234\n12 050\n", "line 2 could be two numbers or one"},
        {"x;y\n1;12,5%\n", "\"12,5%\" is not a number; 5% could stand for"},
        {"1,2\n3,$4.50\n", "currency signs"},
        {"(1.5)\n2\n", "line 1, column 1: \"(1.5)\""},
        {"\342\210\2221.5\n2\n", "line 1, column 1"},
        {"31.01.2024;1\n", "leave dates and times out"},
        {"1/31/2024 9:30 AM,1\n", "leave dates and times out"},
        {"9:30,1\n", "leave dates and times out"},
        {"1,2\n#3,4\n5,6\n", "line 2 starts with #"},
        {"id,x\n#1001,4\n", "line 2 starts with #"},
        {"1\n2\n#\302\241DIV/0!\n", "line 3 starts with #"},
        {"2022,2023,2024\n5,6,7\n", "line 1 lists years"},
        {"0,1\n.1,.2\n.1,.2\n.1,.2\n.1,.2\n.1,.2\n.1,.2\n.1,.2\n.1,.2\n", "line 1 counts 0, 1"},
        {"PK\3\4", "zip archive"},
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
    put_text("1.500;2.000.000\n");
    expect_values(&options, 1, 2, (const double[]){1500, 2e6});
    put_text("1.50;2\n");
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

static void reads_what_only_looks_doubtful(void **state) {
    (void)state;
    put_text("1.234\t5\n2.000\t6\n");
    expect_values(NULL, 2, 2, (const double[]){1.234, 5, 2, 6});
    put_text("0,1\n0.5,1.5\n");
    expect_values(NULL, 2, 2, (const double[]){0, 1, 0.5, 1.5});
    put_text("2020,2021\n2021,2022\n");
    expect_values(NULL, 2, 2, (const double[]){2020, 2021, 2021, 2022});
    kw_table_options options = defaults();
    options.separator = ',';
    put_text("2024,01\n");
    expect_values(&options, 1, 2, (const double[]){2024, 1});
}

/* Their labels lie in columns that are not picked, and so give no error of their own. */
static void refuses_totals_and_headers_of_numbers(void **state) {
    (void)state;
    static const char *const texts[][2] = {
        {"a,1,2\nTotal,1,2\n", "line 2, \"Total\", may be a total"},
        {"a,1,2\nSUBTOTAL:,1,2\nb,3,4\n", "line 2, \"SUBTOTAL:\""},
        {"a,1,2\nb,3,4\nAverage,2,3\n", "line 3, \"Average\""},
        {"a,1,2\nb,3,4\nc,1,1\nYhteensa,5,7\n", "line 4, \"Yhteensa\""},
        {"a,1,2\nb,3,4\nc,1,1\n,5,7\n", "line 4, \"\""},
        {"1.1.24,1,2\n2.1.24,3,4\n3.1.24,3,4\nLeast,1,2\nMost,3,4\n", "line 4, \"Least\""},
        {",0,1\n0,5,6\n", "line 1 counts 0, 1, 2"},
        {"Country,2020,2021\nChad,5,6\n", "line 1 lists years"},
        {"Date,1,5\n2024-01-02,5,6\n", "line 1 has a name over numbers or dates"},
    };
    kw_table_options options = defaults();
    options.columns = "2-3";
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_text(texts[i][0]);
        refuses("a.csv", &options, texts[i][1]);
    }
    put_text("average,1.5,-2\nTotal Recall,3,4000.25\n");
    expect_values(&options, 2, 2, clean);
    put_text("Total,1.5,-2\nSum,3,4000.25\n");
    options.keep_totals = 1;
    expect_values(&options, 2, 2, clean);
    put_text("a,1.5,-2\r\nb,3,4000.25\r\nTotal,4.5,3998.25\r\n,,\r\nSource: us\r\n,,\r\n");
    options.keep_totals = 0;
    options.footer = 2;
    expect_values(&options, 2, 2, clean);
    options.footer = INT64_MAX;
    refuses("a.csv", &options, "no rows of numbers");
}

static void reads_metatrader_and_excel(void **state) {
    (void)state;
    const double bars[] = {141.234, 141.302, 141.302, 141.118};
    kw_table_options options = defaults();
    options.columns = "3,6"; /* MetaTrader 4's History Center */
    put_text("2024.01.02,10:00,141.234,141.350,141.200,141.302,1520\r\n"
             "2024.01.02,11:00,141.302,141.310,141.100,141.118,980\r\n");
    expect_values(&options, 2, 2, bars);

    options.columns = "open,close"; /* MetaTrader 5's bars */
    const char *text =
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\r\n"
        "2024.01.02\t10:00:00\t141.234\t141.350\t141.200\t141.302\t1520\t0\t7\r\n"
        "2024.01.02\t11:00:00\t141.302\t141.310\t141.100\t141.118\t980\t0\t7\r\n";
    put_text(text);
    expect_values(&options, 2, 2, bars);
    put_utf16(text, false);
    expect_values(&options, 2, 2, bars);

    put_text("<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>\r\n" /* and its ticks */
             "2024.01.02\t10:00:00.123\t141.234\t141.241\t\t\t6\r\n"
             "2024.01.02\t10:00:00.456\t141.235\t\t\t\t2\r\n");
    options.columns = "bid";
    expect_values(&options, 2, 1, (const double[]){141.234, 141.235});
    options.columns = "bid,ask";
    refuses("a.csv", &options, "line 3, column 4 is empty");

    options.columns = "x,y"; /* Excel's "Unicode text" */
    put_utf16("Day\tx\ty\r\n1/2/2024 9:30\t1.50\t-2.00\r\n1/3/2024 9:30\t3.00\t\"4,000.25\"\r\n",
              false);
    expect_values(&options, 2, 2, clean);
    put_utf16("Tag\tx\ty\r\n02.01.2024\t1.500\t2\r\n", false);
    refuses("a.csv", &options, "could mark decimals or thousands");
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
        cmocka_unit_test(reads_what_only_looks_doubtful),
        cmocka_unit_test(refuses_totals_and_headers_of_numbers),
        cmocka_unit_test(reads_metatrader_and_excel),
        cmocka_unit_test(names_stay_text_in_a_spreadsheet),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
