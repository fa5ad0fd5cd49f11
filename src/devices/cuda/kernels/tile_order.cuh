/* Numbers the tiles of a batch of matrices so that those in flight share L2: down a group of rows,
 * then across. */
#ifndef KW_DEVICES_CUDA_KERNELS_TILE_ORDER_CUH
#define KW_DEVICES_CUDA_KERNELS_TILE_ORDER_CUH

#include "devices/cuda/kernels/threads.cuh"

struct TilePlace {
    unsigned matrix, row, column; /* in tiles */
};

/* A matrix has `down` x `across` tiles, of TILE_ROWS each. */
template <int TILE_ROWS>
KW_DEVICE TilePlace place_tile(unsigned number, unsigned down, unsigned across) {
    constexpr unsigned GROUP = 2048 / TILE_ROWS;
    const unsigned place = number % (down * across), top = place / across / GROUP * GROUP;
    const unsigned height = min(GROUP, down - top), within = place - top * across;
    return {number / (down * across), top + within % height, within / height};
}

#endif
