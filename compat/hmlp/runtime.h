/* The process's Kernweld contexts, which HMLP's calls have no handle for. */
#ifndef KW_COMPAT_HMLP_RUNTIME_H
#define KW_COMPAT_HMLP_RUNTIME_H

#include <memory>

#include "hmlp/batches.h"
#include "kernweld.h"

namespace hmlp_detail {

using shared_context = std::shared_ptr<kw_context>;

/* These open it if need be. On failure they return nothing, and fill `message`. */
shared_context host_context(char (&message)[KW_MESSAGE_SIZE]);
shared_context stream_context(const gpu_stream &stream, char (&message)[KW_MESSAGE_SIZE]);

/* Work that an epoch waits for, for as long as this lives. */
class submission {
  public:
    submission();
    ~submission();
    submission(const submission &) = delete;
    submission &operator=(const submission &) = delete;

  private:
    int64_t ticket;
};

} // namespace hmlp_detail

#endif
