/* A row of modules, run one after another. It owns their working memory, but no parameters. */
#ifndef KW_NN_CHAIN_H
#define KW_NN_CHAIN_H

#include "nn/layers/module.h"

typedef struct kw_chain {
    kw_context *context;
    kw_type type;
    kw_sample in, out;
    int32_t layer_count, count;
    kw_module *modules;
    int64_t parameter_count; /* with the gaps that devices/mlp.h asks for */
    int64_t row_state;       /* elements of kw_pass's state, for each row */
    int64_t widest;          /* elements of the largest sample between two modules */
    kw_buffer room;
    char *gradients[2]; /* by the samples, in turn; for this pass */
} kw_chain;

/* Checks all but the context. A chain that was refused still needs destroying. */
kw_status kw_chain_init(kw_chain *chain, kw_context *context, const char *description, int32_t rank,
                        const int64_t *shape, kw_type type, kw_error *error);
void kw_chain_destroy(kw_chain *chain);

/* Holds it to the option most_values. */
kw_status kw_chain_check_values(const kw_chain *chain, int64_t most, kw_error *error);

/* Points the modules into flat parameters, and their gradients, which may be NULL. */
void kw_chain_bind(kw_chain *chain, char *values, char *gradients);

/* Roughly the working memory of one sample. */
int64_t kw_chain_row_bytes(const kw_chain *chain);

/* Returns the outputs, which last until the next pass. `x` is left as it is. */
char *kw_chain_forward(kw_chain *chain, const kw_pass *pass, char *x, bool goes_back);

/* Starts from the gradient by the outputs, which the caller has put in `gradients[0]`. Returns that
 * by the inputs, if it `is_wanted`. */
char *kw_chain_backward(kw_chain *chain, const kw_pass *pass, bool is_wanted);

/* Describes a chain of dense layers as an MLP, or returns false. */
bool kw_chain_as_mlp(const kw_chain *chain, kw_mlp_shape *shape);

#endif
