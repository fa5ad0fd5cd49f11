/* search FILE: prints the index of each point's nearest neighbour among three. */
#include <kernweld.h>
#include <kernweld_io.h>
#include <stdio.h>

int main(int count, char **arguments) {
    char message[KW_MESSAGE_SIZE] = "";
    const int64_t shape[] = {3, 1};
    int64_t found[3];
    kw_table *table = NULL;
    kw_context *context = NULL;
    kw_array *points = NULL, *distances = NULL, *indices = NULL;
    const int failed = count != 2 ||
                       kw_table_load(arguments[1], NULL, &table, message, sizeof message) ||
                       kw_context_create("cpu", NULL, &context, message, sizeof message) ||
                       kw_array_create(context, KW_F64, 2, shape, &points) ||
                       kw_array_create(context, KW_F64, 2, shape, &distances) ||
                       kw_array_create(context, KW_I64, 2, shape, &indices) ||
                       kw_array_write(points, kw_table_type(table), kw_table_data(table), 3) ||
                       kw_knn(context, points, NULL, 1, NULL, NULL, distances, indices) ||
                       kw_array_read(indices, KW_I64, found, 3);
    if (failed && context) kw_context_message(context, message, sizeof message);
    if (failed)
        fprintf(stderr, "%s\n", message);
    else
        printf("%d %d %d\n", (int)found[0], (int)found[1], (int)found[2]);
    kw_array_destroy(indices);
    kw_array_destroy(distances);
    kw_array_destroy(points);
    kw_context_destroy(context);
    kw_table_destroy(table);
    return failed;
}
