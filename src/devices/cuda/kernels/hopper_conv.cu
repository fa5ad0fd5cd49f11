/* f16 convolution in Hopper's nest. A slab of patches is some channels under one tap, which is a
 * box of the images. The copy engine supplies the padding. */
#include "devices/cuda/kernels/hopper_tile.cuh"

#ifdef KW_HAS_WGMMA

using namespace hopper_tile;

namespace {

using Arguments = kw_hopper_conv_arguments;

struct Item {
    static constexpr int tiles = 1;
    kw_extent first[2]; /* each warpgroup's first window */
    int column;         /* the first filter */
};

/* A box after the last lies past the images. */
KW_DEVICE kw_extent first_window(const Arguments &conv, unsigned box) {
    const unsigned line = box / conv.boxes.x;
    return {int(box % conv.boxes.x) * conv.box.x, int(line % conv.boxes.y) * conv.box.y,
            int(line / conv.boxes.y) * conv.box.images};
}

struct PatchesPack {
    static constexpr int LOADERS = 1;
    static constexpr bool TURNED = false;
    const Arguments &conv;

    __device__ void fill(Landing to, const Item &item, unsigned slab, int) const {
        const kw_patches &p = conv.job.patches;
        const unsigned tap = slab / conv.tap_slabs, width = unsigned(p.taps.x);
        to.arrive_expecting(2 * conv.box_rows * ROW_BYTES);
#pragma unroll
        for (int own = 0; own < 2; own++) {
            const kw_extent first = item.first[own];
            const kw_pixel corner = kw_member_corner(&p, {first.images, first.y, first.x}, {0, 0});
            to.copy_box(own * SLAB_BYTES, conv.images, slab % conv.tap_slabs * KW_HOPPER_DEPTH,
                        corner.x + tap % width, corner.y + tap / width, corner.image);
        }
    }
};

/* Of a word of elements each. NaN wins. */
KW_DEVICE unsigned larger(unsigned a, unsigned b, __half) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

KW_DEVICE unsigned larger(unsigned a, unsigned b, float) {
    asm("max.NaN.f32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

/* Replaces a slab's rows by the largest of each window's; rounding has kept their order. No window
 * moves down, so a pass overwrites nothing that a later one reads. */
template <class Element>
KW_DEVICE void pool(unsigned slab, const Arguments &conv, Element element) {
    const int height = int(conv.job.patches.pool.y), width = int(conv.job.patches.pool.x);
    const int windows = conv.box.x * conv.box.y * conv.box.images, pitch = conv.box.x * width;
    const int own = threadIdx.x % WARPGROUP / SLAB_CHUNKS, chunk = threadIdx.x % SLAB_CHUNKS;
    meet();
#pragma unroll 1
    for (int first = 0; first < windows; first += WARPGROUP / SLAB_CHUNKS) {
        const unsigned window = min(first + own, windows - 1);
        const unsigned corner = window / conv.box.x * height * pitch + window % conv.box.x * width;
        uint4 best = shared<uint4>(slab + slab_offset(corner, chunk));
#pragma unroll 1
        for (int y = 0; y < height; y++)
#pragma unroll 1
            for (int x = y == 0; x < width; x++) {
                const uint4 next = shared<uint4>(slab + slab_offset(corner + y * pitch + x, chunk));
                best = {larger(best.x, next.x, element), larger(best.y, next.y, element),
                        larger(best.z, next.z, element), larger(best.w, next.w, element)};
            }
        meet();
        shared<uint4>(slab + slab_offset(first + own, chunk)) = best;
    }
}

} // namespace

KW_HOPPER_KERNEL kw_hopper_conv(const __grid_constant__ Arguments conv) {
    const kw_conv_job &job = conv.job;
    const kw_patches &p = job.patches;
    const int filters = int(job.filter_count);
    const auto locate = [&](unsigned number) {
        const unsigned across = (filters + TILE - 1) / TILE, box = number / across * 2;
        const kw_extent upper = first_window(conv, box), lower = first_window(conv, box + 1);
        return Item{{upper, lower}, int(number % across) * TILE};
    };
    const auto take = [&](const Item &item, auto multiply) {
        const kw_extent first = threadIdx.x < WARPGROUP ? item.first[0] : item.first[1];
        const Place at = {0, 0, item.column, KW_HOPPER_ROWS, filters};
        const auto send = [&](unsigned slab, int left, auto element) {
            if (p.pool.y > 1 || p.pool.x > 1) pool(slab, conv, element);
            send_box(slab, conv.out, left, first.x, first.y, first.images);
        };
        multiply([](int) {},
                 [&](Sums &sums, int) {
                     finish_sums(sums, conv.finish, {}, at);
                     send_stripes(sums, job.out_type, at, send);
                 });
    };
    hopper_nest<KEPT>(conv.tiles, int(kw_patch_columns(&p)), locate, PatchesPack{conv},
                      MappedColumns{conv.filters}, take);
    await_sending();
}

#endif
