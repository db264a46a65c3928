#include "solvers/cuda/launcher.hpp"

#include <utility>

namespace echelon::gpu {
namespace {

// With more, in all columns, a step should take longer than the launch that joining it saves.
constexpr Offset most_joined_entries = 262'144;
constexpr Offset most_joined_rows = 32'768;

// Gives a variable another value while it lives.
template <class T>
class Meanwhile {
 public:
  Meanwhile(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Meanwhile() { variable_ = before_; }
  Meanwhile(const Meanwhile&) = delete;
  Meanwhile& operator=(const Meanwhile&) = delete;

 private:
  T& variable_;
  T before_;
};

}  // namespace

void Launcher::let_go() {
  if (sums_.count > 0) enqueue_rounding(std::exchange(sums_, {}), outlet_);
  const int steps = std::exchange(step_count_, 0);
  if (steps == 1) first_step_(outlet_);
  if (steps > 1) enqueue_joined(steps_, steps, step_columns_, counts_, outlet_);
}

template <class T>
void Launcher::run(const AnyRoutine<T>& routine, Launch launch) {
  if (launch.tasks == 0) return;
  routine.visit([&]<class Routine>(const Routine& which) {
    if constexpr (std::is_same_v<Routine, RoundSums>) {
      let_go();
      sums_ = {which, launch.tasks};
    } else if constexpr (!MapRoutine<Routine>) {
      const DueSums sums = fit_one_block(sums_, launch) ? std::exchange(sums_, {}) : DueSums{};
      enqueue_routine<T>(routine, launch, sums, outlet());
    } else if (launch.rows > 0) {
      const bool has_own_gate = launch.gate != nullptr;
      if (!has_own_gate) {
        launch.gate = outlet_.gate_for(launch.tasks).open;
        launch.gate_count = launch.tasks;
      }
      if constexpr (SmallStep::can_hold<SmallMap<Routine>>) {
        if (joins_ && !has_own_gate && Offset{launch.rows} * launch.tasks <= most_joined_rows) {
          return hold(SmallMap<Routine>{which, launch.rows}, launch.tasks,
                      [=](const Outlet& to) { enqueue_routine<T>(routine, launch, {}, to); });
        }
      }
      enqueue_routine<T>(routine, launch, {}, outlet());
    }
  });
}

template <class T>
void Launcher::multiply(const ResidentRows& rows, const T* values,
                        const ProductVectors<T>& vectors) {
  if (rows.index.item_count() == 0) return;
  if constexpr (SmallStep::can_hold<SmallProduct<T>>) {
    if (joins_ &&
        (rows.value_count + rows.index.item_count()) * vectors.columns <= most_joined_entries &&
        rows.index.split_row_count == 0) {
      return hold(SmallProduct<T>{rows.index_on_device, values, rows.index.item_count(), vectors},
                  vectors.columns,
                  [=](const Outlet& to) { enqueue_product(rows.index, values, vectors, to); });
    }
  }
  enqueue_product(rows.index, values, vectors, outlet());
}

void Launcher::gated(const std::int32_t* open, int columns, const std::function<void()>& enqueue) {
  const Meanwhile gate(outlet_, {outlet().stream, outlet_.launches, {open}, columns});
  enqueue();
  let_go();
}

void Launcher::joined(const std::function<void()>& enqueue) {
  const Meanwhile joining(joins_, true);
  enqueue();
}

void Launcher::hold(const SmallStep& step, int columns, Alone alone) {
  if (step_count_ == 0 || step_count_ == SmallSteps::most || step_columns_ != columns) {
    let_go();
    step_columns_ = columns;
    first_step_ = std::move(alone);
  }
  steps_.steps[step_count_++] = step;
}

#define INSTANTIATE(T)                                          \
  template void Launcher::run<T>(const AnyRoutine<T>&, Launch); \
  template void Launcher::multiply(const ResidentRows&, const T*, const ProductVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
