/* A search's result on the host, and what is made of it. */
#ifndef KW_CLI_NEIGHBOURS_H
#define KW_CLI_NEIGHBOURS_H

#include "input.h"

/* A search's result on the device. Zero it first, and release it in any case. */
typedef struct search_arrays {
    kw_array *offsets; /* of a radius search only */
    kw_array *distances, *indices;
} search_arrays;

/* Creates the two (queries, k) arrays. */
kw_status create_search_arrays(kw_context *context, int64_t queries, int64_t k,
                               search_arrays *self);
void release_search_arrays(search_arrays *self);

/* Zero it first, and release it in any case. */
typedef struct neighbours {
    int64_t queries;
    int64_t width;    /* k, or the most that a query has */
    int64_t *offsets; /* query i owns entries offsets[i] to offsets[i + 1] - 1 */
    int64_t *indices; /* -1 for a missing neighbour */
    double *distances;
} neighbours;

/* Makes room for k neighbours of each query. */
outcome allocate_neighbours(int64_t queries, int64_t k, neighbours *found);

outcome read_neighbours(kw_context *context, const search_arrays *arrays, neighbours *found);
void release_neighbours(neighbours *found);

bool same_neighbours(const neighbours *a, const neighbours *b);

/* As text: a header, then query,rank,index,distance. */
outcome write_pairs(kw_output *file, const neighbours *found);

/* As (queries, width) matrices. Short rows are filled with -1, or with `worst`. */
outcome write_indices(kw_output *file, const neighbours *found);
outcome write_distances(kw_output *file, const neighbours *found, double worst);

/* Gives each query the commonest label of its neighbours, the lowest of several, or -1 if it has no
 * neighbour. */
outcome vote(const neighbours *found, const int64_t *labels, int64_t *predicted);

/* A query with no neighbour is never right. */
int64_t count_right(const neighbours *found, const int64_t *predicted, const int64_t *truth);

/* Counts the true neighbours in the first `columns` of each row of `truth`, and those that were
 * `recalled`. All are below `points`; negative ones are fillers. */
outcome count_recalled(const neighbours *found, const input *truth, int64_t columns, int64_t points,
                       int64_t *recalled, int64_t *total);

#endif
