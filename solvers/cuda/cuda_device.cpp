#include "solvers/cuda/cuda_device.hpp"

#include <cstdlib>

#include "solvers/backend/local_factor.hpp"
#include "solvers/cuda/counted_transport.hpp"
#include "solvers/cuda/courier.hpp"
#include "solvers/cuda/cusparse_operators.hpp"
#include "solvers/cuda/graph.hpp"
#include "solvers/cuda/native_operators.hpp"
#include "solvers/cuda/pinned_staging.hpp"
#include "solvers/cuda/transports.hpp"

namespace echelon::gpu {
namespace {

// The card idles for a moment at each look of the driver, which is also when a signal is heeded.
constexpr int batch_iterations = 8;
// A halo costs as much as a product with some million entries. But a coarse level's ranks also set
// it up, which takes far longer, so not too many are left out.
constexpr std::int64_t least_coarse_rows = 8192;
// Every stage costs launches, a message, and the filling of the card's pipeline of levels.
constexpr std::int64_t stage_nonzeros = 4'000'000;

// Routines and fronts are always Echelon's own. Matrices go to cuSPARSE if that is open.
template <class T>
class CudaKernelSet final : public Kernels<T> {
 public:
  CudaKernelSet(const NativeContext& native, const std::optional<CusparseContext>& cusparse)
      : native_(native), cusparse_(cusparse) {}

  void run(const AnyRoutine<T>& routine, const Launch& launch) override {
    native_.queue.launcher().template run<T>(routine, launch);
  }
  std::unique_ptr<LocalProduct<T>> make_product(const Csr<T>& matrix, int columns) override {
    const ProfilerRange range("analyse product");
    if (cusparse_) return make_cusparse_product(*cusparse_, matrix, columns);
    return make_native_product(native_, matrix, columns);
  }
  std::unique_ptr<LocalTriangle<T>> make_triangle(const Csr<T>& triangle, const StagedRows& order,
                                                  int columns) override {
    const ProfilerRange range("analyse triangle");
    if (cusparse_) return make_cusparse_triangle(*cusparse_, triangle, order, columns);
    return make_native_triangle(native_, triangle, order, columns);
  }
  std::unique_ptr<LocalFronts<T>> make_fronts(std::shared_ptr<const LocalFactor> factor,
                                              int columns) override {
    const ProfilerRange range("upload factor");
    return make_native_fronts<T>(native_, *factor, columns);
  }

 private:
  NativeContext native_;
  const std::optional<CusparseContext>& cusparse_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const Communicator& comm, const GpuCard& card, const CudaOptions& options)
      : comm_(comm),
        ordinal_(card.ordinal),
        options_(options),
        queue_(comm, std::chrono::seconds(options.timeout)),
        kernels_{make_kernels<float>(), make_kernels<double>(), make_kernels<Complex32>(),
                 make_kernels<Complex64>()},
        info_{.backend = "cuda",
              .kernels = "native",
              .device = card.name,
              .stage_nonzeros = stage_nonzeros,
              .least_coarse_rows = least_coarse_rows} {}
  ~CudaDevice() override { queue_.settle(); }

  void use_cusparse(Log& log) {
    const CusparseApi& api = cusparse_api_.emplace(queue_.main());
    cusparse_.emplace(CusparseContext{*this, api, queue_.launcher(), options_.sliced_ell});
    info_.kernels = "cusparse";
    info_.reproducible = false;
    log.note(fmt::format("products and triangular solves use {}", api.description()));
  }

  // Collective.
  void connect(const GpuClaim& claim, Log& log) {
    link_ = choose_link(comm_, queue_, options_.collectives, claim, log);
    link_.transport = std::make_unique<CountedTransport>(std::move(link_.transport),
                                                         queue_.launcher().work.collectives);
    info_.collectives = link_.name;
    info_.batch_iterations = link_.blocks ? 1 : batch_iterations;
    // Graphs have hung NCCL without this setting, which a guest may not make.
    const char* registers = std::getenv("NCCL_GRAPH_REGISTER");
    const bool may_hang = registers == nullptr || std::string_view(registers) != "0";
    if (link_.name == "nccl" && comm_.role() == Role::guest && comm_.any(may_hang)) {
      options_.graphs = false;
    }
  }

  const Queue& queue() const { return queue_; }
  const DeviceInfo& info() const override { return info_; }
  const Communicator& comm() const override { return comm_; }
  Transport& transport() override { return *link_.transport; }

  void* allocate(std::size_t bytes) override { return allocate_on_device(bytes).release(); }
  void release(void* memory, std::size_t /*bytes*/) noexcept override {
    queue_.free(DeviceMemory(memory));
  }

  void upload(void* to, const void* host, std::size_t bytes) override {
    courier_.upload(to, host, bytes);
  }
  void download(void* host, const void* from, std::size_t bytes) override {
    courier_.download(host, from, bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    copy_async(to, from, bytes, cudaMemcpyDeviceToDevice, queue_.main());
  }
  void zero(void* memory, std::size_t bytes) override {
    check(cudaMemsetAsync(memory, 0, bytes, queue_.main()), "cudaMemsetAsync");
  }
  void synchronize() override { queue_.synchronize(); }

  std::unique_ptr<Staging> make_staging(std::size_t bytes) override {
    return make_pinned_staging(queue_, ordinal_, bytes);
  }
  std::unique_ptr<Staging> make_small_staging(std::size_t bytes) override {
    return make_small_pinned_staging(queue_, bytes);
  }

  void gated(const std::int32_t* open, int columns, const std::function<void()>& enqueue) override {
    const ProfilerRange range("iteration");
    queue_.launcher().gated(open, columns, enqueue);
  }
  // cuSPARSE's calls would overtake the steps that are held back.
  void joined(const std::function<void()>& enqueue) override {
    if (cusparse_) return enqueue();
    queue_.launcher().joined(enqueue);
  }
  std::optional<GpuWork> gpu_work() const override {
    queue_.launcher().let_go();
    return queue_.launcher().work;
  }

  std::function<void()> repeatable(std::function<void()> enqueue) override {
    if (!options_.graphs || link_.blocks) return enqueue;
    return as_graph(queue_, std::move(enqueue));
  }

 private:
  const KernelSet& kernel_set() const override { return kernels_; }

  template <class T>
  std::unique_ptr<Kernels<T>> make_kernels() {
    return std::make_unique<CudaKernelSet<T>>(NativeContext{*this, queue_, options_.threads},
                                              cusparse_);
  }

  const Communicator& comm_;
  int ordinal_;
  CudaOptions options_;
  Queue queue_;
  Courier courier_{queue_};
  std::optional<CusparseApi> cusparse_api_;
  std::optional<CusparseContext> cusparse_;
  KernelSet kernels_;
  Link link_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(const Communicator& comm, const GpuClaim& claim,
                                         const CudaOptions& options, Log& log) {
  std::unique_ptr<CudaDevice> device;
  comm.agree([&] {
    device = std::make_unique<CudaDevice>(comm, claim.card, options);
    if (options.kernels == CudaKernels::cusparse) device->use_cusparse(log);
  });
  device->connect(claim, log);
  return device;
}

double seconds_on_card(Device& device, const std::function<void()>& enqueue) {
  const Queue& queue = static_cast<CudaDevice&>(device).queue();
  const Event start = make_event(cudaEventDefault);
  const Event end = make_event(cudaEventDefault);
  check(cudaEventRecord(start.get(), queue.main()), "cudaEventRecord");
  enqueue();
  check(cudaEventRecord(end.get(), queue.main()), "cudaEventRecord");
  queue.synchronize();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
  return 1e-3 * milliseconds;
}

}  // namespace echelon::gpu
