#include "ops/kmeans/greedy.h"

#include <math.h>

#include "devices/search.h"
#include "runtime/streamer.h"

enum {
    MOST_TRIALS = 16,
    FEWEST_WITNESSES = 2048,
    WITNESSES_PER_CENTRE = 64,
    MOST_WITNESSES = 1 << 19,
    MOST_CANDIDATES = 1 << 16,
    MOST_LINKS = 1 << 22,
    GATHERED_BYTES = 16 << 20, /* of candidates, and of the witnesses in one search */
    SEARCH_BYTES = 256 << 10   /* in which a device can search */
};

/* A candidate would leave a witness this share of its cost. */
typedef struct link {
    int32_t witness, next; /* the candidate's next link, or -1 */
    float left;
} link;

/* The candidates are the first witnesses too, with no stake, so that their own costs stay known. */
typedef struct round_state {
    kw_match_sink sink;
    const kw_greedy *greedy;
    int64_t trials, wanted, candidates, witnesses, capacity;

    /* For each witness: */
    int64_t *rows; /* a candidate's counts through all ranks */
    double *costs; /* at the round's start */
    float *stakes; /* its share of the total cost */
    float *left;   /* the share of its cost that the round's centres have left it */

    _Atomic int32_t *first_links; /* of each candidate */
    link *links;
    _Atomic int64_t link_count; /* past `capacity`, links were lost */
} round_state;

static int64_t gathered_rows(const kw_problem *problem) {
    return kw_max(MOST_TRIALS, GATHERED_BYTES / (problem->d * KW_SIZE_OF(double)));
}

/* Half as many centres again: a witness then has links to about half a step's trials. */
static void plan(round_state *round) {
    const kw_greedy *greedy = round->greedy;
    const kw_problem *problem = greedy->problem;
    const int64_t trials = kw_min(2 + (int64_t)log((double)problem->k), MOST_TRIALS);
    const int64_t most = kw_min(MOST_CANDIDATES, gathered_rows(problem));
    const int64_t wanted = kw_min(problem->k - greedy->chosen, kw_ceil_div(greedy->chosen, 2));
    int64_t candidates = kw_min(trials * wanted + trials * (wanted - 1) / 4, most);
    int64_t witnesses = kw_clamp(WITNESSES_PER_CENTRE * (greedy->chosen + wanted), FEWEST_WITNESSES,
                                 MOST_WITNESSES);
    for (int i = 0; i < greedy->shrink; i++) {
        if (candidates == trials) witnesses = kw_ceil_div(witnesses, 2);
        candidates = kw_max(trials, candidates / 2);
    }
    round->trials = trials;
    round->wanted = wanted;
    round->candidates = candidates;
    round->witnesses = candidates + kw_min(witnesses, problem->shard.total);
    round->capacity = kw_min(MOST_LINKS, round->witnesses * kw_min(candidates, 2 * trials));
}

static void lay_out(round_state *round, kw_arena *arena) {
    round->rows = kw_arena_take(arena, round->witnesses, sizeof *round->rows);
    round->costs = kw_arena_take(arena, round->witnesses, sizeof *round->costs);
    round->stakes = kw_arena_take(arena, round->witnesses, sizeof *round->stakes);
    round->left = kw_arena_take(arena, round->witnesses, sizeof *round->left);
    round->first_links = kw_arena_take(arena, round->candidates, sizeof *round->first_links);
    round->links = kw_arena_take(arena, round->capacity, sizeof *round->links);
}

/* The largest round would choose the last third of the centres. */
int64_t kw_greedy_bytes(kw_problem *problem) {
    round_state round = {.greedy = &(kw_greedy){problem, .chosen = problem->k * 2 / 3}};
    plan(&round);
    kw_arena arena = {0};
    lay_out(&round, &arena);
    return arena.bytes + round.candidates * problem->d * KW_SIZE_OF(double) + SEARCH_BYTES;
}

static void add_witness(round_state *round, int64_t row, double stake) {
    const int64_t i = round->witnesses++;
    round->rows[i] = row;
    round->costs[i] = round->greedy->lottery->costs[row];
    round->stakes[i] = (float)stake;
    round->left[i] = 1;
}

/* A sample takes even steps through the total cost, and so meets the rows in order. */
static kw_status draw(round_state *round, kw_error *error) {
    const kw_lottery *lottery = round->greedy->lottery;
    uint64_t *random = round->greedy->random;
    const int64_t sample = round->witnesses - round->candidates;
    if (kw_lottery_draw_together(lottery, random, round->candidates, round->rows, round->costs,
                                 error))
        return error->status;
    round->witnesses = round->candidates;
    for (int64_t i = 0; i < round->candidates; i++) {
        round->stakes[i] = 0;
        round->left[i] = 1;
        round->first_links[i] = -1;
    }
    if (sample == lottery->problem->shard.total) {
        for (int64_t row = 0; row < lottery->problem->n; row++)
            if (kw_lottery_mass(lottery, row) > 0)
                add_witness(round, row, kw_lottery_mass(lottery, row) / lottery->total);
        return KW_OK;
    }
    const double offset = kw_random_uniform(random), stake = 1 / (double)sample;
    for (int64_t i = 0; i < sample; i++) {
        const int64_t row = kw_lottery_draw(lottery, ((double)i + offset) * stake);
        if (row < 0) continue;
        if (row == round->rows[round->witnesses - 1] && round->witnesses > round->candidates)
            round->stakes[round->witnesses - 1] += (float)stake;
        else
            add_witness(round, row, stake);
    }
    return KW_OK;
}

static void add_links(kw_match_sink *sink, const kw_match *matches, int64_t count) {
    round_state *round = (round_state *)sink;
    const int64_t first = atomic_fetch_add(&round->link_count, count);
    for (int64_t i = 0; i < count && first + count <= round->capacity; i++) {
        const kw_match match = matches[i];
        const int32_t next =
            atomic_exchange(&round->first_links[match.index], (int32_t)(first + i));
        round->links[first + i] =
            (link){(int32_t)match.query, next, (float)(match.key / round->costs[match.query])};
    }
}

/* Searches the candidates, in `job`, for `count` witnesses from `first`. Those that are no
 * candidates go to `gathered`. */
static kw_status search_block(round_state *round, kw_search_job job, int64_t first, int64_t count,
                              double *gathered, kw_error *error) {
    kw_problem *problem = round->greedy->problem;
    const kw_view costs = kw_vector_view(round->costs + first, KW_F64, count);
    kw_buffer bounds;
    kw_status status = kw_stage_input(problem->device, &costs, KW_DENSE, &bounds, error);
    job.queries = job.base;
    job.queries.rows = count;
    job.queries.data =
        first < round->candidates ? kw_matrix_row(&job.base, first) : (char *)gathered;
    if (!status && first >= round->candidates)
        status = problem->passes->gather(problem, round->rows + first, count, gathered, error);
    job.first_query = first;
    job.bounds = (const double *)bounds.view.data;
    if (!status) status = problem->device->table->search->search(problem->device, &job, error);
    kw_buffer_destroy(problem->device, &bounds);
    return status;
}

/* `links` counts those of all ranks, and is past the capacity if any were lost. */
static kw_status find_links(round_state *round, int64_t *links, kw_error *error) {
    kw_problem *problem = round->greedy->problem;
    kw_device *device = problem->device;
    const kw_search_table *search = device->table->search;
    const int64_t fitting = kw_stream_room(device) / 8 / (problem->d * KW_SIZE_OF(double));
    const int64_t block = kw_clamp(fitting, 1, kw_min(round->witnesses, gathered_rows(problem)));
    const kw_view like =
        kw_view_dense(NULL, KW_F64, 2, (int64_t[]){round->candidates + block, problem->d});
    kw_buffer gathered;
    kw_status status = kw_buffer_create(device, KW_ON_DEVICE, &like, &gathered, error);
    if (status) return status;
    double *candidates = (double *)gathered.view.data;
    const kw_view base = kw_view_slice(&gathered.view, 0, round->candidates);
    kw_search_job job = {.metric = KW_SQEUCLIDEAN,
                         .method = problem->options->method,
                         .base = kw_view_matrix(&base),
                         .bound = INFINITY,
                         .matches = &round->sink,
                         .tally = &(kw_search_tally){0}};
    kw_sketch *sketch = NULL;
    status = kw_problem_gather(problem, round->rows, round->candidates, candidates, error);
    if (!status && job.method == KW_METHOD_AUTO && round->witnesses > block)
        status = search->sketch(device, &job.base, job.metric, &sketch, error);
    job.sketch = sketch;

    /* A block is cut short where every pair being a link would waste too much time. */
    const int64_t trial = kw_max(1, 4 * (int64_t)MOST_LINKS / round->candidates);
    int64_t repeated = 0; /* the candidates' own links, which rank 0 has too */
    for (int64_t first = 0, count; !status && first < round->witnesses; first += count) {
        const int64_t end = first < round->candidates ? round->candidates : round->witnesses;
        count = kw_min(kw_min(block, trial + 4 * first), end - first);
        status = search_block(round, job, first, count, candidates + round->candidates * problem->d,
                              error);
        if (round->link_count > round->capacity) break;
        if (first < round->candidates && problem->peers && problem->peers->rank > 0)
            repeated = round->link_count;
    }
    search->discard(device, sketch);
    kw_buffer_destroy(device, &gathered);
    *links = round->link_count - (round->link_count > round->capacity ? 0 : repeated);
    return status ? status
                  : kw_peers_fold(problem->peers, links, 1, sizeof *links, kw_add_i64, error);
}

/* In fixed point, since the links are in no particular order. */
static int64_t gain_of(const round_state *round, int64_t candidate) {
    int64_t gain = 0;
    for (int32_t at = round->first_links[candidate]; at >= 0; at = round->links[at].next) {
        const link *to = &round->links[at];
        const double saved = round->left[to->witness] - to->left;
        if (saved > 0) gain += (int64_t)(saved * round->stakes[to->witness] * 0x1p60);
    }
    return gain;
}

static void adopt(const round_state *round, int64_t candidate) {
    for (int32_t at = round->first_links[candidate]; at >= 0; at = round->links[at].next) {
        const link *to = &round->links[at];
        if (to->left < round->left[to->witness]) round->left[to->witness] = to->left;
    }
}

/* The first step accepts every candidate, so there is always one centre. */
static kw_status choose(const round_state *round, int64_t *rows, int64_t *count, kw_error *error) {
    int64_t trials[MOST_TRIALS], gains[MOST_TRIALS], tried = 0;
    for (int64_t i = 0; i < round->candidates && *count < round->wanted; i++) {
        if (kw_random_uniform(round->greedy->random) >= round->left[i]) continue;
        trials[tried] = i;
        gains[tried] = gain_of(round, i);
        if (++tried < round->trials) continue;
        if (kw_peers_fold(round->greedy->problem->peers, gains, tried, sizeof *gains, kw_add_i64,
                          error))
            return error->status;
        int64_t best = 0;
        for (int64_t other = 1; other < tried; other++)
            if (gains[other] > gains[best]) best = other;
        adopt(round, trials[best]);
        rows[(*count)++] = round->rows[trials[best]];
        tried = 0;
    }
    return KW_OK;
}

kw_status kw_greedy_round(kw_greedy *greedy, int64_t *rows, int64_t *count, kw_error *error) {
    kw_status status = KW_OK;
    for (*count = 0; !status && *count == 0;) {
        round_state round = {.sink = {add_links}, .greedy = greedy};
        plan(&round);
        kw_arena arena = {0};
        lay_out(&round, &arena);
        arena =
            (kw_arena){kw_allocate(greedy->problem->device->host.memory, arena.bytes, error), 0};
        if (!arena.base) return KW_NO_MEMORY;
        lay_out(&round, &arena);

        int64_t links = 0;
        if (!(status = draw(&round, error))) status = find_links(&round, &links, error);
        if (links > round.capacity) {
            greedy->shrink++;
        } else if (!status) {
            status = choose(&round, rows, count, error);
            if (greedy->shrink > 0 && 2 * links < round.capacity) greedy->shrink--;
        }
        kw_free(arena.base);
    }
    return status;
}
