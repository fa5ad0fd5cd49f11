/* One step of training, and its two halves. */
#ifndef KW_NN_STEP_H
#define KW_NN_STEP_H

#include "nn/net.h"

/* A fault that the host knows of is reported at once; one on the device, if it `waits`. */
void kw_take_step(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                  const kw_view batch[2], bool waits);

/* Waits, and leaves the batch's mean gradient in the network's `gradients`, unless that is found
 * bad. It reports any fault, and enters nothing in the ledger. `places` is as in kw_pass. */
kw_findings kw_find_gradients(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                              const kw_view batch[2], const int64_t *places);

/* Enters the findings in the host's ledger, and if that agrees, steps by the `gradients`. */
void kw_follow_gradients(kw_net *net, kw_algebra *algebra, const kw_train_options *options,
                         const kw_findings *found);

#endif
