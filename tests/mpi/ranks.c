/* What only the C interface has. It runs on three ranks, and prints "ok". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernweld_mpi.h"

static char message[KW_MESSAGE_SIZE];

static void expect(int holds, int line) {
    if (holds) return;
    (void)fprintf(stderr, "line %d failed; the last message is: %s\n", line, message);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

#define EXPECT(condition) expect(condition, __LINE__)

/* Rank r has the r points 10 r, 10 r + 1 and so on. */
static kw_status search(kw_context *context, int64_t rank, double *distances, int64_t *indices) {
    double points[] = {10.0 * (double)rank, 10.0 * (double)rank + 1}, query = 20.75;
    const int64_t results[] = {1, 4};
    kw_array *arrays[4];
    kw_array_wrap(context, KW_F64, 2, (int64_t[]){rank, 1}, NULL, points, 0, &arrays[0]);
    kw_array_wrap(context, KW_F64, 2, (int64_t[]){1, 1}, NULL, &query, 0, &arrays[1]);
    kw_array_wrap(context, KW_F64, 2, results, NULL, distances, 0, &arrays[2]);
    kw_array_wrap(context, KW_I64, 2, results, NULL, indices, 0, &arrays[3]);
    const kw_status status =
        kw_knn(context, arrays[0], arrays[1], 4, NULL, NULL, arrays[2], arrays[3]);
    kw_context_message(context, message, sizeof message);
    for (int i = 0; i < 4; i++)
        kw_array_destroy(arrays[i]);
    return status;
}

static void a_rank_may_leave_its_calls_out(kw_context *context, int32_t rank) {
    double distances[4] = {-1};
    int64_t indices[4];
    kw_status status = KW_IO;
    (void)snprintf(message, sizeof message, "no such file");
    for (int call = 0; rank != 1 && call < 2; call++) {
        EXPECT((status = search(context, rank, distances, indices)) == KW_IO);
        EXPECT(strcmp(message, "rank 1: no such file") == 0 && distances[0] == -1);
    }
    EXPECT(kw_mpi_agree(context, status, message, sizeof message) == KW_IO);
    EXPECT(strcmp(message, "rank 1: no such file") == 0);

    status = rank == 2 ? search(context, rank, distances, indices) : KW_OK;
    EXPECT(kw_mpi_agree(context, status, message, sizeof message) == KW_INVALID);
    EXPECT(strstr(message, "not all making the same calls") != NULL);
}

static void searches_after_a_failure(kw_context *context, int32_t rank) {
    double distances[4] = {0};
    int64_t indices[4] = {0};
    EXPECT(search(context, rank, distances, indices) == KW_OK);
    EXPECT(memcmp(indices, (int64_t[]){2, 1, 0, -1}, sizeof indices) == 0 && distances[2] == 10.75);
}

/* Rank 1's part is just one whole message, and rank 2's is longer. */
static void gathers(kw_context *context, int32_t rank) {
    const int64_t sizes[] = {0, 8 << 20, (8 << 20) + 5}, total = sizes[1] + sizes[2];
    char *bytes = malloc((size_t)total);
    EXPECT(bytes != NULL);
    memset(bytes, rank, (size_t)total);
    EXPECT(kw_mpi_gather(context, bytes, sizes[rank], bytes, total - 1, message, sizeof message) ==
           KW_INVALID);
    EXPECT(kw_mpi_gather(context, bytes, sizes[rank], bytes, total, NULL, 0) == KW_OK);
    for (int64_t i = 0; rank == 0 && i < total; i++)
        EXPECT(bytes[i] == (i < sizes[1] ? 1 : 2));
    free(bytes);
}

int main(int count, char **values) {
    kw_context *context;
    EXPECT(kw_mpi_context_create(0, "cpu", NULL, &context, message, sizeof message) == KW_INVALID);
    MPI_Init(&count, &values);
    EXPECT(kw_mpi_context_create(MPI_Comm_c2f(MPI_COMM_NULL), "cpu", NULL, &context, message,
                                 sizeof message) == KW_INVALID);
    EXPECT(kw_mpi_context_create(MPI_Comm_c2f(MPI_COMM_WORLD), "auto", NULL, &context, message,
                                 sizeof message) == KW_OK);
    int32_t ranks;
    const int32_t rank = kw_mpi_rank(context, &ranks);
    EXPECT(ranks == 3);
    a_rank_may_leave_its_calls_out(context, rank);
    searches_after_a_failure(context, rank);
    gathers(context, rank);
    kw_context_destroy(context);
    MPI_Finalize();
    if (rank == 0) puts("ok");
    return 0;
}
