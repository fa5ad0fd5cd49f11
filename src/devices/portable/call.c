#include "devices/portable/call.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "formula/program.h"

struct kw_call {
    kw_portable *device;
    const char *kernel;
    kw_type real;
    kw_spliced *formula;
    kw_entry *entries;
    uint32_t *words; /* the fields, packed: up to three for each entry */
    int32_t count, capacity;
    bool failed;
};

kw_call *kw_call_create(kw_portable *self, kw_error *error) {
    kw_call *call = calloc(1, sizeof *call);
    if (call)
        call->device = self;
    else
        kw_error_format(error, KW_NO_MEMORY, "out of memory for a device");
    return call;
}

void kw_call_destroy(kw_call *call) {
    if (!call) return;
    free(call->entries);
    free(call->words);
    free(call);
}

void kw_variants_discard(kw_portable *self, kw_variant *variants) {
    while (variants) {
        kw_variant *next = variants->next;
        self->backend->table->discard(self->backend, variants->shader);
        free(variants);
        variants = next;
    }
}

static void grow(kw_call *call) {
    const size_t capacity = 2 * (size_t)call->capacity + 64;
    kw_entry *entries = realloc(call->entries, capacity * sizeof *entries);
    if (entries) call->entries = entries;
    uint32_t *words = realloc(call->words, (3 * capacity + 2) * sizeof *words);
    if (words) call->words = words;
    if (entries && words) call->capacity = (int32_t)capacity;
}

static void add(kw_call *call, const char *name, kw_entry entry) {
    if (call->count == call->capacity) grow(call);
    if (call->count == call->capacity) {
        call->failed = true;
        return;
    }
    memcpy(entry.name, name, strlen(name));
    call->entries[call->count++] = entry;
}

kw_call *kw_call_begin(kw_portable *self, const char *kernel, kw_type real, kw_spliced *formula) {
    kw_call *call = self->call;
    call->kernel = kernel;
    call->real = real;
    call->formula = formula;
    call->count = 0;
    call->failed = false;
    kw_call_count(call, "first_group", 0); /* the first word */
    kw_call_count(call, "zero", 0);
    kw_call_setting(call, "REAL_BITS", 8 * kw_type_size(real));
    kw_call_setting(call, "OPENCL", self->backend->language == KW_OPENCL_C);
    kw_call_setting(call, "HAS_F64", self->backend->has_f64);
    kw_call_setting(call, "IS_GPU", self->backend->is_gpu);
    kw_call_setting(call, "NVIDIA", self->backend->is_nvidia);
    return call;
}

void kw_call_setting(kw_call *call, const char *name, int64_t value) {
    add(call, name, (kw_entry){.kind = KW_ENTRY_SETTING, .form = (int32_t)value});
}

void kw_call_count(kw_call *call, const char *name, int64_t value) {
    add(call, name, (kw_entry){.kind = KW_ENTRY_COUNT, .bits = (uint32_t)value});
}

void kw_call_list(kw_call *call, const char *name, const int64_t *values, int32_t count) {
    add(call, name, (kw_entry){.kind = KW_ENTRY_LIST, .form = count});
    for (int32_t i = 0; i < count; i++)
        add(call, name, (kw_entry){.kind = KW_ENTRY_ITEM, .form = i, .bits = (uint32_t)values[i]});
}

void kw_call_number(kw_call *call, const char *name, double value) {
    add(call, name,
        (kw_entry){.kind = KW_ENTRY_NUMBER,
                   .form = call->real,
                   .bits = kw_number_bits(call->real, value)});
}

void kw_call_input(kw_call *call, const char *name, const void *data, kw_type type, int64_t low,
                   int64_t high) {
    add(call, name,
        (kw_entry){.kind = KW_ENTRY_ARRAY, .form = type, .data = data, .low = low, .high = high});
}

void kw_call_array(kw_call *call, const char *name, const void *data, kw_type type) {
    kw_call_input(call, name, data, type, 0, -1);
}

/* ---- Binding ---- */

typedef struct binding {
    kw_argument arguments[KW_MOST_SLOTS + 2];
    int32_t slots;
    int64_t job_bytes;
    kw_loan extras, job; /* the inputs past the slots; and the fields, if they are too long */
} binding;

static int64_t span_bytes(const kw_entry *array) {
    return (array->high + 1 - array->low) * kw_element_size(array->form);
}

/* Gives each array its slot, and says how many bytes the last slot's arrays need if they share it.
 */
static int64_t deal_slots(kw_call *call, binding *bound) {
    int32_t arrays = 0;
    int64_t bytes = 0;
    const int32_t slots = call->device->backend->slots;
    for (kw_entry *entry = call->entries; entry < call->entries + call->count; entry++) {
        if (entry->kind != KW_ENTRY_ARRAY) continue;
        entry->slot = (int32_t)kw_min(arrays++, slots - 1);
        if (entry->slot == slots - 1) bytes += kw_round_up(span_bytes(entry), 32) + 32;
    }
    bound->slots = (int32_t)kw_min(arrays, slots);
    return arrays > slots ? bytes : 0;
}

static kw_status bind_arrays(kw_call *call, binding *bound, kw_error *error) {
    kw_portable *self = call->device;
    const int64_t extra_bytes = deal_slots(call, bound);
    if (extra_bytes > 0 && kw_portable_borrow(self, extra_bytes, &bound->extras, error))
        return error->status;
    char *copy = bound->extras.data;
    for (kw_entry *array = call->entries; array < call->entries + call->count; array++) {
        if (array->kind != KW_ENTRY_ARRAY) continue;
        const int64_t size = kw_element_size(array->form);
        const char *lowest = array->data + array->low * size;
        if (copy && array->slot == bound->slots - 1) {
            if (kw_portable_move(self, copy, lowest, span_bytes(array), error))
                return error->status;
            lowest = copy;
            copy += kw_round_up(span_bytes(array), 32) + 32;
        }
        kw_spot spot;
        if (kw_portable_locate(self, lowest, span_bytes(array), &spot, error)) return KW_INVALID;
        array->bits = (uint32_t)(spot.offset / size - array->low);
        bound->arguments[array->slot] = (kw_argument){KW_ARGUMENT_ARRAY, .data = spot.buffer};
    }
    return KW_OK;
}

/* As a C struct would have them. */
static int64_t pack_fields(kw_call *call) {
    int64_t count = 0;
    for (const kw_entry *entry = call->entries; entry < call->entries + call->count; entry++) {
        if (entry->kind == KW_ENTRY_SETTING || entry->kind == KW_ENTRY_LIST) continue;
        const bool is_wide = entry->kind == KW_ENTRY_NUMBER && entry->form == KW_F64;
        if (is_wide && count % 2) call->words[count++] = 0;
        call->words[count++] = (uint32_t)entry->bits;
        if (is_wide) call->words[count++] = (uint32_t)(entry->bits >> 32);
    }
    if (count % 2) call->words[count++] = 0;
    return 4 * count;
}

static kw_status bind(kw_call *call, binding *bound, kw_error *error) {
    if (bind_arrays(call, bound, error)) return error->status;
    bound->job_bytes = pack_fields(call);
    kw_argument *last = &bound->arguments[bound->slots];
    *last = (kw_argument){KW_ARGUMENT_VALUE, .data = call->words, .bytes = bound->job_bytes};
    if (bound->job_bytes <= call->device->backend->longest_value) return KW_OK;
    kw_spot spot;
    if (kw_portable_borrow(call->device, bound->job_bytes, &bound->job, error) ||
        kw_portable_locate(call->device, bound->job.data, 0, &spot, error))
        return error->status;
    *last = (kw_argument){KW_ARGUMENT_ARRAY, .data = spot.buffer};
    return KW_OK;
}

/* ---- Compiling ---- */

/* Of all that the source depends on. */
static uint64_t key_of(const kw_call *call) {
    uint64_t key = 0;
    for (const char *letter = call->kernel; *letter; letter++)
        key = kw_hash(key, (uint64_t)*letter);
    for (const kw_entry *entry = call->entries; entry < call->entries + call->count; entry++) {
        uint64_t name[sizeof entry->name / sizeof(uint64_t)];
        memcpy(name, entry->name, sizeof name);
        for (int i = 0; i < KW_COUNT_OF(name); i++)
            key = kw_hash(key, name[i]);
        key = kw_hash(kw_hash(key, entry->kind), (uint32_t)entry->form);
    }
    return key;
}

static kw_status compile(const kw_call *call, const binding *bound, kw_shader **shader,
                         kw_error *error) {
    kw_backend *backend = call->device->backend;
    const kw_blueprint blueprint = {.language = backend->language,
                                    .kernel = call->kernel,
                                    .formula = call->formula ? call->formula->text.data : "",
                                    .entries = call->entries,
                                    .entry_count = call->count,
                                    .slots = bound->slots,
                                    .job_in_buffer = bound->job.data};
    kw_text text = {0};
    kw_source_write(&blueprint, &text);
    const kw_kernel_code code = {backend->language, text.data, text.length, "run", backend->flags};
    kw_status status = text.failed ? kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel")
                                   : backend->table->build(backend, &code, shader, error);
    kw_text_free(&text);
    if (status == KW_INVALID) /* the caller is not to blame */
        status =
            kw_fail(error, KW_DEVICE_FAILED, "the kernel \"%s\": %s", call->kernel, error->message);
    return status;
}

static kw_status find_shader(const kw_call *call, const binding *bound, kw_shader **shader,
                             kw_error *error) {
    kw_variant **list = call->formula ? &call->formula->variants : &call->device->variants;
    const uint64_t key = key_of(call);
    for (const kw_variant *variant = *list; variant; variant = variant->next) {
        *shader = variant->shader;
        if (variant->key == key) return KW_OK;
    }
    kw_variant *variant = malloc(sizeof *variant);
    if (!variant) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel");
    const kw_status status = compile(call, bound, shader, error);
    if (status) {
        free(variant);
        return status;
    }
    *variant = (kw_variant){*list, key, *shader};
    *list = variant;
    return KW_OK;
}

/* ---- Dispatching ---- */

/* Instructions in a batch: 20 ms of a large GPU, and under a second of a small one, where Windows
 * allows two. */
static double batch_work(const kw_backend *backend) {
    return backend->units * (backend->is_gpu ? 0x1p32 : 0x1p28);
}

/* Makes room for `work` in the batch. Waiting bounds how late a cancellation is heard. */
static kw_status pace(kw_portable *self, double work, kw_error *error) {
    const double batch = batch_work(self->backend);
    kw_status status = KW_OK;
    if (self->unawaited > 2 * batch) {
        status = kw_portable_synchronize(&self->device, error);
    } else if (self->unflushed > 0 && self->unflushed + work > batch) {
        status = self->backend->table->flush(self->backend, error);
        self->unflushed = 0;
    }
    self->unflushed += work;
    self->unawaited += work;
    return status ? status : kw_progress_check(self->device.host.progress, error);
}

static kw_status dispatch(kw_call *call, const binding *bound, kw_shader *shader, kw_effort effort,
                          kw_error *error) {
    kw_portable *self = call->device;
    kw_backend *backend = self->backend;
    /* Most GPUs take many times as long over f64. */
    const double work = KW_GROUP * (effort.work + 32) * (call->real == KW_F64 ? 16 : 1);
    const int64_t most = kw_clamp((int64_t)(batch_work(backend) / work), 1, backend->most_groups);
    const int64_t pieces = kw_ceil_div(effort.groups, most);
    kw_launch launch = {.rank = 1,
                        .threads = {0, 1, 1},
                        .group = {KW_GROUP, 1, 1},
                        .arguments = bound->arguments,
                        .argument_count = bound->slots + 1};
    for (int64_t piece = 0, first = 0; piece < pieces; piece++) {
        const int64_t groups = (effort.groups - first) / (pieces - piece);
        const int64_t progress = effort.progress / (pieces - piece);
        call->words[0] = (uint32_t)first;
        launch.threads[0] = groups * KW_GROUP;
        if (pace(self, (double)groups * work, error) ||
            (bound->job.data && kw_portable_upload(&self->device, bound->job.data, call->words,
                                                   bound->job_bytes, error)) ||
            backend->table->dispatch(backend, shader, &launch, error))
            return error->status;
        kw_progress_advance(self->device.host.progress, progress);
        effort.progress -= progress;
        first += groups;
    }
    return KW_OK;
}

kw_status kw_call_run(kw_call *call, kw_effort effort, kw_error *error) {
    kw_portable *self = call->device;
    if (call->failed) return kw_fail(error, KW_NO_MEMORY, "out of memory for a kernel's arguments");
    if (effort.laps >= self->backend->most_laps)
        return kw_fail(error, KW_LIMIT,
                       "a thread of the kernel \"%s\" would loop %" PRId64
                       " times, and %s allows %" PRId64,
                       call->kernel, effort.laps, self->device.name, self->backend->most_laps);
    binding bound = {0};
    kw_shader *shader = NULL;
    kw_status status = kw_portable_check_size(self, effort.groups, "groups of threads", error);
    if (!status) status = bind(call, &bound, error);
    if (!status) status = find_shader(call, &bound, &shader, error);
    if (!status) status = dispatch(call, &bound, shader, effort, error);
    kw_portable_give_back(self, &bound.job);
    kw_portable_give_back(self, &bound.extras);
    return status;
}

kw_status kw_portable_check_type(const kw_portable *self, kw_type type, const char *subject,
                                 kw_error *error) {
    if (type != KW_F64 || self->backend->has_f64) return KW_OK;
    return kw_fail(error, KW_UNSUPPORTED,
                   "%s has no f64 arithmetic, which %s needs: use f32, or another device",
                   self->device.name, subject);
}

kw_status kw_portable_check_size(const kw_portable *self, int64_t size, const char *subject,
                                 kw_error *error) {
    if (size <= INT32_MAX) return KW_OK;
    return kw_fail(error, KW_LIMIT, "the job has %" PRId64 " %s, and %s takes under 2^31", size,
                   subject, self->device.name);
}
