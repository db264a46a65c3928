#pragma once

#include <functional>

#include "solvers/backend/device.hpp"
#include "solvers/cuda/joined_kernel.hpp"
#include "solvers/cuda/routines.hpp"

namespace echelon::gpu {

// Puts kernels on a stream, and counts them. It holds small work back to see whether the next can
// share its launch: the rounding of sums with the scalar step that reads them, and the steps of
// multigrid's small levels with each other.
class Launcher {
 public:
  Launcher(cudaStream_t stream, BlockCounts counts)
      : outlet_{stream, &work.launches}, counts_(counts) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // Launches what it has held back.
  void let_go();
  // For any other work, which so follows that.
  const Outlet& outlet() {
    let_go();
    return outlet_;
  }

  template <class T>
  void run(const AnyRoutine<T>& routine, Launch launch);
  template <class T>
  void multiply(const ResidentRows& rows, const T* values, const ProductVectors<T>& vectors);

  // As for Device.
  void gated(const std::int32_t* open, int columns, const std::function<void()>& enqueue);
  void joined(const std::function<void()>& enqueue);

  GpuWork work;

 private:
  using Alone = std::function<void(const Outlet&)>;

  void hold(const SmallStep& step, int columns, Alone alone);

  Outlet outlet_;
  BlockCounts counts_;
  bool joins_ = false;
  // It holds either sums or steps.
  DueSums sums_;
  SmallSteps steps_;
  int step_count_ = 0;
  int step_columns_ = 0;
  Alone first_step_;  // in a launch of its own
};

}  // namespace echelon::gpu
