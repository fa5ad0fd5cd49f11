/* Matrix products, a tile to a block. */
#include "devices/cuda/kernels/tile.cuh"

template <class Core>
KW_DEVICE void multiply(const kw_gpu_product &product) {
    const ProductTile at(product);
    at.multiply<Core>(product, StridedPack<typename Core::Value>(product.b, at.item, at.column,
                                                                 at.depth, at.depths));
}

KW_TILE_KERNEL(F16Core) kw_gemm_f16(const __grid_constant__ kw_gpu_product product) {
    multiply<F16Core>(product);
}

KW_TILE_KERNEL(F32Core) kw_gemm_f32(const __grid_constant__ kw_gpu_product product) {
    multiply<F32Core>(product);
}

KW_TILE_KERNEL(F64Core) kw_gemm_f64(const __grid_constant__ kw_gpu_product product) {
    multiply<F64Core>(product);
}
