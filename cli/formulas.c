/* `kernweld map` and `kernweld pairwise`: a formula over files. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bindings.h"
#include "devices.h"
#include "neighbours.h"
#include "output.h"
#include "progress.h"

typedef struct formula_settings {
    int64_t reduction, precision, k; /* the reduction is -1 and k is 0 unless given */
    text_list inputs[3];             /* by kw_role */
    const char *output, *values;
    bool explain;
    csv_settings csv;
    device_settings device;
} formula_settings;

enum { LARGE_RESULT = 1 << 27 }; /* values; so many are computed straight into their file */

#define FIELD(name) offsetof(formula_settings, name)

/* Reductions are in the order of kw_reduction. */
static const option map_options[] = {{"--reduce", "none|sum|min|max", OPTION_CHOICE,
                                      FIELD(reduction), .help = "of all elements; default: none"},
                                     {0}};

static const option pairwise_options[] = {
    {"--reduce", "none|sum|min|max|logsumexp|argmin|argmax|kmin|kmax", OPTION_CHOICE,
     FIELD(reduction), .help = "over j; none gives the whole matrix"},
    {"-i", "NAME=FILE", OPTION_LIST, FIELD(inputs[KW_ROLE_I]),
     .help = "an input with a row for each i"},
    {"-j", "NAME=FILE", OPTION_LIST, FIELD(inputs[KW_ROLE_J]),
     .help = "an input with a row for each j"},
    {"-p", "NAME=VALUE", OPTION_LIST, FIELD(inputs[KW_ROLE_PARAMETER]),
     .help = "a parameter: a number, or a file with a vector"},
    {"-k", "N", OPTION_INTEGER, FIELD(k), .help = "how many kmin and kmax find", .least = 1},
    {"--values", "FILE", OPTION_TEXT, FIELD(values),
     .help = "where the result is indices, write their values too"},
    {0}};

static const option shared_options[] = {
    {"--precision", "auto|f32|f64", OPTION_CHOICE, FIELD(precision),
     .help = "auto is f64 if a file is of f64, i32 or i64, or is CSV"},
    {"--output", "FILE", OPTION_TEXT, FIELD(output),
     .help = "write the result in the format of FILE's extension", .alias = "-o"},
    {"--explain", "", OPTION_FLAG, FIELD(explain), .help = "print the plan and its generated code"},
    {0}};

typedef struct formula_job {
    formula_settings settings;
    bool pairwise;
    kw_formula *formula;
    bindings inputs;
    kw_context *context;
    kw_plan *plan;
    outputs files;
    kw_output *result_file, *values_file;
    kw_type type; /* the result's form */
    int32_t rank;
    int64_t shape[KW_MAX_RANK], count;
    void *values;
    bool in_file;     /* they are mapped */
    int64_t *indices; /* NULL unless the reduction has them */
    double seconds;
} formula_job;

static bool has_indices(const formula_settings *settings) {
    return settings->reduction >= KW_REDUCE_ARGMIN;
}

static outcome check_settings(const formula_settings *settings) {
    if (settings->reduction < 0) return misuse("give --reduce: sum, say, or none for the matrix");
    if ((settings->k > 0) != (settings->reduction >= KW_REDUCE_KMIN))
        return misuse("-k goes with --reduce kmin or kmax, and they need it");
    if (settings->values && !has_indices(settings))
        return misuse("--values goes with --reduce argmin, argmax, kmin or kmax");
    if (settings->values && strcmp(settings->values, settings->output) == 0)
        return misuse("the result and --values both go to %s", settings->output);
    return SUCCESS;
}

static outcome read_arguments(formula_job *job, operands arguments) {
    outcome result = read_formula(arguments.values[0], &job->formula);
    for (int i = 1; i < arguments.count && !result; i++)
        result = add_binding(&job->inputs, arguments.values[i], KW_ROLE_PARAMETER);
    const kw_role roles[] = {KW_ROLE_I, KW_ROLE_J, KW_ROLE_PARAMETER};
    for (int r = 0; r < COUNT_OF(roles); r++) {
        const text_list *given = &job->settings.inputs[roles[r]];
        for (int i = 0; i < given->count && !result; i++)
            result = add_binding(&job->inputs, given->values[i], roles[r]);
    }
    return result;
}

static outcome make_plan(formula_job *job) {
    const formula_settings *settings = &job->settings;
    kw_plan_options options;
    kw_plan_options_init(&options, sizeof options);
    options.precision = 32 * settings->precision;
    if (settings->k > 0) options.k = settings->k;
    const kw_status status = (job->pairwise ? kw_pairwise_create : kw_map_create)(
        job->context, job->formula, (kw_reduction)settings->reduction, &options, &job->plan);
    if (check(job->context, status) ||
        bind_all(job->context, job->plan, job->pairwise, &job->inputs))
        return FAILURE;
    return check(job->context, kw_plan_result(job->plan, &job->type, &job->rank, job->shape));
}

static outcome open_outputs(formula_job *job) {
    const formula_settings *settings = &job->settings;
    if (open_output(&job->files, settings->output, !has_indices(settings), &job->result_file))
        return FAILURE;
    if (!settings->values) return SUCCESS;
    return open_output(&job->files, settings->values, true, &job->values_file);
}

static outcome allocate_result(formula_job *job) {
    job->count = 1;
    for (int32_t axis = 0; axis < job->rank; axis++) {
        if (job->count > 0 && job->shape[axis] > INT64_MAX / job->count)
            return fail("the result has more than 2^63 values");
        job->count *= job->shape[axis];
    }
    if (has_indices(&job->settings)) {
        job->type = KW_F64; /* as the distances of knn are */
        if (!(job->indices = allocate(job->count, 1, sizeof *job->indices))) return FAILURE;
    }
    if (job->result_file && !job->indices &&
        (job->settings.device.memory_limit || job->count >= LARGE_RESULT) &&
        map_array(job->result_file, job->type, job->rank, job->shape, &job->values))
        return FAILURE;
    if ((job->in_file = job->values)) return SUCCESS;
    job->values = allocate(job->count, 1, job->type == KW_F64 ? 8 : 4);
    return job->values ? SUCCESS : FAILURE;
}

static kw_status wrap(const formula_job *job, kw_type type, void *data, kw_array **array) {
    return kw_array_wrap(job->context, type, job->rank, job->shape, NULL, data,
                         job->in_file ? KW_WRAP_MAPPED : 0, array);
}

static kw_status start_plan(const formula_job *job) {
    kw_array *values = NULL, *indices = NULL;
    kw_status status = wrap(job, job->type, job->values, &values);
    if (!status && job->indices) status = wrap(job, KW_I64, job->indices, &indices);
    if (!status) status = kw_plan_run(job->plan, values, indices);
    kw_array_destroy(values);
    kw_array_destroy(indices);
    return status;
}

static outcome compute(formula_job *job) {
    progress bar;
    if (progress_begin(&bar, job->context) || progress_end(&bar, start_plan(job))) return FAILURE;
    job->seconds = seconds_now() - bar.start;
    return job->settings.explain ? explain(job->context) : SUCCESS;
}

/* As knn lists neighbours. The rows of a batch are numbered on from those of the one before. */
static outcome list_best(const formula_job *job) {
    const int64_t k = job->settings.k, rows = job->count / k;
    int64_t *offsets = allocate(rows + 1, 1, sizeof *offsets);
    if (!offsets) return FAILURE;
    for (int64_t row = 0; row <= rows; row++)
        offsets[row] = row * k;
    const outcome result =
        write_pairs(job->result_file, &(neighbours){rows, k, offsets, job->indices, job->values});
    free(offsets);
    return result;
}

static outcome write_result(const formula_job *job) {
    if (job->in_file) return SUCCESS;
    if (!job->indices)
        return write_array(job->result_file, job->type, job->rank, job->shape, job->values);
    if (job->settings.k > 0 && kw_output_is_text(job->result_file)) return list_best(job);
    return write_array(job->result_file, KW_I64, job->rank, job->shape, job->indices);
}

/* The values go first: the result may be for standard output, where nothing can be taken back. */
static outcome write_outputs(formula_job *job) {
    if (job->values_file &&
        write_array(job->values_file, job->type, job->rank, job->shape, job->values))
        return FAILURE;
    return write_result(job) ? FAILURE : commit_outputs(&job->files);
}

static void summarise(const formula_job *job) {
    note("computed %" PRId64 " %s in %.3f s on %s", job->count,
         job->count == 1 ? "value" : "values", job->seconds, workplace_of(job->context).text);
}

static void release_job(formula_job *job) {
    release_outputs(&job->files);
    kw_plan_destroy(job->plan);
    kw_formula_destroy(job->formula);
    release_bindings(&job->inputs);
    if (!job->in_file) free(job->values);
    free(job->indices);
    for (int role = 0; role < COUNT_OF(job->settings.inputs); role++)
        free(job->settings.inputs[role].values);
}

static outcome choose_device(formula_job *job, bool pairwise) {
    formula_settings *settings = &job->settings;
    double values = 1, rows = 1; /* of the j side, or of a map; and of the i side */
    bool is_wide = false;
    for (int i = 0; i < job->inputs.count; i++) {
        const binding *given = &job->inputs.each[i];
        if (!given->path) continue;
        const glimpse seen = glimpse_of(given->path, &settings->csv);
        if (given->role == KW_ROLE_I)
            rows = fmax(rows, seen.rows);
        else
            values = fmax(values, seen.values);
        is_wide |= seen.is_wide;
    }
    settings->device.work = rows * values;
    settings->device.needs_f64 = settings->precision ? settings->precision == 2 : is_wide;
    return (pairwise ? open_shared_device : open_device)(&settings->device, &job->context);
}

static outcome run_formula(const command *self, operands arguments) {
    const bool pairwise = self == &pairwise_command;
    formula_job job = {.settings = {.reduction = pairwise ? -1 : KW_REDUCE_NONE, .output = "-"},
                       .pairwise = pairwise};
    outcome result = parse_arguments(self, &arguments, &job.settings);
    if (!result) result = check_settings(&job.settings);
    if (!result) result = read_arguments(&job, arguments);
    if (!result) result = choose_device(&job, pairwise);
    if (!result && rank_count() > 1 && job.settings.reduction == KW_REDUCE_NONE)
        result = misuse("ranks share a reduction, but not --reduce none");
    if (!result) result = load_bindings(&job.inputs, &job.settings.csv);
    if (!result) result = make_plan(&job);
    if (!result && is_first_rank()) result = open_outputs(&job);
    if (!result) result = allocate_result(&job);
    if (!result) result = compute(&job);
    if (!result && is_first_rank()) result = write_outputs(&job);
    if (!result) summarise(&job);
    release_job(&job);
    return close_shared_device(job.context, result);
}

static outcome run_map(operands arguments) {
    return run_formula(&map_command, arguments);
}

static outcome run_pairwise(operands arguments) {
    return run_formula(&pairwise_command, arguments);
}

const command map_command = {
    .name = "map",
    .summary = "Compute a formula at each element of some arrays",
    .usage = "FORMULA [NAME=FILE | NAME=NUMBER]... [OPTIONS]",
    .details = "Arrays broadcast as NumPy's do. Inputs without a name are _1, _2 and so on.\n",
    .examples = "kernweld map 'a*b + 1' a=a.npy b=b.csv\n"
                "kernweld map 'where(x > t, x, 0)' x=signal.npy t=0.5 -o kept.npy\n"
                "kernweld map 'abs(_1 - _2)' old.npy new.npy --reduce max\n",
    .groups = {{map_options, 0},
               {shared_options, 0},
               {csv_options, FIELD(csv)},
               {device_options, FIELD(device)}},
    .least_operands = 1,
    .most_operands = INT_MAX,
    .formula_first = true,
    .run = run_map};

const command pairwise_command = {
    .name = "pairwise",
    .summary = "Compute a formula for each pair of rows, and reduce it",
    .usage = "FORMULA --reduce R -i NAME=FILE... -j NAME=FILE... [OPTIONS]",
    .details =
        "The result has a row for each i. As CSV, that of kmin and kmax is listed as knn's is.\n",
    .examples =
        "kernweld pairwise 'exp(-sqdist(x, y) / s) * w' --reduce sum \\\n"
        "    -i x=x.npy -j y=y.npy -j w=w.csv -p s=2\n"
        "kernweld pairwise 'min(a + b)' --reduce none -i a=d.npy -j b=d.npy -o two-hops.npy\n",
    .groups = {{pairwise_options, 0},
               {shared_options, 0},
               {csv_options, FIELD(csv)},
               {device_options, FIELD(device)}},
    .least_operands = 1,
    .most_operands = 1,
    .formula_first = true,
    .run = run_pairwise};
