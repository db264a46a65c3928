#include "solvers/cuda/graph.hpp"

#include <utility>

namespace echelon::gpu {
namespace {

using Graph = std::unique_ptr<CUgraph_st, Destroy<cudaGraphDestroy>>;
using ExecutableGraph = std::unique_ptr<CUgraphExec_st, Destroy<cudaGraphExecDestroy>>;

class Replay {
 public:
  Replay(const Queue& queue, std::function<void()> enqueue)
      : queue_(queue), enqueue_(std::move(enqueue)) {}
  ~Replay() { queue_.settle(); }
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  void run() {
    const ProfilerRange range("graph");
    if (!std::exchange(warm_, true)) return enqueue_();
    cudaStream_t stream = queue_.main();
    GpuWork& work = queue_.launcher().work;
    const GpuWork before = work;
    if (!executable_) {
      record();
      recorded_ = work - before;
    }
    check(cudaGraphLaunch(executable_.get(), stream), "cudaGraphLaunch");
    work = before + recorded_;
  }

 private:
  // In the thread-local mode, so that the threads of NCCL and of checkpoints may go on using CUDA.
  Graph capture() {
    cudaStream_t stream = queue_.main();
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    cudaGraph_t graph = nullptr;
    try {
      enqueue_();
      queue_.launcher().let_go();
    } catch (...) {
      static_cast<void>(cudaStreamEndCapture(stream, &graph));
      const Graph abandoned(graph);
      throw;
    }
    check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
    return Graph(graph);
  }

  void record() {
    try {
      const Graph graph = capture();
      cudaGraphExec_t executable = nullptr;
      // Messages keep their stream's priority, so they do not queue behind a product's blocks.
      check(cudaGraphInstantiate(&executable, graph.get(), cudaGraphInstantiateFlagUseNodePriority),
            "cudaGraphInstantiate");
      executable_.reset(executable);
    } catch (const Error& error) {
      throw machine_error("{}\n  that was while recording a CUDA graph: try `cuda.graphs: false`",
                          error.what());
    }
  }

  const Queue& queue_;
  std::function<void()> enqueue_;
  bool warm_ = false;
  ExecutableGraph executable_;
  GpuWork recorded_;
};

}  // namespace

std::function<void()> as_graph(const Queue& queue, std::function<void()> enqueue) {
  return [replay = std::make_shared<Replay>(queue, std::move(enqueue))] { replay->run(); };
}

}  // namespace echelon::gpu
