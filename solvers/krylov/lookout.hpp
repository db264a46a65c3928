#pragma once

#include <array>
#include <functional>

#include "solvers/backend/buffer.hpp"
#include "solvers/backend/routines/progress.hpp"

namespace echelon {

// The columns' progress and history in back-end memory, and the host's view of them. They stand
// together, so that a look is one copy.
class Lookout {
 public:
  // It lasts until the next look.
  struct Sight {
    std::span<const Progress> progress;
    const double* history;

    double plain_norm(int column, std::int64_t iteration) const {
      return history[column * Control::history_length + iteration % Control::history_length];
    }
  };

  Lookout(Device& device, int columns);

  Progress* progress() const { return reinterpret_cast<Progress*>(numbers_.data()); }
  double* history() const { return reinterpret_cast<double*>(progress() + columns_); }
  void upload(std::span<const Progress> progress) { numbers_.upload(std::as_bytes(progress)); }

  Sight look();
  // Runs at least one iteration, and goes on until `most` have run or no column steps. While the
  // end seems far off, the back end has the next iteration before the host has seen the last. So at
  // most one finds nothing to do. Collective.
  Sight iterate(std::int64_t most, const std::function<void()>& enqueue_iteration);

 private:
  void ask(std::int64_t turn);
  Sight answer(std::int64_t turn);

  int columns_;
  Buffer<std::byte> numbers_;
  std::array<std::unique_ptr<Staging>, 2> copies_;  // which take turns
};

}  // namespace echelon
