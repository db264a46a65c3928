#include "solvers/cuda/queue.hpp"

#include <cstdlib>
#include <thread>

namespace echelon::gpu {

Queue::Queue(const Communicator& comm, std::chrono::seconds timeout)
    : comm_(comm),
      timeout_(timeout),
      main_(make_stream(Urgency::normal)),
      side_(make_stream(Urgency::high)),
      stall_flag_(allocate_on_device(sizeof(std::int32_t))),
      stall_copy_(allocate_pinned(sizeof(std::int32_t))) {
  check(cudaMemsetAsync(stall_flag(), 0, sizeof(std::int32_t), main()), "cudaMemsetAsync");
}

cudaError_t Queue::poll(cudaStream_t stream) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  while (true) {
    const cudaError_t status = cudaStreamQuery(stream);
    if (const std::string problem = watch_(); !problem.empty()) fail(problem);
    if (status != cudaErrorNotReady) return status;
    forget_last_error();
    if (std::chrono::steady_clock::now() > deadline) {
      fail(
          fmt::format("the GPU has waited {} s for other ranks\n  look for a lost node, run with "
                      "NCCL_DEBUG=WARN, or raise `cuda.timeout` if ranks really are that far apart",
                      timeout_.count()));
    }
    std::this_thread::yield();
  }
}

void Queue::wait_for(cudaStream_t stream) const {
  const cudaError_t status = watch_ ? poll(stream) : cudaStreamSynchronize(stream);
  if (status == cudaSuccess) return;
  fail(fmt::format(
      "the GPU failed: {}\n  check it with nvidia-smi; if it is sound, report this, with the "
      "output of the same run under compute-sanitizer",
      describe(status)));
}

void Queue::synchronize() const {
  const ProfilerRange range("wait");
  auto* stalled = static_cast<std::int32_t*>(stall_copy_.get());
  const cudaError_t status =
      cudaMemcpyAsync(stalled, stall_flag(), sizeof *stalled, cudaMemcpyDeviceToHost, main());
  wait_for(main());
  check(status, "cudaMemcpyAsync");
  if (*stalled == 0) return;
  fail(
      "a triangular solve on the GPU gave up waiting for a row\n"
      "  please report this, and use `cuda: {kernels: cusparse}` meanwhile");
}

void Queue::settle() const noexcept {
  try {
    wait_for(side());
    wait_for(main());
  } catch (...) {
    return;  // such faults are sticky
  }
}

// ncclCommAbort is not called: it waits for graphs that are still alive. Ending the process frees
// the GPU just as well.
void Queue::fail(const std::string& message) const {
  const Error error(ExitCode::machine, message);
  if (comm_.size() == 1 || comm_.role() == Role::guest) throw Error(error);
  print_error(error.at(fmt::format("rank {}", comm_.rank())));
  MPI_Abort(comm_.native(), static_cast<int>(error.code()));
  std::_Exit(static_cast<int>(error.code()));
}

}  // namespace echelon::gpu
