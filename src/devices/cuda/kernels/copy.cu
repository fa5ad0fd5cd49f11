/* Copies between strided views. */
#include "devices/cuda/kernels/copy.h"
#include "devices/cuda/kernels/threads.cuh"

template <class T>
static __device__ void copy_elements(const kw_copy_arguments &copy) {
    for (int64_t element = grid_thread(); element < copy.count; element += grid_threads()) {
        int64_t to = 0, from = 0, rest = element;
        for (int axis = copy.to.rank - 1; axis >= 0; axis--) {
            const int64_t outer = axis > 0 ? rest / copy.to.shape[axis] : 0;
            const int64_t place = rest - outer * copy.to.shape[axis];
            to += place * copy.to.strides[axis];
            from += place * copy.from.strides[axis];
            rest = outer;
        }
        reinterpret_cast<T *>(copy.to.data)[to] = reinterpret_cast<const T *>(copy.from.data)[from];
    }
}

KW_KERNEL kw_copy(const __grid_constant__ kw_copy_arguments copy) {
    switch (kw_type_size(copy.to.type)) {
    case 8: return copy_elements<uint64_t>(copy);
    case 4: return copy_elements<uint32_t>(copy);
    case 2: return copy_elements<uint16_t>(copy);
    default: return copy_elements<uint8_t>(copy);
    }
}
