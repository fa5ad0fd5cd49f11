#include "clc_json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An object or an array that is being filled. */
typedef struct node {
    cJSON *json;
    bool *failed;
} node;

/* `key` is NULL in an array. */
static node add(node parent, const char *key, cJSON *item) {
    if (key ? cJSON_AddItemToObject(parent.json, key, item)
            : cJSON_AddItemToArray(parent.json, item))
        return (node){item, parent.failed};
    cJSON_Delete(item);
    *parent.failed = true;
    return (node){NULL, parent.failed};
}

static void add_number(node parent, const char *key, double number) {
    add(parent, key, cJSON_CreateNumber(number));
}

static void add_text(node parent, const char *key, const char *text) {
    add(parent, key, cJSON_CreateString(text));
}

#define ADD_FIELD(parent, owner, field) add_number(parent, #field, (double)(owner).field)

#define ADD_NUMBERS(parent, owner, field, count)                                                   \
    do {                                                                                           \
        const node list = add(parent, #field, cJSON_CreateArray());                                \
        for (unsigned at = 0; at < (count); at++)                                                  \
            add_number(list, NULL, (owner).field[at]);                                             \
    } while (0)

static void add_flags(node parent, const char *key, unsigned flags, const char *const *names) {
    const node list = add(parent, key, cJSON_CreateArray());
    for (; flags; flags >>= 1, names++)
        if (flags & 1) add_text(list, NULL, *names);
}

static void add_argument(node self, const struct clc_kernel_arg *arg) {
    static const char *const SPACES[] = {"private", "constant", "local", "global"};
    add_text(self, "name", arg->name);
    add_text(self, "type_name", arg->type_name);
    add_text(self, "address_qualifier", SPACES[arg->address_qualifier]);
    add_flags(self, "type_qualifier", arg->type_qualifier,
              (const char *[]){"const", "restrict", "volatile"});
    add_flags(self, "access_qualifier", arg->access_qualifier, (const char *[]){"read", "write"});
}

static void add_slot(node self, const struct clc_kernel_arg *arg,
                     const struct clc_dxil_metadata *metadata, size_t index) {
    ADD_FIELD(self, metadata->args[index], offset);
    ADD_FIELD(self, metadata->args[index], size);
    if (arg->access_qualifier)
        ADD_NUMBERS(self, metadata->args[index].image, buf_ids,
                    metadata->args[index].image.num_buf_ids);
    else if (arg->address_qualifier == CLC_KERNEL_ARG_ADDRESS_LOCAL)
        ADD_FIELD(self, metadata->args[index].localptr, sharedmem_offset);
    else if (arg->address_qualifier != CLC_KERNEL_ARG_ADDRESS_PRIVATE)
        ADD_FIELD(self, metadata->args[index].globconstptr, buf_id);
    else if (strcmp(arg->type_name, "sampler_t") == 0)
        ADD_FIELD(self, metadata->args[index].sampler, sampler_id);
}

static void add_hex(node parent, const char *key, const unsigned char *bytes, size_t size) {
    char *text = calloc(2 * size + 1, 1);
    for (size_t i = 0; text && i < size; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    add_text(parent, key, text);
    free(text);
}

static void add_constants(node self, const struct clc_dxil_metadata *metadata) {
    const node tables = add(self, "consts", cJSON_CreateArray());
    for (size_t i = 0; i < metadata->num_consts; i++) {
        const node table = add(tables, NULL, cJSON_CreateObject());
        ADD_FIELD(table, metadata->consts[i], uav_id);
        add_hex(table, "data", metadata->consts[i].data, metadata->consts[i].size);
    }
    const node samplers = add(self, "const_samplers", cJSON_CreateArray());
    for (size_t i = 0; i < metadata->num_const_samplers; i++) {
        const node sampler = add(samplers, NULL, cJSON_CreateObject());
        ADD_FIELD(sampler, metadata->const_samplers[i], sampler_id);
        ADD_FIELD(sampler, metadata->const_samplers[i], addressing_mode);
        ADD_FIELD(sampler, metadata->const_samplers[i], normalized_coords);
        ADD_FIELD(sampler, metadata->const_samplers[i], filter_mode);
    }
}

/* The format, then a string for each of its %s. */
static void add_strings(node self, const struct clc_printf_info *info) {
    const node list = add(self, "str", cJSON_CreateArray());
    const char *last = info->str;
    add_text(list, NULL, last);
    unsigned used = 0;
    for (const char *at = info->str; used < info->num_args && (at = strchr(at, '%'));) {
        at += 1 + strspn(at + 1, "-+ #0123456789.vhl");
        if (*at == 's') add_text(list, NULL, last += strlen(last) + 1);
        used += *at != '%';
        at += *at != '\0';
    }
}

static void add_prints(node self, const struct clc_dxil_metadata *metadata) {
    ADD_FIELD(self, metadata->printf, uav_id);
    const node infos = add(self, "infos", cJSON_CreateArray());
    for (unsigned i = 0; i < metadata->printf.info_count; i++) {
        const node info = add(infos, NULL, cJSON_CreateObject());
        add_strings(info, &metadata->printf.infos[i]);
        ADD_NUMBERS(info, metadata->printf.infos[i], arg_sizes, metadata->printf.infos[i].num_args);
    }
}

static void add_metadata(node self, const struct clc_dxil_metadata *metadata) {
    ADD_FIELD(self, *metadata, kernel_inputs_cbv_id);
    ADD_FIELD(self, *metadata, kernel_inputs_buf_size);
    ADD_FIELD(self, *metadata, work_properties_cbv_id);
    ADD_FIELD(self, *metadata, num_uavs);
    ADD_FIELD(self, *metadata, num_srvs);
    ADD_FIELD(self, *metadata, num_samplers);
    ADD_FIELD(self, *metadata, local_mem_size);
    ADD_FIELD(self, *metadata, priv_mem_size);
    ADD_NUMBERS(self, *metadata, local_size, 3);
    ADD_NUMBERS(self, *metadata, local_size_hint, 3);
    add_constants(self, metadata);
    add_prints(add(self, "printf", cJSON_CreateObject()), metadata);
}

bool report_kernel(cJSON *kernels, const struct clc_kernel_info *kernel,
                   const struct clc_dxil_metadata *metadata) {
    bool failed = false;
    const node self = add((node){kernels, &failed}, NULL, cJSON_CreateObject());
    add_text(self, "name", kernel->name);
    ADD_FIELD(self, *kernel, vec_hint_size);
    ADD_FIELD(self, *kernel, vec_hint_type);
    const node args = add(self, "args", cJSON_CreateArray());
    for (size_t i = 0; i < kernel->num_args; i++) {
        const node arg = add(args, NULL, cJSON_CreateObject());
        add_argument(arg, &kernel->args[i]);
        if (metadata) add_slot(arg, &kernel->args[i], metadata, i);
    }
    if (metadata) add_metadata(self, metadata);
    return !failed;
}
