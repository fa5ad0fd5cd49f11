#include "usual.h"

int main(void) {
    kw_context_options context_options;
    kw_table_options table_options;
    kw_table *table;
    kw_context_options_init(&context_options, sizeof context_options);
    kw_table_options_init(&table_options, sizeof table_options);
    begin("cpu");
#include "fragment.h"
    kw_knn(context, base, queries, NEIGHBOURS, NULL, NULL, distances, indices);
    return end();
}
