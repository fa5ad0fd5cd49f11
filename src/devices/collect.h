/* The reductions that a device knows. Valid in C and in CUDA. */
#ifndef KW_DEVICES_COLLECT_H
#define KW_DEVICES_COLLECT_H

/* What becomes of a program's results. The order of work may depend on the job's sizes and the
 * device, but never on the thread count or on timing. */
typedef enum {
    KW_COLLECT_EACH, /* each is stored */
    /* From 0. Runs of up to 256 terms may be summed in the program's type; the runs are summed in
     * f64. Where the output is a KW_OP_MUL, a pairwise sum may fuse it with the addition. */
    KW_COLLECT_SUM,
    KW_COLLECT_MIN,     /* from infinity, passing over NaN */
    KW_COLLECT_MAX,     /* from -infinity, likewise; maps only */
    KW_COLLECT_SMALLEST /* the k least, and their columns; pairwise only */
} kw_collect;

#endif
