/* An array of a map job, seen as one run of numbers of the program's type: its elements in the
 * job's row-major order. What is not already such a run goes through a buffer. */
#ifndef KW_DEVICES_CPU_FORMULAS_PORT_H
#define KW_DEVICES_CPU_FORMULAS_PORT_H

#include "devices/cpu/isa.h"

typedef struct kw_port {
    const kw_strided *array;
    const int64_t *shape;
    int32_t rank; /* of the axes before the run */
    kw_type type;
    /* The distance between neighbours, in elements. It holds within each `run` of them, which is
     * the last axis and any before it that carry it on. */
    int64_t step, run;
} kw_port;

/* `rank` may be 0. */
kw_port kw_port_of(const kw_strided *array, kw_type type, int32_t rank, const int64_t *shape);

char *kw_port_address(const kw_port *port, int64_t position);

/* Whether all of `range` is `step` elements apart. */
static inline bool kw_port_is_even(const kw_port *port, kw_range range, int64_t step) {
    return port->step == step && range.first % port->run + range.count <= port->run;
}

/* Copy `range` to or from adjacent numbers of `type`, rounding once. */
void kw_port_read(const kw_port *port, const kw_isa *isa, kw_range range, kw_type type, char *to);
void kw_port_write(const kw_port *port, kw_range range, kw_type type, const char *from);

#endif
