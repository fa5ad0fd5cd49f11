/* Carried values, then the invariants that are read most, are pinned to whatever registers the
 * round can spare. The rest are given out in one pass: when none is free, the value whose next
 * reader is furthest off makes room (Belady's rule). */
#include "devices/cpu/jit/registers.h"

#include <stdlib.h>

typedef struct standing {
    int32_t reg, next_read;
    bool dirty; /* its home is out of date */
} standing;

typedef struct allocator {
    kw_emitter *out;
    const kw_machine *machine;
    kw_body *body;
    standing *values;
    int32_t holders[KW_MOST_REGISTERS]; /* values, or KW_NO_VALUE */
    int32_t unpinned;                   /* the registers below this */
    int32_t *vacant_slots, vacancies, slot_count;
    /* The open region, and the registers as the jump over it leaves them. */
    kw_label region;
    int32_t outer_holders[KW_MOST_REGISTERS];
    bool outer_dirty[KW_MOST_REGISTERS];
} allocator;

static kw_source source_of(const allocator *self, int32_t value) {
    return (kw_source){self->values[value].reg, self->body->values[value].home};
}

static bool is_pinned(const allocator *self, int32_t value) {
    return self->values[value].reg >= self->unpinned;
}

static void hold(allocator *self, int32_t reg, int32_t value) {
    self->holders[reg] = value;
    self->values[value].reg = reg;
}

static void load(allocator *self, int32_t reg, int32_t value) {
    self->machine->move(self->out, reg, source_of(self, value));
    hold(self, reg, value);
}

static void evict(allocator *self, int32_t reg) {
    const int32_t value = self->holders[reg];
    if (value == KW_NO_VALUE) return;
    kw_home *home = &self->body->values[value].home;
    if (self->values[value].dirty) {
        if (home->area == KW_AREA_SPILL && home->index < 0)
            home->index =
                self->vacancies ? self->vacant_slots[--self->vacancies] : self->slot_count++;
        self->machine->store(self->out, *home, reg);
    }
    self->holders[reg] = KW_NO_VALUE;
    self->values[value].reg = KW_NO_REGISTER;
    self->values[value].dirty = false;
}

/* Frees what a value holds once the round has no more use for it. Outputs go home here. */
static void retire(allocator *self, int32_t value) {
    standing *state = &self->values[value];
    if (state->next_read != KW_NEVER_READ || is_pinned(self, value)) return;
    kw_home *home = &self->body->values[value].home;
    if (home->area == KW_AREA_SPILL) {
        if (home->index >= 0) self->vacant_slots[self->vacancies++] = home->index;
        home->index = -1;
        state->dirty = false;
    }
    if (state->reg != KW_NO_REGISTER) evict(self, state->reg);
}

static bool reads(const kw_action *action, int32_t value) {
    return action->operands[0] == value || action->operands[1] == value ||
           action->operands[2] == value;
}

/* The register that is cheapest to take, of those that hold no operand of the action. */
static int32_t victim(const allocator *self, const kw_action *action) {
    int32_t best = 0;
    int32_t furthest = -1;
    for (int32_t reg = 0; reg < self->unpinned; reg++) {
        const int32_t value = self->holders[reg];
        if (value == KW_NO_VALUE) return reg;
        if (reads(action, value) || self->values[value].next_read <= furthest) continue;
        best = reg;
        furthest = self->values[value].next_read;
    }
    return best;
}

/* Whether operand i is better read from memory: it would displace something more useful. */
static bool stays_home(const allocator *self, const kw_action *action, int i, int32_t reg) {
    const int32_t value = action->operands[i];
    const bool allowed = action->op == KW_ACTION_COPY ||
                         (self->machine->memory_operands((kw_op)action->op) >> i & 1);
    if (!allowed || self->body->values[value].home.area >= KW_AREA_SCALAR ||
        value == action->operands[(i + 1) % 3] || value == action->operands[(i + 2) % 3])
        return false;
    if (action->next_read[i] == KW_NEVER_READ) return true;
    if (self->holders[reg] == KW_NO_VALUE) return false;
    const standing *other = &self->values[self->holders[reg]];
    return other->dirty || other->next_read < action->next_read[i];
}

static void fetch_operands(allocator *self, const kw_action *action, kw_source from[3]) {
    bool uses_memory = false;
    for (int i = 2; i >= 0; i--) {
        const int32_t value = action->operands[i];
        if (value == KW_NO_VALUE) continue;
        if (self->values[value].reg == KW_NO_REGISTER) {
            const int32_t reg = victim(self, action);
            if (!uses_memory && stays_home(self, action, i, reg)) {
                uses_memory = true;
            } else {
                evict(self, reg);
                load(self, reg, value);
            }
        }
        from[i] = source_of(self, value);
        self->values[value].next_read = action->next_read[i];
    }
}

/* Retires the operands, and prefers a register that one of them gives up: x86's fused
 * multiply-add overwrites an operand. */
static int32_t place_result(allocator *self, const kw_action *action, const kw_source from[3]) {
    int32_t to = self->values[action->result].reg;
    for (int i = 0; i < 3 && to == KW_NO_REGISTER; i++)
        if (action->operands[i] != KW_NO_VALUE && action->next_read[i] == KW_NEVER_READ &&
            from[i].reg < self->unpinned)
            to = from[i].reg;
    if (to == KW_NO_REGISTER) {
        to = victim(self, action);
        evict(self, to);
    }
    for (int i = 0; i < 3; i++)
        if (action->operands[i] != KW_NO_VALUE && action->operands[i] != action->result)
            retire(self, action->operands[i]);
    hold(self, to, action->result);
    self->values[action->result].next_read = action->result_read;
    self->values[action->result].dirty = true;
    return to;
}

static void open_region(allocator *self, int32_t mask) {
    self->region = self->machine->open_region(self->out, self->values[mask].reg);
    for (int32_t reg = 0; reg < self->unpinned; reg++) {
        self->outer_holders[reg] = self->holders[reg];
        self->outer_dirty[reg] =
            self->holders[reg] != KW_NO_VALUE && self->values[self->holders[reg]].dirty;
    }
}

/* The region puts back what it has moved, so the usual path pays nothing for it. */
static void close_region(allocator *self) {
    for (int32_t reg = 0; reg < self->unpinned; reg++)
        if (self->holders[reg] != self->outer_holders[reg]) evict(self, reg);
    for (int32_t reg = 0; reg < self->unpinned; reg++) {
        const int32_t value = self->outer_holders[reg];
        if (value == KW_NO_VALUE || self->values[value].next_read == KW_NEVER_READ) continue;
        if (self->holders[reg] != value) load(self, reg, value);
        self->values[value].dirty |= self->outer_dirty[reg];
    }
    self->machine->close_region(self->out, self->region);
}

static void emit_action(allocator *self, const kw_action *action) {
    kw_source from[3] = {{.reg = KW_NO_REGISTER}, {.reg = KW_NO_REGISTER}, {.reg = KW_NO_REGISTER}};
    fetch_operands(self, action, from);
    if (action->op == KW_OP_RARE) {
        open_region(self, action->operands[0]);
        retire(self, action->operands[0]);
    } else if (action->op == KW_OP_PATCH) {
        close_region(self);
    } else {
        const int32_t to = place_result(self, action, from);
        if (action->op == KW_ACTION_COPY)
            self->machine->move(self->out, to, from[0]);
        else
            self->machine->operate(self->out, (kw_op)action->op, action->immediate, to, from);
        retire(self, action->result);
    }
}

static void emit_lanes(allocator *self, kw_range list, int32_t vectors, bool whole) {
    const kw_label label = self->machine->open_lanes(self->out, vectors, whole);
    for (int64_t at = list.first; at < kw_range_end(list); at++)
        if (self->body->actions[at].op != KW_ACTION_NONE)
            emit_action(self, &self->body->actions[at]);
    self->machine->close_lanes(self->out, self->body->unroll.rows, vectors, whole, label);
}

/* A single number cannot be an operand in memory, so it gains twice as much from a register. */
static int32_t most_read_invariant(const allocator *self) {
    int32_t best = KW_NO_VALUE;
    int32_t most = 0;
    for (int32_t v = 0; v < self->body->value_count; v++) {
        const kw_value *value = &self->body->values[v];
        const int32_t gain = value->reads * (value->home.area >= KW_AREA_SCALAR ? 2 : 1);
        if (value->lifetime != KW_LIFE_INVARIANT || is_pinned(self, v) || gain <= most) continue;
        best = v;
        most = gain;
    }
    return best;
}

static void pin(allocator *self) {
    const kw_body *body = self->body;
    const int64_t working = kw_max(body->passing + 1, KW_WORKING_REGISTERS);
    for (int32_t v = 0; v < body->value_count; v++)
        if (body->values[v].lifetime == KW_LIFE_CARRIED &&
            (self->unpinned > working || self->out->loop->shape == KW_SHAPE_TILE))
            load(self, --self->unpinned, v);
    for (int32_t v; self->unpinned > working && (v = most_read_invariant(self)) != KW_NO_VALUE;)
        load(self, --self->unpinned, v);
}

static void emit_loops(allocator *self) {
    const kw_body *body = self->body;
    const kw_label label = self->machine->open_rows(self->out, body->unroll.rows);
    pin(self);
    emit_lanes(self, body->round, body->unroll.vectors, body->tail.count > 0);
    if (body->tail.count > 0) emit_lanes(self, body->tail, 1, false);
    for (int32_t reg = self->machine->registers - 1; reg >= self->unpinned; reg--) {
        const kw_value *value = &body->values[self->holders[reg]];
        if (value->lifetime != KW_LIFE_CARRIED) continue;
        self->machine->store(self->out,
                             (kw_home){KW_AREA_OUT, value->home.row, value->home.vector, 0}, reg);
    }
    self->machine->close_rows(self->out, body->unroll.rows, label);
}

int64_t kw_body_emit(kw_body *body, kw_emitter *out) {
    const kw_machine *machine = out->loop->isa->machine;
    allocator self = {.out = out,
                      .machine = machine,
                      .body = body,
                      .values = calloc((size_t)body->value_count, sizeof(standing)),
                      .unpinned = machine->registers,
                      .vacant_slots = calloc((size_t)body->value_count, sizeof(int32_t))};
    if (self.values && self.vacant_slots) {
        for (int32_t v = 0; v < body->value_count; v++)
            self.values[v].reg = KW_NO_REGISTER;
        for (int32_t reg = 0; reg < KW_MOST_REGISTERS; reg++)
            self.holders[reg] = KW_NO_VALUE;
        emit_loops(&self);
    } else {
        out->failed = true;
    }
    free(self.values);
    free(self.vacant_slots);
    return self.slot_count;
}
