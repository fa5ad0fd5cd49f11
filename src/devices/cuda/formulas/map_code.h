/* The generated code of templates/map.cu. */
#ifndef KW_DEVICES_CUDA_FORMULAS_MAP_CODE_H
#define KW_DEVICES_CUDA_FORMULAS_MAP_CODE_H

#include "devices/cuda/formulas/ptx.h"

kw_splice kw_map_splice(const kw_map_recipe *recipe, int32_t rank, int32_t capability);

/* After the uniforms come each input's address and its `rank` strides, in bytes. */
int64_t kw_map_word_count(const kw_program *program, int32_t rank);
void kw_map_words_pack(const kw_map_recipe *recipe, const kw_map_job *job, uint64_t *words);

#endif
