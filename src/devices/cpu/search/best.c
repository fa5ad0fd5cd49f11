#include "devices/cpu/search/best.h"

enum {
    FEW_ENTRIES = 16, /* for an insertion sort */
    SPARE_BITS = 5,   /* of two digits, beyond the count's: few entries then share both */
    MOST_DIGIT_BITS = 11
};

/* A number that orders entries by key, with the two zeros alike, or else by index. */
KW_INLINE uint64_t rank_of(kw_neighbour entry, bool by_index) {
    const double key = entry.key + 0.0;
    uint64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return by_index ? (uint64_t)entry.index : bits ^ ((0 - (bits >> 63)) | (uint64_t)1 << 63);
}

static int bit_length(uint64_t value) {
    int length = 0;
    for (int step = 32; step > 0; step /= 2)
        length += value >> (length + step - 1) >> 1 ? step : 0;
    return length + (value != 0);
}

/* The leading bits in which some entries' ranks differ. */
typedef struct grading {
    uint64_t least;
    int shift, digit_bits;
    bool by_index;
} grading;

KW_INLINE uint32_t grade_of(grading grades, kw_neighbour entry) {
    return (uint32_t)((rank_of(entry, grades.by_index) - grades.least) >> grades.shift);
}

static grading choose_grades(const kw_neighbour *entries, int64_t count, bool by_index) {
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t rank = rank_of(entries[i], by_index);
        least = rank < least ? rank : least;
        most = rank > most ? rank : most;
    }
    if (least == most && !by_index) return choose_grades(entries, count, true);
    const int bits = (int)kw_min((bit_length((uint64_t)count) + SPARE_BITS) / 2, MOST_DIGIT_BITS);
    return (grading){least, (int)kw_max(0, bit_length(most - least) - 2 * bits), bits, by_index};
}

/* A radix sort of two digits. Its counts stay out of the recursion's frames. */
KW_NOINLINE void sort_by_grade(grading grades, kw_neighbour *entries, kw_neighbour *spare,
                               int64_t count) {
    const uint32_t digits = 1U << grades.digit_bits;
    uint32_t lows[1 << MOST_DIGIT_BITS], highs[1 << MOST_DIGIT_BITS];
    memset(lows, 0, digits * sizeof *lows);
    memset(highs, 0, digits * sizeof *highs);
    for (int64_t i = 0; i < count; i++) {
        const uint32_t grade = grade_of(grades, entries[i]);
        lows[grade & (digits - 1)]++;
        highs[grade >> grades.digit_bits]++;
    }
    for (uint32_t digit = 0, low = 0, high = 0; digit < digits; digit++) {
        low += lows[digit];
        high += highs[digit];
        lows[digit] = low - lows[digit];
        highs[digit] = high - highs[digit];
    }
    for (int64_t i = 0; i < count; i++)
        spare[lows[grade_of(grades, entries[i]) & (digits - 1)]++] = entries[i];
    for (int64_t i = 0; i < count; i++)
        entries[highs[grade_of(grades, spare[i]) >> grades.digit_bits]++] = spare[i];
}

/* Leaves each entry fewer than FEW_ENTRIES places from its own. No two have one index, so each
 * level of the recursion parts some. */
static void sort_roughly(kw_neighbour *entries, kw_neighbour *spare, int64_t count) {
    if (count <= FEW_ENTRIES) return;
    const grading grades = choose_grades(entries, count, false);
    sort_by_grade(grades, entries, spare, count);
    const int64_t step = FEW_ENTRIES / 2;
    for (int64_t at = 0; at + step < count; at += step) {
        const uint32_t grade = grade_of(grades, entries[at]);
        if (grade != grade_of(grades, entries[at + step])) continue;
        int64_t first = at;
        while (first > 0 && grade_of(grades, entries[first - 1]) == grade)
            first--;
        while (at + step < count && grade_of(grades, entries[at + step]) == grade)
            at++;
        sort_roughly(entries + first, spare, at + step - first);
    }
}

/* Best first. */
static void sort(kw_neighbour *entries, kw_neighbour *spare, int64_t count) {
    sort_roughly(entries, spare, count);
    for (int64_t i = 1; i < count; i++) {
        const kw_neighbour entry = entries[i];
        int64_t at = i;
        for (; at > 0 &&
               kw_precedes(entry.key, entry.index, entries[at - 1].key, entries[at - 1].index);
             at--)
            entries[at] = entries[at - 1];
        if (at < i) entries[at] = entry;
    }
}

void kw_best_merge(kw_heap heap, kw_neighbour *entries, kw_neighbour *spare, int64_t count) {
    sort(entries, spare, count);
    /* Of both lists together, the worst `count` go: as many old ones as new ones stay. */
    int64_t old = 0;
    for (int64_t most = kw_min(count, heap.size); old < most;) {
        const int64_t middle = (old + most) / 2;
        if (kw_precedes(entries[middle].key, entries[middle].index, heap.keys[middle],
                        heap.indices[middle]))
            old = middle + 1;
        else
            most = middle;
    }
    int64_t fresh = old, to = 0;
    for (; fresh > 0 && old < heap.size; to++) {
        const kw_neighbour *entry = &entries[fresh - 1];
        const bool keeps = entry->key == heap.keys[old]
                               ? (uint64_t)entry->index < (uint64_t)heap.indices[old]
                               : entry->key < heap.keys[old];
        /* Chosen through addresses, as a branch would be mispredicted half the time. */
        const double *keys[] = {&entry->key, &heap.keys[old]};
        const int64_t *indices[] = {&entry->index, &heap.indices[old]};
        heap.keys[to] = *keys[keeps];
        heap.indices[to] = *indices[keeps];
        old += keeps;
        fresh -= !keeps;
    }
    for (; fresh > 0; to++) {
        heap.keys[to] = entries[--fresh].key;
        heap.indices[to] = entries[fresh].index;
    }
}
