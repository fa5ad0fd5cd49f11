/* Contexts in threads of their own give the bits that they give alone. */
#include "base/thread.h"
#include "networks.h"

enum { THREADS = 8, EPOCHS = 6, UNLUCKY = 3 };

/* Holds the threads until each has its context. */
typedef struct gate {
    kw_mutex mutex;
    kw_condition changed;
    int arrived;
} gate;

static void pass(gate *self) {
    kw_mutex_lock(&self->mutex);
    self->arrived++;
    kw_condition_wake_all(&self->changed);
    while (self->arrived < THREADS)
        (void)kw_condition_wait(&self->changed, &self->mutex, KW_NEVER);
    kw_mutex_unlock(&self->mutex);
}

typedef struct worker {
    kw_thread thread;
    gate *start;
    int number;
    double loss;
} worker;

static double train(DmlHandle ctx, int number, bool blunders) {
    network net = create_network(ctx, &dense_design, true, (uint64_t)number);
    const layer *l = &net.layers[0];
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        train_an_epoch(&net);
        if (!blunders) continue;
        REQUIRE(!dml.FeedForward(ctx, l->w, 1000, l->o, l->inputs, DML_TANH));
        REQUIRE(!dml.UpdateWeightsMomentum(ctx, l->w, l->g, l->o, l->m, 1 << 30, 1, 1, 1));
    }
    REQUIRE(dml.GetLastError(ctx) == DML_OK);
    return loss_of(&net);
}

static void work(void *argument) {
    worker *self = argument;
    const DmlHandle ctx = dml.Init(NULL);
    REQUIRE(ctx);
    pass(self->start);
    self->loss = train(ctx, self->number, self->number == UNLUCKY);
    dml.Shutdown(ctx);
}

void check_threads(DmlHandle ctx) {
    gate start = {.arrived = 0};
    kw_mutex_init(&start.mutex);
    kw_condition_init(&start.changed);
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start, .number = i};
        REQUIRE(kw_thread_start(&workers[i].thread, work, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        kw_thread_join(&workers[i].thread);
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(workers[i].loss == train(ctx, i, false));
        REQUIRE(i == 0 || workers[i].loss != workers[0].loss);
    }
}
