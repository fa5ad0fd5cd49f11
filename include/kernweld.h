/* Kernweld: the public C interface. These comments are its reference.
 *
 *     kw_context_create("auto", NULL, &context, message, sizeof message);
 *     kw_array_create(context, KW_F32, 2, shape, &points);
 *     kw_array_write(points, KW_F64, host, count);
 *     kw_index_create(context, points, NULL, &index);
 *     kw_index_search(index, queries, 10, NULL, distances, indices);
 *     kw_array_read(indices, KW_I64, found, count);
 *
 * Errors.   A call that can fail returns a status, and kw_context_message gives the cause. A call
 *           that refuses its arguments has written nothing, and sets a handle it would return to
 *           NULL.
 * Queue.    A call marked "queued" checks its arguments and returns; its work runs later, in order.
 *           If that work fails, its outputs carry the failure: reading them reports it, and so does
 *           work that takes them as input, until they are overwritten.
 * Handles.  Every `destroy` accepts NULL. Handles may be destroyed in any order, even while queued
 *           work uses them. Several threads may share a context and its handles.
 * Options.  Pass NULL for the defaults, or a struct filled by its `_init` function. Later releases
 *           only append fields.
 * Text.     UTF-8, copied into the caller's buffer, cut to fit and always terminated. A buffer may
 *           be NULL. */
#ifndef KERNWELD_H
#define KERNWELD_H

#include <stdint.h>

#define KW_VERSION_MAJOR 0
#define KW_VERSION_MINOR 1
#define KW_VERSION_PATCH 0

#if defined(_WIN32)
#define KW_CALL __cdecl
#define KW_API
#else
#define KW_CALL
#define KW_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kw_context kw_context;
typedef struct kw_array kw_array;
typedef struct kw_future kw_future;
typedef struct kw_index kw_index;
typedef struct kw_formula kw_formula;
typedef struct kw_plan kw_plan;

typedef int32_t kw_status;
enum {
    KW_OK = 0,
    KW_INVALID = 1,       /* an argument breaks a rule */
    KW_UNSUPPORTED = 2,   /* valid, but this device or build cannot do it */
    KW_UNAVAILABLE = 3,   /* no such device, or no driver for it */
    KW_NO_MEMORY = 4,     /* the system, the device or the context's memory limit refused */
    KW_LIMIT = 5,         /* past a documented limit, or one that the caller set */
    KW_CANCELLED = 6,     /* stopped by kw_context_cancel, or left unfinished by a fork */
    KW_DEVICE_FAILED = 7, /* the driver reported a fault */
    KW_IO = 8,            /* a file cannot be read or written (libkernweld_io) */
    KW_PENDING = 9        /* no failure: kw_future_wait ran out of time */
};

/* A buffer of this size holds any message whole. */
enum { KW_MESSAGE_SIZE = 512 };

/* The loaded library's version, as major * 10000 + minor * 100 + patch. */
KW_API int32_t KW_CALL kw_version(void);

/* ---- Devices and contexts ------------------------------------------------------------------- */

/* Describes entry `position` of the device list, counted from 0. Returns KW_OK for a device that
 * works; KW_UNAVAILABLE for a kind of device that is missing, with the reason as `description`; and
 * KW_LIMIT past the end of the list. A Direct3D device with no HLSL compiler is listed as
 * unavailable, though it can be opened to launch compiled kernels. */
KW_API kw_status KW_CALL kw_device_describe(int32_t position, char *name, int64_t name_size,
                                            char *description, int64_t description_size);

typedef struct kw_context_options {
    int64_t size;
    /* Bytes of arrays, indexes and working memory; default INT64_MAX. Searches, k-means and plans
     * take larger wrapped inputs in blocks, as docs/streaming.md describes. */
    int64_t memory_limit;
    int32_t threads; /* 1 to 1024; default 0: what affinity and the CPU quota allow */
    /* Nonzero: launch on `stream`, a CUstream of the device's primary context. Queued calls then
     * return only when their work is on that stream. */
    int32_t adopt_stream;
    uint64_t stream;
    /* These two guide "auto". About how many multiply-adds the context will do: a job of under 2^28
     * stays on the CPU. Default INT64_MAX. */
    int64_t expected_work;
    int64_t needs_f64; /* nonzero: pass over GPUs that have no f64 arithmetic */
} kw_context_options;

KW_API void KW_CALL kw_context_options_init(kw_context_options *options, int64_t size);

/* Opens a device: "cpu"; "cuda", "opencl" or "d3d12", each alone or with ":N"; or "auto" (also
 * NULL), which takes the variable KERNWELD_DEVICE if it is set, else CUDA, else another hardware
 * GPU, else the CPU. "cpu" uses the best instruction set present; "cpu:portable", "cpu:avx2" and
 * "cpu:avx512" name one. "opencl:gpu" is "opencl" if that is a GPU. A failure's cause goes to
 * `message`. */
KW_API kw_status KW_CALL kw_context_create(const char *device, const kw_context_options *options,
                                           kw_context **context, char *message,
                                           int64_t message_size);

/* The context lives on until its last handle is destroyed; that call waits for queued work. */
KW_API void KW_CALL kw_context_destroy(kw_context *context);

/* The cause of the latest failure that the context, or a handle of it, returned to this thread. */
KW_API void KW_CALL kw_context_message(kw_context *context, char *message, int64_t message_size);

/* The device's full name, such as "cuda:0" or "cpu:avx2", and its description. */
KW_API void KW_CALL kw_context_device(kw_context *context, char *name, int64_t name_size,
                                      char *description, int64_t description_size);

/* The CUstream that the context launches on, for ordering other work ahead of it; 0 off CUDA. */
KW_API uint64_t KW_CALL kw_context_stream(kw_context *context);

/* Waits for the work queued so far, and returns its first failure not yet reported. All of its
 * failures then count as reported, though their outputs still carry them. */
KW_API kw_status KW_CALL kw_context_wait(kw_context *context);

/* The same, but a context that has adopted a stream does not wait for the GPU: it returns any
 * failure in putting the work on that stream. */
KW_API kw_status KW_CALL kw_context_flush(kw_context *context);

/* Stops the work queued so far, which fails with KW_CANCELLED unless it finishes first. Later work
 * runs as usual. Returns at once, and is safe in a signal handler. */
KW_API void KW_CALL kw_context_cancel(kw_context *context);

/* How far the running (or latest) operation has come, from 0 to 1. */
KW_API double KW_CALL kw_context_progress(kw_context *context);

/* Bytes that count toward the memory limit: now, and at most since that was last asked.
 * Either pointer may be NULL. */
KW_API void KW_CALL kw_context_memory(kw_context *context, int64_t *used, int64_t *peak);

/* Waits, then says how the latest operation ran. The wording is for people and may change. Returns
 * the buffer size that holds the whole text. */
KW_API int64_t KW_CALL kw_context_explain(kw_context *context, char *text, int64_t text_size);

/* ---- Futures -------------------------------------------------------------------------------- */

/* Marks the work queued so far. */
KW_API kw_status KW_CALL kw_future_create(kw_context *context, kw_future **future);

/* Waits up to `milliseconds` (0 polls; negative waits for ever). Returns KW_PENDING, or else what
 * kw_context_wait would have returned at the mark, the same every time. */
KW_API kw_status KW_CALL kw_future_wait(kw_future *future, int64_t milliseconds);

/* Does not cancel the work. */
KW_API void KW_CALL kw_future_destroy(kw_future *future);

/* ---- Arrays --------------------------------------------------------------------------------- */

typedef int32_t kw_type;
enum { KW_F64 = 0, KW_F32 = 1, KW_F16 = 2, KW_U8 = 3, KW_I8 = 4, KW_I32 = 5, KW_I64 = 6 };

enum { KW_MAX_RANK = 8 };

/* A row-major array in the device's memory. Filling it with zeros is queued. */
KW_API kw_status KW_CALL kw_array_create(kw_context *context, kw_type type, int32_t rank,
                                         const int64_t *shape, kw_array **array);

enum {
    KW_WRAP_READ_ONLY = 1, /* the array is never written, and is refused as an output */
    KW_WRAP_DEVICE = 2,    /* `data` is an address on the context's device, not on the host */
    /* `data` lies in a shared mapping of a file. Its pages are read ahead, and under a memory limit
     * they count while in use and are then dropped. That would wipe any other kind of memory. */
    KW_WRAP_MAPPED = 4
};

/* An array over the caller's memory, which must be aligned to its elements, and must stay put and
 * unchanged while queued work uses it. Each call sees its current contents. `strides` count
 * elements and may be negative or zero; NULL means row-major. */
KW_API kw_status KW_CALL kw_array_wrap(kw_context *context, kw_type type, int32_t rank,
                                       const int64_t *shape, const int64_t *strides, void *data,
                                       int32_t flags, kw_array **array);

KW_API void KW_CALL kw_array_destroy(kw_array *array);

/* Copy all `count` elements, in row-major order, from or to host memory that holds `type`. Both
 * wait for earlier work. Values round to nearest, ties to even; integers saturate, and take NaN as
 * 0. */
KW_API kw_status KW_CALL kw_array_write(kw_array *array, kw_type type, const void *host,
                                        int64_t count);
KW_API kw_status KW_CALL kw_array_read(kw_array *array, kw_type type, void *host, int64_t count);

KW_API kw_type KW_CALL kw_array_type(const kw_array *array);
KW_API int32_t KW_CALL kw_array_rank(const kw_array *array);

/* The extent of one axis, or -1 if there is no such axis. */
KW_API int64_t KW_CALL kw_array_shape(const kw_array *array, int32_t axis);

/* The address of the first element, on the device unless the array wraps host memory. Wait for
 * queued work before using it. On opencl and d3d12 it means something only to this context, which
 * takes it, or an address further into the array, wherever it takes a device address. */
KW_API void *KW_CALL kw_array_data(const kw_array *array);

/* ---- Formulas -------------------------------------------------------------------------------
 *
 * docs/formulas.md gives the language. A formula never changes and belongs to no context: threads,
 * plans and other formulas may share it, and keep it alive for as long as they need it. These calls
 * put a failure's cause in `message`. */

enum {
    KW_MAX_FORMULA_LENGTH = 1 << 20, /* bytes of text */
    KW_MAX_FORMULA_DEPTH = 256       /* levels of brackets, calls and prefix operators in text */
};

/* A syntax error is KW_INVALID, and its message gives the position, in characters from 1. */
KW_API kw_status KW_CALL kw_formula_parse(const char *text, kw_formula **formula, char *message,
                                          int64_t message_size);

/* The leaves of a tree: a constant, and an input. A name is any text that is not empty. */
KW_API kw_status KW_CALL kw_formula_number(double value, kw_formula **formula, char *message,
                                           int64_t message_size);
KW_API kw_status KW_CALL kw_formula_name(const char *name, kw_formula **formula, char *message,
                                         int64_t message_size);

/* An operator or a built-in function, spelled as in text ("+", "<=", "and", "sin", "where"), of
 * `count` operands. "-" takes one or two, and "[]" takes a vector and an index. */
KW_API kw_status KW_CALL kw_formula_apply(const char *operation, int32_t count,
                                          kw_formula *const *operands, kw_formula **formula,
                                          char *message, int64_t message_size);

/* `body` as a function: its _1, _2 and so on become the operands. One past `count` is an error. */
KW_API kw_status KW_CALL kw_formula_call(const kw_formula *body, int32_t count,
                                         kw_formula *const *operands, kw_formula **formula,
                                         char *message, int64_t message_size);

/* The derivative by one name, element by element. Formulas that fold or index that name have their
 * gradients through kw_plan_gradient. */
KW_API kw_status KW_CALL kw_formula_derivative(const kw_formula *of, const char *name,
                                               kw_formula **formula, char *message,
                                               int64_t message_size);

KW_API void KW_CALL kw_formula_destroy(kw_formula *formula);

/* ---- Maps and pairwise reductions -----------------------------------------------------------
 *
 *     kw_formula_parse("exp(-sqdist(x, y) / s) * w", &formula, message, sizeof message);
 *     kw_pairwise_create(context, formula, KW_REDUCE_SUM, NULL, &plan);
 *     kw_plan_bind(plan, "x", KW_ROLE_I, x, NULL);      and y and w, as KW_ROLE_J
 *     kw_plan_set(plan, "s", 2.0);
 *     kw_plan_run(plan, sums, NULL);                    then bind or set some again, and run again
 *
 * A map computes its formula at each element of its inputs, which broadcast as NumPy's do. An input
 * that is only indexed, as in `t[e]`, is a table: its elements count in row-major order, and it
 * takes no part in broadcasting. A pairwise plan computes its formula for each row i of one side
 * and row j of the other, and reduces over j. Compiled kernels are cached on the context, so a plan
 * is cheap to make again. */

/* All but the sums pass over NaN, and ties go to the lower j. With nothing to choose from, the
 * value is the worst infinity and the index is -1. */
typedef int32_t kw_reduction;
enum {
    KW_REDUCE_NONE = 0, /* a map's elements, or the (m, n) matrix */
    KW_REDUCE_SUM = 1,  /* a map's three reductions take in every element, and have rank 0 */
    KW_REDUCE_MIN = 2,
    KW_REDUCE_MAX = 3,
    KW_REDUCE_LOGSUMEXP = 4, /* from here on, pairwise only */
    KW_REDUCE_ARGMIN = 5,
    KW_REDUCE_ARGMAX = 6,
    KW_REDUCE_KMIN = 7, /* (m, k), best first, of a scalar formula */
    KW_REDUCE_KMAX = 8
};

typedef struct kw_plan_options {
    int64_t size;
    int64_t k; /* for KW_REDUCE_KMIN and KW_REDUCE_KMAX; default 1 */
    /* To compute in: 32 or 64. Default 0: f64 if a bound array is f64, i32 or i64, or if none is
     * bound; else f32. */
    int64_t precision;
} kw_plan_options;

KW_API void KW_CALL kw_plan_options_init(kw_plan_options *options, int64_t size);

KW_API kw_status KW_CALL kw_map_create(kw_context *context, const kw_formula *formula,
                                       kw_reduction reduction, const kw_plan_options *options,
                                       kw_plan **plan);
KW_API kw_status KW_CALL kw_pairwise_create(kw_context *context, const kw_formula *formula,
                                            kw_reduction reduction, const kw_plan_options *options,
                                            kw_plan **plan);

/* Leading batch axes broadcast, and lead the result too. One component makes a scalar. */
typedef int32_t kw_role;
enum {
    KW_ROLE_PARAMETER = 0, /* any input of a map; pairwise: (), (d) or (batch..., d) */
    KW_ROLE_I = 1,         /* (m), (m, d) or (batch..., m, d) */
    KW_ROLE_J = 2          /* (n), (n, d) or (batch..., n, d) */
};

/* Gives a name its array, in place of any earlier array or number; shapes and types may change.
 * Runs already queued are not affected. A name that the formula lacks still counts toward the
 * result's shape and type.
 *
 * `rows` is NULL, or for KW_ROLE_I and KW_ROLE_J an index map: a vector of i32 or i64 that lists
 * the array's rows to use. `i`, `j` and index results count positions in that list.
 *
 * A map reads its arrays at every run. A pairwise plan may keep what it packed from an array and
 * its index map, so bind them again after changing their contents. */
KW_API kw_status KW_CALL kw_plan_bind(kw_plan *plan, const char *name, kw_role role,
                                      const kw_array *array, const kw_array *rows);

/* Gives a name a number. Changing it compiles nothing. */
KW_API kw_status KW_CALL kw_plan_set(kw_plan *plan, const char *name, double value);

/* Checks the formula against what is bound, and gives the form of the values: the type computed in,
 * and a shape of up to KW_MAX_RANK axes. A pairwise result is (batch..., m), then n or k if the
 * reduction has them, then c if the formula is a vector. Any pointer may be NULL. */
KW_API kw_status KW_CALL kw_plan_result(kw_plan *plan, kw_type *type, int32_t *rank,
                                        int64_t *shape);

/* Queued. `values` is f64, f32 or f16, with the result's shape; a map without a reduction also
 * fills any shape that its result broadcasts to. It may be, or overlap, an input. `indices` (i64,
 * of the same shape) is for KW_REDUCE_ARGMIN to KW_REDUCE_KMAX, which take NULL for either of the
 * two; otherwise it is NULL. An index outside its table, vector or array fails the work with
 * KW_INVALID before anything is written, unless `where` discards what it looks up. */
KW_API kw_status KW_CALL kw_plan_run(kw_plan *plan, kw_array *values, kw_array *indices);

/* A plan for a vector-Jacobian product: the gradient of sum(cotangent * values) by the input
 * `name`, with that input's shape (rank 0 for a number). It starts with the bindings that `plan`
 * has now, and may be given others of the same shapes. It has one more input, whose new name is
 * `cotangent`: before running it, bind that as KW_ROLE_PARAMETER to an array with the shape of the
 * values, or set it to a number. Its gradients can be taken in turn. */
KW_API kw_status KW_CALL kw_plan_gradient(kw_plan *plan, const char *name, const char *cotangent,
                                          kw_plan **gradient);

KW_API void KW_CALL kw_plan_destroy(kw_plan *plan);

/* ---- Exact nearest neighbours ---------------------------------------------------------------
 *
 * Points are the rows of a matrix of f64, f32, f16, u8 or i8; the base and the queries may differ
 * in type. Distances are those of the f64 reference in docs/search.md, bit for bit, on every device
 * and thread count. Ties go to the lower index, and a NaN distance is never a neighbour. */

typedef int32_t kw_metric;
enum {
    KW_EUCLIDEAN = 0,
    KW_SQEUCLIDEAN = 1,
    KW_MANHATTAN = 2,
    KW_CHEBYSHEV = 3,
    KW_COSINE = 4, /* 1 - cos, in [0, 2]; a zero vector is at distance 1 from everything */
    KW_DOT = 5     /* the product itself: larger is better */
};

/* Every method gives the same answer. */
typedef int32_t kw_method;
enum {
    KW_METHOD_AUTO = 0,     /* rule most pairs out in low precision, where that pays */
    KW_METHOD_PLAIN = 1,    /* every pair in f64, in tiles */
    KW_METHOD_REFERENCE = 2 /* the definition, a pair at a time: slow, and on the CPU only */
};

typedef struct kw_index_options {
    int64_t size;
    kw_metric metric; /* default KW_EUCLIDEAN */
    kw_method method; /* default KW_METHOD_AUTO */
    /* Nonzero: use the base's memory rather than a copy. It must then stay unchanged for as long as
     * the index or work on it lasts. */
    int64_t borrow;
    /* Not NULL: the distance is this pairwise formula of the query `x` and the base point `y`, for
     * every pair and in f64, and `metric` and `method` must keep their defaults. */
    const kw_formula *formula;
} kw_index_options;

KW_API void KW_CALL kw_index_options_init(kw_index_options *options, int64_t size);

typedef struct kw_search_options {
    int64_t size;
    /* k nearest only: leave out neighbours worse than this, in the metric's units. The bound is
     * inclusive; for KW_DOT it is the least product. Default NaN: no bound. */
    double max_distance;
    const kw_array *mask; /* u8, one for each base point; those at 0 are left out. Default NULL */
    int64_t limit;        /* radius only: the most results in all; default INT64_MAX */
    int64_t pairs_once;   /* radius self-search only; nonzero: list j under i only if j > i */
} kw_search_options;

KW_API void KW_CALL kw_search_options_init(kw_search_options *options, int64_t size);

/* Queued. Prepares `base`, (n, d), for many searches; n may be 0, and d is at least 1. If the work
 * fails, every use of the index reports that. */
KW_API kw_status KW_CALL kw_index_create(kw_context *context, const kw_array *base,
                                         const kw_index_options *options, kw_index **index);

/* Waits. Appends a copy of `points`, which must have the base's type and columns, and numbers them
 * on from kw_index_count. A failure leaves the index as it was. */
KW_API kw_status KW_CALL kw_index_add(kw_index *index, const kw_array *points);

KW_API int64_t KW_CALL kw_index_count(const kw_index *index);

/* Queued. Copies the points from number `first` on, one to each row of `points`, which has the
 * base's type and columns. */
KW_API kw_status KW_CALL kw_index_read(kw_index *index, int64_t first, kw_array *points);

KW_API void KW_CALL kw_index_destroy(kw_index *index);

/* Queued. Finds the k >= 1 nearest points to each row of `queries`, (m, d). NULL searches the base
 * against itself, leaving out each point's own index. `distances` (f64) and `indices` (i64) are
 * (m, k), best first, and overlap nothing else. A missing neighbour is index -1 at the worst
 * infinity. */
KW_API kw_status KW_CALL kw_index_search(kw_index *index, const kw_array *queries, int64_t k,
                                         const kw_search_options *options, kw_array *distances,
                                         kw_array *indices);

/* Waits. Finds every point within `radius` of each query, inclusive (for KW_DOT, with a product of
 * at least `radius`), and creates three vectors for the caller to destroy: query i owns entries
 * offsets[i] to offsets[i + 1] - 1 of `distances` (f64) and `indices` (i64), best first. More
 * results than the options' limit is KW_LIMIT, with the count in the message. */
KW_API kw_status KW_CALL kw_index_radius(kw_index *index, const kw_array *queries, double radius,
                                         const kw_search_options *options, kw_array **offsets,
                                         kw_array **distances, kw_array **indices);

/* kw_index_search and kw_index_radius without an index, for a base that is searched once. They work
 * through it in blocks, within the inputs' size plus 256 MiB. */
KW_API kw_status KW_CALL kw_knn(kw_context *context, const kw_array *base, const kw_array *queries,
                                int64_t k, const kw_index_options *index_options,
                                const kw_search_options *search_options, kw_array *distances,
                                kw_array *indices);
KW_API kw_status KW_CALL kw_radius(kw_context *context, const kw_array *base,
                                   const kw_array *queries, double radius,
                                   const kw_index_options *index_options,
                                   const kw_search_options *search_options, kw_array **offsets,
                                   kw_array **distances, kw_array **indices);

/* ---- k-means ---------------------------------------------------------------------------------
 *
 * Lloyd's iterations, with each point labelled as an exact search of the centres would label it.
 * The results have the same bits on every device and thread count. docs/kmeans.md has the rules. */

enum {
    KW_SEED_PLUS_PLUS = 0, /* greedy k-means++ */
    KW_SEED_RANDOM = 1     /* k different rows, drawn by weight */
};

typedef struct kw_kmeans_options {
    int64_t size;
    kw_metric metric;       /* KW_EUCLIDEAN (the default), KW_SQEUCLIDEAN or KW_COSINE */
    kw_method method;       /* default KW_METHOD_AUTO */
    int64_t max_iterations; /* default 300; 0 only labels the points by the start */
    /* Stop once the centres' squared moves add up to no more than this times the mean variance of
     * the points' columns. Default 1e-4. */
    double tolerance;
    int64_t seeding;         /* default KW_SEED_PLUS_PLUS */
    uint64_t seed;           /* default 0 */
    const kw_array *start;   /* (k, d): centres to start from, in place of seeding; default NULL */
    const kw_array *weights; /* (n), of any type, from 0 to 1e50; default NULL: ones */
} kw_kmeans_options;

KW_API void KW_CALL kw_kmeans_options_init(kw_kmeans_options *options, int64_t size);

/* Queued. Divides `points`, (n, d), into k clusters, where 1 <= k <= n < 2^31. Points have the
 * types that a search takes; one that is not finite and within 1e100 of 0 fails the work.
 *
 *     centers     f64 (k, d); unit vectors under KW_COSINE
 *     labels      i64 (n): the nearest of those centres
 *     inertia     f64 (), or NULL: the weighted sum of squared distances, or of cosine distances
 *     iterations  i64 (), or NULL
 *
 * No output may overlap another array of the call. With `points` of (b, n, d), every array has that
 * leading axis, and each of the b problems is solved as if on its own. */
KW_API kw_status KW_CALL kw_kmeans(kw_context *context, const kw_array *points, int64_t k,
                                   const kw_kmeans_options *options, kw_array *centers,
                                   kw_array *labels, kw_array *inertia, kw_array *iterations);

/* ---- Matrix products -------------------------------------------------------------------------
 *
 * Arrays hold f64, f32 or f16, with any strides. Sums are kept in f64 if an operand or the result
 * is f64, else in f32, and are rounded to the result's type once. A result overlaps no input.
 * docs/products.md has the error bounds. */

typedef struct kw_gemm_options {
    int64_t size;
    double alpha;        /* default 1. At 0, a and b are not read */
    double beta;         /* default 0, at which c is not read */
    int32_t transpose_a; /* nonzero: swap its last two axes */
    int32_t transpose_b;
    int32_t f64_sums; /* nonzero: keep the sums in f64 whatever the types */
    /* 1 or 2: that many levels of Strassen's method, which is quicker on large matrices and less
     * accurate. a, b, c and the sums must then have one type. Default 0 */
    int32_t strassen;
    const kw_array *bias; /* added to the result, and broadcast to c's shape. Default NULL */
    int64_t relu;         /* nonzero: negative results then become 0 */
    /* Last, each result becomes this formula of `x`, computed in the sums' type. Default NULL */
    const kw_formula *formula;
    /* A batch that is scattered in memory. Each is NULL, or a vector of i64 with the address, on
     * the context's device, of every item's first element. Its operand then has no batch axes, and
     * gives only the type, shape and strides of an item. Addresses cannot be checked. */
    const kw_array *a_addresses;
    const kw_array *b_addresses;
    const kw_array *c_addresses;
} kw_gemm_options;

KW_API void KW_CALL kw_gemm_options_init(kw_gemm_options *options, int64_t size);

/* Queued. c = alpha * a * b + beta * c, for a (..., m, k) and b (..., k, n) of one type, and
 * c (..., m, n). Leading axes make a batch; those of a and b are broadcast to c's. If a is a vector
 * (k), c lacks the axis m; if b is, c lacks n. Any size may be 0. */
KW_API kw_status KW_CALL kw_gemm(kw_context *context, const kw_array *a, const kw_array *b,
                                 const kw_gemm_options *options, kw_array *c);

typedef struct kw_norms_options {
    int64_t size;
    const kw_array *x_addresses; /* as in kw_gemm_options */
    const kw_array *norms_addresses;
} kw_norms_options;

KW_API void KW_CALL kw_norms_options_init(kw_norms_options *options, int64_t size);

/* Queued. Sums the squares in each row of x (..., m, k) into `norms` (..., m). */
KW_API kw_status KW_CALL kw_squared_norms(kw_context *context, const kw_array *x,
                                          const kw_norms_options *options, kw_array *norms);

/* ---- Convolution -----------------------------------------------------------------------------
 *
 *     out[n, y, x, f] = sum over v, u, c of filters[f, v, u, c] *
 *         images[n, y * stride_y + v - padding_y, x * stride_x + u - padding_x, c]
 *
 * Pixels outside an image are 0. An image of height h and a filter of height r give a height of
 * (h + 2 * padding_y - r) / stride_y + 1, rounded down; widths go likewise. The two inputs of a
 * call have one type; otherwise types, sums and overlap are as for products. */

typedef struct kw_conv2d_options {
    int64_t size;
    int64_t stride_y; /* default 1 */
    int64_t stride_x;
    int64_t padding_y; /* on both sides; default 0 */
    int64_t padding_x;
    /* These follow the sum, in this order. The gradients take them only at their defaults. */
    const kw_array *bias; /* one for each filter; default NULL */
    int64_t relu;         /* nonzero: negative results become 0 */
    /* Keeps the largest result in each window of this size, or NaN if it holds one. Windows do not
     * overlap, and incomplete ones are dropped. Default 1 */
    int64_t pool_y;
    int64_t pool_x;
} kw_conv2d_options;

KW_API void KW_CALL kw_conv2d_options_init(kw_conv2d_options *options, int64_t size);

/* Queued. `images` is (count, height, width, channels), `filters` is (filters, height, width,
 * channels), and `out` is (count, height, width, filters). */
KW_API kw_status KW_CALL kw_conv2d(kw_context *context, const kw_array *images,
                                   const kw_array *filters, const kw_conv2d_options *options,
                                   kw_array *out);

/* Queued. From a loss's gradient with respect to `out`, these give its gradient with respect to the
 * images or the filters. Each gradient has the shape of the array that it belongs to. */
KW_API kw_status KW_CALL kw_conv2d_image_gradient(kw_context *context, const kw_array *out_gradient,
                                                  const kw_array *filters,
                                                  const kw_conv2d_options *options,
                                                  kw_array *image_gradient);
KW_API kw_status KW_CALL kw_conv2d_filter_gradient(kw_context *context,
                                                   const kw_array *out_gradient,
                                                   const kw_array *images,
                                                   const kw_conv2d_options *options,
                                                   kw_array *filter_gradient);

#ifdef __cplusplus
}
#endif

#endif
