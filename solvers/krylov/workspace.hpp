#pragma once

#include <optional>

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/krylov/lookout.hpp"

namespace echelon {

// What the driver and a method share: the system, the iterate, and the means to run routines.
template <class T>
class Workspace {
 public:
  // The device, the operator and the rows' weights must outlive the workspace.
  Workspace(Device& on, const Layout& layout, int column_count, Operator<T>& matrix,
            const Weight* weights)
      : device(on),
        columns(column_count),
        A(matrix),
        b(device, layout, columns),
        x(make_vectors()),
        r(make_vectors()),
        best(make_vectors()),
        scratch(make_vectors()),
        lookout(device, columns),
        stepping(device, columns),
        saving(device, columns),
        control{lookout.progress(), stepping.data(), saving.data(), lookout.history()},
        weighing{weights, lookout.progress()} {}

  Vectors<T> make_vectors(int count = 1) const { return {device, b.layout(), count * columns}; }

  // For the columns that are stepping.
  void run(const AnyRoutine<T>& routine) { run_gated(routine, stepping); }
  // One task for each entry of the gate.
  void run_gated(const AnyRoutine<T>& routine, const Buffer<std::int32_t>& gate) {
    launch(routine, static_cast<int>(gate.size()), gate.data());
  }
  void run_for_all(const AnyRoutine<T>& routine) { launch(routine, columns, nullptr); }
  // Between Control::record_before_update and the update itself.
  void keep_best() { run_gated(Copy<T>{x, best}, saving); }

  // `inverse` is that of a Reduction, or null for none.
  void set_fixed_rows(const HostArray<T>* inverse) {
    fixed_.reset();
    if (inverse != nullptr) fixed_.emplace(Fixed{Buffer<T>(device, *inverse), make_vectors()});
  }
  // Solves the fixed rows, for a method that needs symmetry: the matrix has it on the residuals
  // that are 0 there.
  void meet_fixed_rows() {
    if (!fixed_) return;
    Fixed& fixed = *fixed_;
    run(ScaleRows<T>{fixed.inverse.data(), r, fixed.step});
    run(Add<T>{fixed.step, x});
    A.apply(fixed.step, scratch);
    run(Blend<T>{-1, scratch, 1, r});
  }

  // M v, which is written to `room`, or is v itself when there is no preconditioner.
  View<const T> precondition(View<const T> v, View<T> room) {
    if (M == nullptr) return v;
    M->apply(v, room);
    return room;
  }

  // y = Op(v), and this rank's shares of the real part of v . y.
  void apply_and_dot(Operator<T>& op, View<const T> v, View<T> y, ExactSum* shares) {
    op.apply_then(v, y, [&](Stretch rows) {
      launch(RealDot<T>{v.below(rows.first), y.below(rows.first), shares}, columns, stepping.data(),
             rows.count);
    });
  }
  // The same for `precondition`.
  View<const T> precondition_and_dot(View<const T> v, View<T> room, ExactSum* shares) {
    if (M == nullptr) {
      run(RealDot<T>{v, v, shares});
      return v;
    }
    apply_and_dot(*M, v, room, shares);
    return room;
  }

  // The memory traffic of so many products, preconditioner solves and passes over a vector.
  std::int64_t traffic(int products, int solves, int passes) const {
    const std::int64_t pass = std::int64_t{b.layout().local_size()} * columns * sizeof(T);
    return products * A.bytes_moved() + solves * (M ? M->bytes_moved() : 0) + passes * pass;
  }

  Device& device;
  const int columns;
  Operator<T>& A;
  Operator<T>* M = nullptr;  // the preconditioner, if there is one
  Vectors<T> b;
  Vectors<T> x;  // what this round adds to the answer
  Vectors<T> r;
  Vectors<T> best;
  Vectors<T> scratch;  // keeps nothing from one iteration to the next
  Lookout lookout;
  Buffer<std::int32_t> stepping;
  Buffer<std::int32_t> saving;
  const Control control;
  const Weighing weighing;

 private:
  struct Fixed {
    Buffer<T> inverse;
    Vectors<T> step;
  };

  void launch(const AnyRoutine<T>& routine, int tasks, const std::int32_t* gate,
              LocalIndex most_rows = Stretch().count) {
    const Layout& layout = b.layout();
    device.kernels<T>().run(routine, {std::min(layout.local_size(), most_rows), layout.sum_block(),
                                      tasks, gate, tasks});
  }

  std::optional<Fixed> fixed_;
};

}  // namespace echelon
