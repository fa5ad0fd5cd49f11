#include "devices/cpu/formulas/port.h"

#include <string.h>

kw_port kw_port_of(const kw_strided *array, kw_type type, int32_t rank, const int64_t *shape) {
    kw_port port = {array, shape, rank, type, rank > 0 ? array->strides[rank - 1] : 0, 1};
    while (port.rank > 0 && array->strides[port.rank - 1] == port.step * port.run)
        port.run *= shape[--port.rank];
    return port;
}

/* A position: where its run starts, by the axes before the run, and how far into that it is. */
typedef struct cursor {
    int64_t index[KW_MAX_RANK];
    int64_t start, within; /* in elements, and in steps */
} cursor;

static cursor cursor_at(const kw_port *port, int64_t position) {
    cursor at = {.within = position};
    if (port->rank == 0) return at;
    at.within = position % port->run;
    position /= port->run;
    for (int axis = port->rank - 1; axis >= 0; position /= port->shape[axis--]) {
        at.index[axis] = position % port->shape[axis];
        at.start += at.index[axis] * port->array->strides[axis];
    }
    return at;
}

KW_INLINE void next_run(const kw_port *port, cursor *at) {
    at->within = 0;
    for (int axis = port->rank - 1; axis >= 0; axis--) {
        at->start += port->array->strides[axis];
        if (++at->index[axis] < port->shape[axis]) return;
        at->start -= port->shape[axis] * port->array->strides[axis];
        at->index[axis] = 0;
    }
}

KW_INLINE char *address_of(const kw_port *port, const cursor *at) {
    return port->array->data + (at->start + at->within * port->step) * kw_type_size(port->type);
}

char *kw_port_address(const kw_port *port, int64_t position) {
    const cursor at = cursor_at(port, position);
    return address_of(port, &at);
}

/* Elements of one type, `step` elements apart. */
typedef struct line {
    char *data;
    int64_t step;
    kw_type type;
} line;

KW_INLINE void move(line to, line from, int64_t count, int64_t size) {
    if (from.step == 0 && to.step == 1) {
        char element[8];
        memcpy(element, from.data, (size_t)size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to.data + i * size, element, (size_t)size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy(to.data + i * to.step * size, from.data + i * from.step * size, (size_t)size);
}

static void convert(line to, line from, int64_t count) {
    kw_view target = kw_view_dense(to.data, to.type, 1, &count);
    kw_view source = kw_view_dense(from.data, from.type, 1, &count);
    target.strides[0] = to.step;
    source.strides[0] = from.step;
    kw_view_copy(&target, &source);
}

KW_INLINE void copy(line to, line from, int64_t count) {
    enum { WORTH_A_CALL = 16 };
    if (to.type != from.type)
        convert(to, from, count);
    else if (to.step == 1 && from.step == 1 && count >= WORTH_A_CALL)
        memcpy(to.data, from.data, (size_t)(count * kw_type_size(to.type)));
    else if (to.type == KW_F64)
        move(to, from, count, 8);
    else
        move(to, from, count, 4);
}

void kw_port_read(const kw_port *port, const kw_isa *isa, kw_range range, kw_type type, char *to) {
    const bool widens = type == KW_F64 && port->step == 1 && port->type != KW_F64 &&
                        port->type != KW_I32 && port->type != KW_I64;
    for (cursor at = cursor_at(port, range.first); range.count > 0; next_run(port, &at)) {
        const int64_t count = kw_min(range.count, port->run - at.within);
        const line from = {address_of(port, &at), port->step, port->type};
        if (widens)
            isa->wide->widen((double *)to, from.data, from.type, count);
        else
            copy((line){to, 1, type}, from, count);
        to += count * kw_type_size(type);
        range.count -= count;
    }
}

void kw_port_write(const kw_port *port, kw_range range, kw_type type, const char *from) {
    for (cursor at = cursor_at(port, range.first); range.count > 0; next_run(port, &at)) {
        const int64_t count = kw_min(range.count, port->run - at.within);
        copy((line){address_of(port, &at), port->step, port->type}, (line){(char *)from, 1, type},
             count);
        from += count * kw_type_size(type);
        range.count -= count;
    }
}
