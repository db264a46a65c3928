// Preloaded by scripts/mpich-check.sh. MPICH over UCX spins while it waits, and has no setting to
// give way, so with more ranks than cores each message would take a whole time slice.
#include <dlfcn.h>
#include <sched.h>

extern "C" [[gnu::visibility("default")]] unsigned ucp_worker_progress(void* worker) {
  static const auto progress =
      reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  const unsigned events = progress(worker);
  if (events == 0) sched_yield();
  return events;
}
