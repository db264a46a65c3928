// The CUDA runtime's streams, events and graphs.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>
#include <vector>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/streams.hpp"
#include "tests/emulated_gpu/doubles/runtime_device.hpp"

using namespace echelon::emulated;

// In a graph, a clock is indexed by branch and counts nodes from 1.
struct CUgraph_st {
  struct Node {
    std::shared_ptr<const Work> work;
    int branch;
    Clock after;
  };
  std::vector<Node> nodes;
  int branches = 0;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int queue = open_queue();
  Clock clock{};
  int branch = -1;  // in the capture, if it is part of one
  Clock captured{};
};

struct CUevent_st {
  // Another thread may sleep on it. That thread cannot run the device, so recording does.
  bool wakes_threads = false;
  std::shared_ptr<std::chrono::steady_clock::time_point> reached;  // null unless it keeps time
  Clock clock{};
  int capture = 0;  // which one it was last recorded in, if any
};

namespace {

struct Capture {
  int number = 0;
  std::unique_ptr<CUgraph_st> graph;  // null between captures
  std::vector<cudaStream_t> streams;  // by branch
};

const std::thread::id main_thread = std::this_thread::get_id();
Capture capture;
std::set<const void*> live_handles;

template <class Handle>
Handle* adopt(Handle* handle) {
  live_handles.insert(handle);
  return handle;
}

template <class Handle>
Handle& live(Handle* handle, std::string_view call) {
  require(std::this_thread::get_id() == main_thread, call, "only one thread is emulated");
  if constexpr (std::is_same_v<Handle, CUstream_st>) {
    require(handle != nullptr && handle != cudaStreamLegacy && handle != cudaStreamPerThread, call,
            "the default stream is not ordered with the others, and cannot be captured");
  }
  require(live_handles.contains(handle), call, "the handle was destroyed or never created");
  return *handle;
}

template <class Handle>
cudaError_t destroy(Handle* handle, std::string_view call) {
  live_handles.erase(&live(handle, call));
  delete handle;
  return cudaSuccess;
}

void join_capture(CUstream_st& stream) {
  stream.branch = capture.graph->branches++;
  stream.captured = {};
  capture.streams.push_back(&stream);
}

const Clock& clock_for_host(cudaStream_t stream, std::string_view call) {
  forbid_capture(call);
  return live(stream, call).clock;
}

const Clock& clock_for_host(cudaEvent_t event, std::string_view call) {
  forbid_capture(call);
  require(live(event, call).capture == 0, call, "the event was last recorded in a capture");
  return event->clock;
}

// Branches other than the first run on queues of their own, so they are as loosely ordered as
// the captured streams were.
int queue_of_branch(int branch, const CUstream_st& stream) {
  static std::vector<int> queues;
  while (std::ssize(queues) < branch) queues.push_back(open_queue());
  return branch == 0 ? stream.queue : queues[branch - 1];
}

}  // namespace

namespace echelon::emulated {

void enqueue(cudaStream_t stream, Work work) {
  CUstream_st& to = live(stream, work.name);
  auto shared = std::make_shared<const Work>(std::move(work));
  if (to.branch < 0) {
    require(!capture.graph, shared->name, "the stream has not joined the capture that is running");
    submit(to.queue, to.clock, std::move(shared));
    return;
  }
  capture.graph->nodes.push_back({std::move(shared), to.branch, to.captured});
  to.captured[to.branch] = static_cast<WorkNumber>(capture.graph->nodes.size());
}

void enqueue(cudaStream_t stream, const char* call, std::function<void()> run) {
  enqueue(stream, Work{call, [run = std::move(run)] {
                         run();
                         return Poll();
                       }});
}

bool is_capturing(cudaStream_t stream) { return live(stream, "a stream's use").branch >= 0; }

void forbid_capture(std::string_view call) {
  require(!capture.graph, call, "not allowed while a graph is being captured");
}

void wait_for_stream(cudaStream_t stream, std::string_view call) {
  wait_for(clock_for_host(stream, call));
}

}  // namespace echelon::emulated

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  require(flags == cudaStreamNonBlocking, __func__, "only non-blocking streams are emulated");
  *stream = adopt(new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  require(live(stream, __func__).branch < 0, __func__, "the stream is being captured");
  close_queue(stream->queue);
  return destroy(stream, __func__);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  wait_for_stream(stream, __func__);
  return sticky_status();
}

// Nothing promises that "not ready" stays out of cudaGetLastError.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return query(clock_for_host(stream, __func__)) ? sticky_status() : note_error(cudaErrorNotReady);
}

cudaError_t cudaDeviceSynchronize() {
  forbid_capture(__func__);
  wait_for(everything());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = adopt(new CUevent_st{(flags & cudaEventBlockingSync) != 0});
  if ((flags & cudaEventDisableTiming) == 0) {
    (*event)->reached = std::make_shared<std::chrono::steady_clock::time_point>();
  }
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event, __func__); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const CUstream_st& on = live(stream, __func__);
  if (const auto reached = live(event, __func__).reached) {
    enqueue(stream, __func__, [reached] { *reached = std::chrono::steady_clock::now(); });
  }
  event->clock = on.branch < 0 ? on.clock : on.captured;
  event->capture = on.branch < 0 ? 0 : capture.number;
  if (event->wakes_threads) run_to_end(clock_for_host(event, __func__));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  require(flags == 0, __func__, "flags are not emulated");
  CUstream_st& waiting = live(stream, __func__);
  if (live(event, __func__).capture == 0) {
    require(waiting.branch < 0, __func__, "a captured stream waits for an event from outside");
    merge(waiting.clock, event->clock);
    return cudaSuccess;
  }
  require(capture.graph && event->capture == capture.number, __func__,
          "the event was last recorded in a capture that has ended");
  if (waiting.branch < 0) join_capture(waiting);
  merge(waiting.captured, event->clock);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (event->wakes_threads && std::this_thread::get_id() != main_thread) {
    acknowledge(event->clock);
    return context_status(__func__);
  }
  return query(clock_for_host(event, __func__)) ? sticky_status() : note_error(cudaErrorNotReady);
}

// The time that the emulation took, which says nothing of a card.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    require(live(event, __func__).reached != nullptr, __func__, "the event keeps no time");
    require(query(clock_for_host(event, __func__)), __func__, "the event has not been reached");
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
  return cudaSuccess;
}

// Whatever the mode, a capture is as strict as the global one.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  forbid_capture(__func__);
  capture = {capture.number + 1, std::make_unique<CUgraph_st>()};
  join_capture(live(stream, __func__));
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  require(live(stream, __func__).branch == 0, __func__, "the capture did not begin on this stream");
  for (cudaStream_t member : capture.streams) {
    require(member->captured[member->branch] <= stream->captured[member->branch], __func__,
            "another stream's captured work has not been joined back");
    member->branch = -1;
  }
  *graph = adopt(capture.graph.release());
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = adopt(new CUgraphExec_st{live(graph, __func__)});
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  forbid_capture(__func__);
  ++counters().graph_launches;
  const CUgraph_st& graph = live(executable, __func__);
  std::vector<Clock> past{live(stream, __func__).clock};  // of the start, and then of each node
  for (const CUgraph_st::Node& node : graph.nodes) {
    Clock clock = past[0];
    for (int branch = 0; branch < graph.branches; ++branch) merge(clock, past[node.after[branch]]);
    submit(queue_of_branch(node.branch, *stream), clock, node.work);
    merge(stream->clock, clock);
    past.push_back(clock);
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph, __func__); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return destroy(graph, __func__); }
