#include "solvers/krylov/lookout.hpp"

#include <algorithm>

namespace echelon {
namespace {

// Whether some column should outlast the next iteration, even if that gains twice the digits of the
// last.
bool has_far_to_go(const Lookout::Sight& sight) {
  for (int c = 0; c < std::ssize(sight.progress); ++c) {
    Progress next = sight.progress[c];
    if (next.iteration < 2) continue;
    const double rate = std::min(next.plain / sight.plain_norm(c, next.iteration - 1), 1.0);
    ++next.iteration;
    if (next.steps() && next.iteration < next.limit && !next.is_out_of_patience() &&
        next.residual * rate * rate > next.target) {
      return true;
    }
  }
  return false;
}

}  // namespace

Lookout::Lookout(Device& device, int columns)
    : columns_(columns),
      numbers_(device, (sizeof(Progress) + Control::history_length * sizeof(double)) * columns),
      copies_{device.make_small_staging(numbers_.size()),
              device.make_small_staging(numbers_.size())} {}

Lookout::Sight Lookout::look() {
  ask(0);
  return answer(0);
}

Lookout::Sight Lookout::iterate(std::int64_t most, const std::function<void()>& enqueue_iteration) {
  most = std::min<std::int64_t>(most, Control::history_length);
  std::int64_t given = 0;
  bool runs_ahead = false;
  for (std::int64_t awaited = 0;; ++awaited) {
    while (given <= awaited || (runs_ahead && given == awaited + 1 && given < most)) {
      enqueue_iteration();
      ask(given++);
    }
    const Sight sight = answer(awaited);
    const bool is_over = given >= most || std::ranges::none_of(sight.progress, &Progress::steps);
    if (is_over && given == awaited + 1) return sight;
    runs_ahead = has_far_to_go(sight);
  }
}

void Lookout::ask(std::int64_t turn) {
  const Staging::Piece all{0, numbers_.data(), numbers_.size()};
  copies_[turn % 2]->fetch({&all, 1});
}

Lookout::Sight Lookout::answer(std::int64_t turn) {
  Staging& copy = *copies_[turn % 2];
  copy.wait();
  const std::span progress(reinterpret_cast<const Progress*>(copy.memory().data()), columns_);
  return {progress, reinterpret_cast<const double*>(progress.data() + columns_)};
}

}  // namespace echelon
