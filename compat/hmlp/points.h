/* Point sets behind index maps, and heaps of neighbours. */
#ifndef KW_COMPAT_HMLP_POINTS_H
#define KW_COMPAT_HMLP_POINTS_H

#include <algorithm>

#include "call.h"

namespace hmlp_detail {

/* Some of the rows of a dense array. */
struct selection {
    const int *map; /* NULL: the first `count` */
    int count;

    int64_t operator[](int64_t position) const {
        return map ? map[position] : position;
    }

    bool is_run() const {
        const auto breaks = [](int64_t row, int64_t next) { return next != row + 1; };
        return !map || std::adjacent_find(map, map + count, breaks) == map + count;
    }

    void check(const char *name, const char *what) const {
        const int least = map ? *std::min_element(map, map + count) : 0;
        if (least < 0)
            fail(name, what + (" holds " + std::to_string(least)) + ", but rows count from 0");
    }
};

/* Those rows as a (count, width) tensor: in place if they make a run, and otherwise a copy. */
template <typename T>
struct gathered {
    std::unique_ptr<T[]> copy;
    tensor rows;

    gathered(const call &work, const T *all, selection chosen, int64_t width) {
        if (!chosen.is_run()) {
            copy.reset(new T[chosen.count * width]);
            for (int64_t i = 0; i < chosen.count; i++)
                std::copy_n(all + chosen[i] * width, width, &copy[i * width]);
        }
        rows = work.wrap(type_of<T>, copy ? copy.get() : all + chosen[0] * width,
                         {chosen.count, width});
    }
};

/* A binary max-heap, with its root first. */
struct heap {
    double *keys;
    int *indices;
    int64_t size;

    /* A candidate no farther than the root replaces it. Returns whether this one did. */
    bool offer(double key, int index) const {
        if (!(key <= keys[0])) return false;
        int64_t at = 0;
        for (int64_t child = 1; child < size; at = child, child = 2 * at + 1) {
            child += child + 1 < size && keys[child + 1] > keys[child];
            if (keys[child] <= key) break;
            keys[at] = keys[child];
            indices[at] = indices[child];
        }
        keys[at] = key;
        indices[at] = index;
        return true;
    }
};

} // namespace hmlp_detail

#endif
