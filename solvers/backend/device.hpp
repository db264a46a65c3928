#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "comm/communicator.hpp"
#include "comm/transport.hpp"
#include "solvers/backend/blocking_staging.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon {

template <class T>
class Kernels;
using KernelSet =
    std::tuple<std::unique_ptr<Kernels<float>>, std::unique_ptr<Kernels<double>>,
               std::unique_ptr<Kernels<Complex32>>, std::unique_ptr<Kernels<Complex64>>>;

struct DeviceInfo {
  std::string backend;      // "cpu" or "cuda"
  std::string kernels;      // such as "avx2"
  std::string device;       // the card's name; empty on the CPU
  std::string collectives;  // empty on the CPU
  bool reproducible = true;
  int batch_iterations = 1;  // the most iterations between two looks of the driver
  // The least work worth a stage of its own in a triangular solve across ranks.
  std::int64_t stage_nonzeros = 0;
  // The fewest rows of a coarse level that are worth a rank, if that is more than on a CPU.
  std::int64_t least_coarse_rows = 0;
  bool reads_host_memory = false;  // its kernels need no copy of the host's arrays
};

// What a GPU has been given to do.
struct GpuWork {
  std::int64_t launches = 0;     // of Echelon's own kernels
  std::int64_t collectives = 0;  // sums over the ranks, and exchanges of halos

  GpuWork operator+(GpuWork more) const {
    return {launches + more.launches, collectives + more.collectives};
  }
  GpuWork operator-(GpuWork less) const {
    return *this + GpuWork{-less.launches, -less.collectives};
  }
};

// One rank's back end: its memory, its queue of work and its link to the other ranks. Work runs in
// the order it was given, perhaps after the call has returned.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Communicator& comm() const = 0;
  virtual Transport& transport() = 0;

  // Unset memory on a 64-byte boundary. `bytes` is never 0, here or below.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory, std::size_t bytes) noexcept = 0;

  // The host's memory may be reused as soon as upload returns.
  virtual void upload(void* to, const void* host, std::size_t bytes) = 0;
  // Waits for all earlier work.
  virtual void download(void* host, const void* from, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void zero(void* memory, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  // For checkpoints. A back end with memory of its own overrides this with one that does not wait.
  virtual std::unique_ptr<Staging> make_staging(std::size_t bytes) {
    return std::make_unique<BlockingStaging<Device>>(*this, bytes);
  }
  // The same for a few numbers, which later work waits for. Only this thread may wait for them.
  virtual std::unique_ptr<Staging> make_small_staging(std::size_t bytes) {
    return make_staging(bytes);
  }

  // Calls `enqueue`, whose operators may leave column c of their outputs unset if open[c] is 0 by
  // then. `open` is in back-end memory.
  virtual void gated(const std::int32_t* /*open*/, int /*columns*/,
                     const std::function<void()>& enqueue) {
    enqueue();
  }
  // Calls `enqueue`, whose small steps may share a launch.
  virtual void joined(const std::function<void()>& enqueue) { enqueue(); }
  // Since it was opened.
  virtual std::optional<GpuWork> gpu_work() const { return std::nullopt; }

  // Returns a function that does what `enqueue` does, and which a back end may record once and
  // replay. `enqueue` must give the same work each time, and neither allocate, upload nor download.
  virtual std::function<void()> repeatable(std::function<void()> enqueue) { return enqueue; }

  template <class T>
  Kernels<T>& kernels() {
    return *std::get<std::unique_ptr<Kernels<T>>>(kernel_set());
  }

 protected:
  virtual const KernelSet& kernel_set() const = 0;
};

}  // namespace echelon
