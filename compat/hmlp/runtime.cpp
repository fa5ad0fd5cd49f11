#include "runtime.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

namespace hmlp_detail {
namespace {

/* A GPU's streams share this many contexts. It is prime, as streams are aligned addresses. */
constexpr uintptr_t LANES = 7;

using lane = std::pair<int, uintptr_t>;
constexpr lane HOST = {-1, LANES};

struct runtime {
    std::mutex mutex; /* guards the rest */
    bool initialized = false, in_epoch = false;
    world joined = {};
    int32_t workers = 0; /* 0: all */
    std::map<lane, shared_context> contexts;
    int64_t tickets = 0;
    std::set<int64_t> submitted;
    std::condition_variable finished;
};

/* Never destroyed, since other threads and destructors may call while the process exits. */
runtime &state() {
    static auto *const only = new runtime;
    return *only;
}

thread_local int own_submissions = 0;

shared_context context_of(lane key, char (&message)[KW_MESSAGE_SIZE]) {
    const std::lock_guard lock(state().mutex);
    const auto found = state().contexts.find(key);
    if (found != state().contexts.end()) return found->second;
    kw_context_options options;
    kw_context_options_init(&options, sizeof options);
    options.threads = state().workers;
    const std::string device = key.first < 0 ? "cpu" : "cuda:" + std::to_string(key.first);
    kw_context *context = nullptr;
    if (kw_context_create(device.c_str(), &options, &context, message, sizeof message)) return {};
    return state().contexts[key] = shared_context(context, kw_context_destroy);
}

bool all_succeed(const std::map<lane, shared_context> &contexts) {
    bool succeeded = true;
    for (const auto &each : contexts)
        succeeded &= kw_context_wait(each.second.get()) == KW_OK;
    return succeeded;
}

} // namespace

shared_context host_context(char (&message)[KW_MESSAGE_SIZE]) {
    return context_of(HOST, message);
}

shared_context stream_context(const gpu_stream &stream, char (&message)[KW_MESSAGE_SIZE]) {
    return context_of({stream.device, reinterpret_cast<uintptr_t>(stream.handle) % LANES}, message);
}

submission::submission() {
    const std::lock_guard lock(state().mutex);
    state().submitted.insert(ticket = ++state().tickets);
    own_submissions++;
}

submission::~submission() {
    const std::lock_guard lock(state().mutex);
    state().submitted.erase(ticket);
    own_submissions--;
    state().finished.notify_all();
}

hmlpError_t start(world joined) {
    const std::lock_guard lock(state().mutex);
    if (state().joined.size == 0) state().joined = joined;
    state().initialized = true;
    return HMLP_ERROR_SUCCESS;
}

} // namespace hmlp_detail

using namespace hmlp_detail;

hmlpError_t hmlp_set_num_workers(int n_worker) {
    if (n_worker < 1) return HMLP_ERROR_INVALID_VALUE;
    const bool all = static_cast<unsigned>(n_worker) >= std::thread::hardware_concurrency();
    const int32_t workers = all ? 0 : n_worker;
    const std::lock_guard lock(state().mutex);
    if (std::exchange(state().workers, workers) != workers) state().contexts.erase(HOST);
    return HMLP_ERROR_SUCCESS;
}

hmlpError_t hmlp_run() {
    runtime &self = state();
    std::unique_lock lock(self.mutex);
    if (!self.initialized) return HMLP_ERROR_NOT_INITIALIZED;
    if (self.in_epoch || own_submissions > 0) return HMLP_ERROR_NOT_SUPPORTED;
    const int64_t last = self.tickets;
    self.in_epoch = true;
    self.finished.wait(lock,
                       [&] { return self.submitted.empty() || *self.submitted.begin() > last; });
    const auto contexts = self.contexts;
    lock.unlock();
    const bool succeeded = all_succeed(contexts);
    lock.lock();
    self.in_epoch = false;
    return succeeded ? HMLP_ERROR_SUCCESS : HMLP_ERROR_EXECUTION_FAILED;
}

hmlpError_t hmlp_finalize() {
    std::unique_lock lock(state().mutex);
    const auto contexts = std::exchange(state().contexts, {});
    const world joined = std::exchange(state().joined, {});
    state().initialized = false;
    state().workers = 0;
    lock.unlock();
    const bool succeeded = all_succeed(contexts);
    const bool stopped = !joined.stop || joined.stop() == 0;
    return succeeded && stopped ? HMLP_ERROR_SUCCESS : HMLP_ERROR_EXECUTION_FAILED;
}

int hmlp_is_in_epoch_session() {
    const std::lock_guard lock(state().mutex);
    return state().in_epoch;
}

int hmlp_get_mpi_rank() {
    const std::lock_guard lock(state().mutex);
    return state().joined.rank;
}

int hmlp_get_mpi_size() {
    const std::lock_guard lock(state().mutex);
    return std::max(state().joined.size, 1);
}
