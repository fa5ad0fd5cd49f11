/* Sends a repeated sequence of launches to the GPU as CUDA graphs, which cost the host far less.
 *
 * The host's code runs as ever, and each launch is compared with its node of the recording. If only
 * the grid or the arguments differ, the node takes the new ones. If the kernel does, the rest of
 * the sequence is launched plainly. So a replay does just what the launches would have done. */
#ifndef KW_DEVICES_CUDA_REPLAY_H
#define KW_DEVICES_CUDA_REPLAY_H

#include "devices/cuda/gpu.h"
#include "devices/training.h"

/* As kw_training_table says. */
void kw_replay_begin(kw_device *device, kw_replay **replay);
kw_status kw_replay_end(kw_device *device, kw_error *error);
void kw_replay_destroy(kw_device *device, kw_replay *replay);

/* Launches a kernel, or between the first two of those, may hold it back. Its parameters end with
 * NULL. */
kw_status kw_replay_launch(kw_gpu *gpu, const CUDA_KERNEL_NODE_PARAMS *launch, kw_error *error);

/* Sends on what the calling thread has held back. Any other use of the stream must come after this.
 * A failure is reported again by kw_replay_end. */
kw_status kw_replay_flush(kw_gpu *gpu, kw_error *error);

#endif
