// planted_faults NAME right|planted: a small CUDA program, as it should be or with one fault.
// It exits with 0 if it gets the right answer.

#include <cuda_runtime_api.h>
#include <cusparse.h>
#include <nccl.h>

#include <algorithm>
#include <numeric>

#include "comm/communicator.hpp"
#include "tests/emulated_gpu/planted_kernels.hpp"

namespace echelon::planted {
namespace {

using Numbers = std::vector<std::int32_t>;
constexpr std::size_t bytes = length * sizeof(std::int32_t);

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void order(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event, 0);
}

Numbers counting() {
  Numbers numbers(length);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

// Each program leaves 1, 2, 3... in `values`. The process ends with it, so nothing is released.
struct Program {
  bool planted;
  cudaStream_t stream = new_stream();
  std::int32_t* values = upload(Numbers(length));
  std::int32_t* spare = upload(Numbers(length + 1));

  template <class T>
  T* upload(const std::vector<T>& host) const {
    void* memory = nullptr;
    cudaMalloc(&memory, host.size() * sizeof(T));
    cudaMemcpyAsync(memory, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice, stream);
    cudaStreamSynchronize(stream);
    return static_cast<T*>(memory);
  }

  template <class T>
  std::vector<T> download(const T* memory) const {
    std::vector<T> host(length);
    cudaMemcpyAsync(host.data(), memory, length * sizeof(T), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return host;
  }

  void count_into(std::int32_t* to, cudaStream_t on) const {
    bounds_kernel(false, to, nullptr, on);
  }
};

template <Enqueue enqueue>
void kernel(Program& p) {
  enqueue(p.planted, p.values, p.spare, p.stream);
}

void stream_wait(Program& p) {
  cudaStream_t other = new_stream();
  p.count_into(p.spare, other);
  if (!p.planted) order(other, p.stream);
  cudaMemcpyAsync(p.values, p.spare, bytes, cudaMemcpyDeviceToDevice, p.stream);
  cudaDeviceSynchronize();
}

void host_read(Program& p) {
  p.count_into(p.spare, p.stream);
  cudaStreamSynchronize(p.stream);
  p.values = p.upload(p.planted ? Numbers(p.spare, p.spare + length) : p.download(p.spare));
}

void host_pointer(Program& p) {
  Numbers host(length);
  p.count_into(p.planted ? host.data() : p.values, p.stream);
  cudaStreamSynchronize(p.stream);
}

void pinned_reuse(Program& p) {
  void* pinned = nullptr;
  cudaMallocHost(&pinned, bytes);
  std::ranges::copy(counting(), static_cast<std::int32_t*>(pinned));
  cudaMemcpyAsync(p.values, pinned, bytes, cudaMemcpyHostToDevice, p.stream);
  if (!p.planted) cudaStreamSynchronize(p.stream);
  *static_cast<std::int32_t*>(pinned) = 0;
}

void graph_join(Program& p) {
  cudaStream_t other = new_stream();
  cudaStreamBeginCapture(p.stream, cudaStreamCaptureModeGlobal);
  order(p.stream, other);
  p.count_into(p.values, other);
  if (!p.planted) order(other, p.stream);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamEndCapture(p.stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphLaunch(executable, p.stream);
}

// Solves x[i] - x[i - 1] = 1.
void spsv_buffer(Program& p) {
  Numbers offsets{0, 1};
  Numbers columns{0};
  std::vector<double> entries{1};
  for (int row = 1; row < length; ++row) {
    columns.insert(columns.end(), {row - 1, row});
    entries.insert(entries.end(), {-1, 1});
    offsets.push_back(2 * row + 1);
  }
  cusparseHandle_t handle = nullptr;
  cusparseCreate(&handle);
  cusparseSetStream(handle, p.stream);
  cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST);
  cusparseSpMatDescr_t a = nullptr;
  cusparseCreateCsr(&a, length, length, offsets.back(), p.upload(offsets), p.upload(columns),
                    p.upload(entries), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
  cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
  cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
  cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal);
  double* solution = p.upload(std::vector<double>(length));
  cusparseDnVecDescr_t b = nullptr;
  cusparseDnVecDescr_t x = nullptr;
  cusparseCreateDnVec(&b, length, p.upload(std::vector<double>(length, 1)), CUDA_R_64F);
  cusparseCreateDnVec(&x, length, solution, CUDA_R_64F);

  cusparseSpSVDescr_t solve = nullptr;
  cusparseSpSV_createDescr(&solve);
  const double one = 1;
  const auto call = [&](auto function, auto... rest) {
    function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, b, x, CUDA_R_64F,
             CUSPARSE_SPSV_ALG_DEFAULT, solve, rest...);
  };
  std::size_t buffer_bytes = 0;
  void* buffer = nullptr;
  call(cusparseSpSV_bufferSize, &buffer_bytes);
  cudaMalloc(&buffer, buffer_bytes);
  call(cusparseSpSV_analysis, buffer);
  if (p.planted) cudaFree(buffer);
  call(cusparseSpSV_solve);
  const std::vector<double> answer = p.download(solution);
  p.values = p.upload(Numbers(answer.begin(), answer.end()));
}

// Passes the numbers round a ring of ranks.
void ring(Program& p, bool grouped, int received, bool polls = true) {
  const Communicator ranks;
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  ranks.broadcast(id);
  ncclComm_t comm = nullptr;
  const auto await = [&comm](ncclResult_t state) {
    while (state == ncclInProgress) ncclCommGetAsyncError(comm, &state);
  };
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  const ncclResult_t started =
      ncclCommInitRankConfig(&comm, ranks.size(), id, ranks.rank(), &config);
  if (polls) await(started);
  p.count_into(p.spare, p.stream);
  if (grouped) ncclGroupStart();
  ncclSend(p.spare, length, ncclInt32, (ranks.rank() + 1) % ranks.size(), comm, p.stream);
  ncclRecv(p.values, received, ncclInt32, (ranks.rank() + ranks.size() - 1) % ranks.size(), comm,
           p.stream);
  if (grouped) await(ncclGroupEnd());
}

struct Named {
  std::string_view name;
  void (*run)(Program&);
};

constexpr Named programs[] = {
    {"stream_wait", stream_wait},
    {"barrier", kernel<barrier_kernel>},
    {"release", kernel<release_kernel>},
    {"host_read", host_read},
    {"spsv_buffer", spsv_buffer},
    {"group", [](Program& p) { ring(p, !p.planted, length); }},
    {"count", [](Program& p) { ring(p, true, p.planted ? length - 1 : length); }},
    {"poll", [](Program& p) { ring(p, true, length, !p.planted); }},
    {"acquire", kernel<acquire_kernel>},
    {"ticket", kernel<ticket_kernel>},
    {"shuffle", kernel<shuffle_kernel>},
    {"bounds", kernel<bounds_kernel>},
    {"host_pointer", host_pointer},
    {"pinned_reuse", pinned_reuse},
    {"graph_join", graph_join}};

}  // namespace
}  // namespace echelon::planted

int main(int argc, char** argv) {
  using namespace echelon::planted;
  if (argc != 3) return 2;
  const Named* chosen = std::ranges::find(programs, std::string_view(argv[1]), &Named::name);
  if (chosen == std::end(programs)) return 2;
  const echelon::MpiSession session;
  cudaSetDevice(0);
  Program program{std::string_view(argv[2]) == "planted"};
  chosen->run(program);
  return program.download(program.values) == counting() ? 0 : 1;
}
