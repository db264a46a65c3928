#include "solvers/cuda/queue.hpp"

#include <cstdlib>

namespace echelon::gpu {
namespace {

// A thread waits only for work that is already running, so this allows for a card that is shared.
constexpr std::chrono::seconds longest_spin(30);

}  // namespace

Queue::Queue(const Communicator& comm, std::chrono::seconds timeout)
    : comm_(comm),
      timeout_(timeout),
      main_(make_stream(Urgency::normal)),
      side_(make_stream(Urgency::high)),
      words_(allocate_on_device(word_count * sizeof(std::int32_t))),
      stall_news_(allocate_pinned(sizeof(std::int32_t))),
      launcher_(std::make_unique<Launcher>(
          main_.get(), BlockCounts{word(started), word(finished), patience()})) {
  *patience().tell_host = 0;
  check(cudaMemsetAsync(words_.get(), 0, word_count * sizeof(std::int32_t), main()),
        "cudaMemsetAsync");
}

Queue::~Queue() {
  free(std::move(words_));
  free(std::move(stall_news_));
}

Patience Queue::patience() const {
  return {std::chrono::nanoseconds(std::min(timeout_, longest_spin)).count(), word(stalled),
          static_cast<std::int32_t*>(stall_news_.get())};
}

void Queue::wait_for(cudaStream_t stream) const {
  wait_until([stream] { return cudaStreamQuery(stream); });
}

void Queue::wait_for(const Event& event) const {
  wait_until([&event] { return cudaEventQuery(event.get()); });
}

void Queue::wait_until(const std::function<cudaError_t()>& query) const {
  const ProfilerRange range("wait");
  const cudaError_t status = poll(timeout_, [&] {
    const cudaError_t now = query();
    if (const std::string problem = watch_ ? watch_(nullptr) : ""; !problem.empty()) fail(problem);
    return now;
  });
  if (status == cudaErrorNotReady) give_up();
  if (status != cudaSuccess) {
    fail(fmt::format(
        "the GPU failed: {}\n  check it with nvidia-smi; if it is sound, report this, with the "
        "output of the same run under compute-sanitizer",
        describe(status)));
  }
  if (stall_news_ && *static_cast<volatile std::int32_t*>(stall_news_.get()) != 0) {
    fail(
        "a triangular solve or a multigrid cycle on the GPU gave up waiting for its own threads\n"
        "  please report this, and use `cuda: {kernels: cusparse}` meanwhile");
  }
}

// A program that unwound would hang in freeing its memory.
void Queue::give_up() const {
  is_stuck_ = true;
  const Error error =
      watch_
          ? machine_error(
                "the GPU has waited {} s for other ranks\n  look for a lost node, run with "
                "NCCL_DEBUG=WARN, or raise `cuda.timeout` if ranks really are that far apart",
                timeout_.count())
          : machine_error(
                "the GPU has not finished its work in {} s\n  check it with nvidia-smi, or raise "
                "`cuda.timeout` if it is shared or very slow",
                timeout_.count());
  if (comm_.role() != Role::guest) end_job(error);
  if (watch_) watch_(&error);
  throw Error(error);
}

bool Queue::settle(cudaStream_t other) const noexcept {
  try {
    launcher_->let_go();
    if (!is_stuck_) {
      wait_for(other);
      wait_for(main());
      return true;
    }
  } catch (...) {
    forget_last_error();  // such faults are sticky
  }
  is_stuck_ = cudaStreamQuery(other) == cudaErrorNotReady ||
              cudaStreamQuery(main_.get()) == cudaErrorNotReady;
  forget_last_error();
  return !is_stuck_;
}

void Queue::fail(const std::string& message) const {
  const Error error(ExitCode::machine, message);
  if (comm_.size() == 1 || comm_.role() == Role::guest) throw Error(error);
  end_job(error);
}

// ncclCommAbort is not called: it waits for graphs that are still alive. Ending the process frees
// the GPU just as well.
void Queue::end_job(const Error& error) const {
  print_error(error.at(fmt::format("rank {}", comm_.rank())));
  if (comm_.size() > 1) MPI_Abort(comm_.native(), static_cast<int>(error.code()));
  std::_Exit(static_cast<int>(error.code()));
}

}  // namespace echelon::gpu
