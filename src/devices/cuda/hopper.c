#include "devices/cuda/hopper.h"

#include <assert.h>

kw_status kw_hopper_map(const kw_gpu *gpu, const void *data, int32_t rank, const kw_map_axis *axes,
                        kw_tensor_map *map, kw_error *error) {
    assert(gpu->is_hopper && rank <= KW_MOST_MAP_AXES);
    uint64_t sizes[KW_MOST_MAP_AXES], strides[KW_MOST_MAP_AXES];
    uint32_t box[KW_MOST_MAP_AXES], steps[KW_MOST_MAP_AXES];
    for (int32_t axis = 0; axis < rank; axis++) {
        sizes[axis] = (uint64_t)axes[axis].size;
        strides[axis] = (uint64_t)axes[axis].stride;
        box[axis] = (uint32_t)(axes[axis].box * axes[axis].step);
        steps[axis] = (uint32_t)axes[axis].step;
    }
    return KW_DRIVER_CALL(&gpu->driver, error, cuTensorMapEncodeTiled, map,
                          CU_TENSOR_MAP_DATA_TYPE_FLOAT16, (uint32_t)rank, data, sizes, strides + 1,
                          box, steps, 0, CU_TENSOR_MAP_SWIZZLE_128B,
                          CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 0);
}

kw_status kw_hopper_map_rows(const kw_gpu *gpu, const void *data, int64_t rows, int64_t chunks,
                             int32_t box_rows, kw_tensor_map *map, kw_error *error) {
    const kw_map_axis axes[] = {{chunks * KW_TENSOR_CHUNK, 0, KW_HOPPER_DEPTH, 1},
                                {rows, chunks * KW_CHUNK_BYTES, box_rows, 1}};
    return kw_hopper_map(gpu, data, KW_COUNT_OF(axes), axes, map, error);
}

kw_grid kw_grid_hopper(const kw_gpu *gpu, int64_t items) {
    return (kw_grid){{kw_min(items, gpu->multiprocessors), 1}, KW_HOPPER_THREADS, KW_HOPPER_BYTES};
}
