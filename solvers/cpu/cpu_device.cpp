#include "solvers/cpu/cpu_device.hpp"

#include <cstring>

#include "base/threads.hpp"
#include "comm/mpi_transport.hpp"
#include "solvers/backend/local_factor.hpp"
#include "solvers/cpu/panel_matrix.hpp"
#include "solvers/cpu/reference_kernels.hpp"
#include "solvers/cpu/tuned_kernels.hpp"

namespace echelon {
namespace {

// About 50 microseconds of work, many times the cost of a message.
constexpr std::int64_t stage_nonzeros = 50'000;

template <class T>
class TunedKernels final : public Kernels<T> {
 public:
  explicit TunedKernels(SimdTarget target)
      : target_(target), run_(tuned_routine_runner<T>(target)) {}

  void run(const AnyRoutine<T>& routine, const Launch& launch) override {
    bool has_rows = false;
    if (launch.rows >= 2 * least_steps_of_part) {
      routine.visit([&]<class Routine>(const Routine&) { has_rows = MapRoutine<Routine>; });
    }
    if (!has_rows) return run_(routine, launch, 0, launch.rows);
    split_evenly(launch.rows).each([&](LocalIndex first, LocalIndex end) {
      run_(routine, launch, first, end);
    });
  }
  std::unique_ptr<LocalProduct<T>> make_product(const Csr<T>& matrix, int columns) override {
    if (is_scattered(matrix)) return make_panel_product(target_, matrix, columns);
    return make_tuned_product(target_, matrix, columns);
  }
  std::unique_ptr<LocalTriangle<T>> make_triangle(const Csr<T>& triangle, const StagedRows& order,
                                                  int columns) override {
    return make_tuned_triangle(target_, triangle, order, columns);
  }
  std::unique_ptr<LocalFronts<T>> make_fronts(std::shared_ptr<const LocalFactor> factor,
                                              int columns) override {
    return make_host_fronts<T>(target_, std::move(factor), columns);
  }

 private:
  SimdTarget target_;
  RoutineRunner<T> run_;
};

template <class T>
std::unique_ptr<Kernels<T>> make_kernels(SimdTarget target) {
  if (target == SimdTarget::scalar) return make_reference_kernels<T>();
  return std::make_unique<TunedKernels<T>>(target);
}

Split<std::size_t> split_bytes(std::size_t bytes) {
  return {bytes, sizeof(double) * least_steps_of_part, 64};
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const Communicator& comm, SimdTarget target)
      : kernels_{make_kernels<float>(target), make_kernels<double>(target),
                 make_kernels<Complex32>(target), make_kernels<Complex64>(target)},
        comm_(comm),
        transport_(comm),
        info_{.backend = "cpu",
              .kernels = std::string(name_of(target)),
              .stage_nonzeros = stage_nonzeros,
              .reads_host_memory = true} {}

  const DeviceInfo& info() const override { return info_; }
  const Communicator& comm() const override { return comm_; }
  Transport& transport() override { return transport_; }

  void* allocate(std::size_t bytes) override { return allocate_host(bytes); }
  void release(void* memory, std::size_t bytes) noexcept override { release_host(memory, bytes); }
  void upload(void* to, const void* host, std::size_t bytes) override { copy(to, host, bytes); }
  void download(void* host, const void* from, std::size_t bytes) override {
    copy(host, from, bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    split_bytes(bytes).each([=](std::size_t first, std::size_t end) {
      std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first,
                  end - first);
    });
  }
  // A buffer's first touch, which so puts each page near the thread that will use it.
  void zero(void* memory, std::size_t bytes) override {
    split_bytes(bytes).each([=](std::size_t first, std::size_t end) {
      std::memset(static_cast<char*>(memory) + first, 0, end - first);
    });
  }
  void synchronize() override {}

 private:
  const KernelSet& kernel_set() const override { return kernels_; }

  KernelSet kernels_;
  const Communicator& comm_;
  MpiTransport transport_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(const Communicator& comm, SimdTarget target) {
  return std::make_unique<CpuDevice>(comm, target);
}

}  // namespace echelon
