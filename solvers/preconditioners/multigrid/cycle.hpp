#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/backend/vectors.hpp"

// The operators that a multigrid cycle is put together from. T is float or double.
namespace echelon::multigrid {

template <class T>
using OperatorPointer = std::unique_ptr<Operator<T>>;

// One level and, through its correction, all below it: smooth, correct, and smooth again.
template <class T>
class LevelCycle final : public Operator<T> {
 public:
  struct Parts {
    Operator<T>* a = nullptr;
    std::unique_ptr<MatrixOperator<T>> own_a;  // null if the product is the solver's
    Buffer<T> inverse_diagonal;
    OperatorPointer<T> inverse;     // takes the place of D^-1, unless it is null
    std::vector<double> weights;    // of the smoother's Jacobi steps
    OperatorPointer<T> correction;  // P (the next level) R; null at the bottom
    bool twice = false;             // goes through all of it again, for a W-cycle
  };

  LevelCycle(Device& device, const Layout& layout, int columns, Parts parts)
      : kernels_(device.kernels<T>()),
        launch_{.rows = layout.local_size(), .tasks = columns},
        parts_(std::move(parts)),
        residual_(device, layout, columns),
        step_(device, layout, columns) {}

  Parts& parts() { return parts_; }

  void apply(View<const T> r, View<T> z) override {
    // z = w D^-1 r
    if (parts_.inverse) {
      parts_.inverse->apply(r, z);
      run(Blend<T>{0, r, weight(0), z});
    } else {
      run(ChebyshevFirst<T>{weight(0), parts_.inverse_diagonal.data(), r, z, z});
    }
    smooth(1, r, z);
    correct(r, z);
    smooth(0, r, z);
    if (!parts_.twice) return;
    smooth(0, r, z);
    correct(r, z);
    smooth(0, r, z);
  }

  std::int64_t bytes_moved() const override {
    const std::int64_t pass = parts_.inverse_diagonal.bytes();
    const std::int64_t visits = parts_.twice ? 2 : 1;
    const std::int64_t sweep =
        parts_.a->bytes_moved() + (parts_.inverse
                                       ? parts_.inverse->bytes_moved() + 6 * pass * launch_.tasks
                                       : pass * (1 + 4 * launch_.tasks));
    std::int64_t bytes = pass * (1 + 2 * launch_.tasks);
    bytes += (2 * visits * std::ssize(parts_.weights) - 1) * sweep;
    if (!parts_.correction) return bytes;
    return bytes + visits * (parts_.a->bytes_moved() + parts_.correction->bytes_moved() +
                             6 * pass * launch_.tasks);
  }

 private:
  void run(const AnyRoutine<T>& routine) { kernels_.run(routine, launch_); }
  T weight(std::size_t k) const { return static_cast<T>(parts_.weights[k]); }

  void smooth(std::size_t first, View<const T> r, View<T> z) {
    for (std::size_t k = first; k < parts_.weights.size(); ++k) {
      parts_.a->apply(z, residual_);
      // z += w D^-1 (r - A z)
      if (parts_.inverse) {
        run(Blend<T>{1, r, -1, residual_});
        parts_.inverse->apply(residual_, step_);
        run(Blend<T>{weight(k), step_, 1, z});
      } else {
        run(Relax<T>{weight(k), parts_.inverse_diagonal.data(), r, residual_, z});
      }
    }
  }

  void correct(View<const T> r, View<T> z) {
    if (!parts_.correction) return;
    parts_.a->apply(z, residual_);
    run(Blend<T>{1, r, -1, residual_});  // residual = r - A z
    // z += P (the next level) R residual
    parts_.correction->apply_then(residual_, step_, [&](Stretch rows) {
      kernels_.run(Add<T>{step_.view().below(rows.first), z.below(rows.first)},
                   {.rows = std::min(launch_.rows, rows.count), .tasks = launch_.tasks});
    });
  }

  Kernels<T>& kernels_;
  Launch launch_;
  Parts parts_;
  Vectors<T> residual_;
  Vectors<T> step_;
};

// `scale` times an operator that works in another precision.
template <class T, class Inner>
class InOtherPrecision final : public Operator<T> {
 public:
  InOtherPrecision(Device& device, const Layout& layout, int columns, OperatorPointer<Inner> inner,
                   double scale)
      : kernels_(device.kernels<T>()),
        launch_{.rows = layout.local_size(), .tasks = columns},
        inner_(std::move(inner)),
        scale_(scale),
        x_(device, layout, columns),
        y_(device, layout, columns) {}

  void set_scale(double scale) { scale_ = scale; }

  void apply(View<const T> x, View<T> y) override {
    kernels_.run(Recast<T, Inner>{1, x, x_}, launch_);
    inner_->apply(x_, y_);
    kernels_.run(Recast<Inner, T>{scale_, y_, y}, launch_);
  }

  std::int64_t bytes_moved() const override {
    constexpr std::int64_t entry = sizeof(T) + sizeof(Inner);
    return inner_->bytes_moved() + 2 * entry * launch_.rows * launch_.tasks;
  }

 private:
  Kernels<T>& kernels_;
  Launch launch_;
  OperatorPointer<Inner> inner_;
  double scale_;
  Vectors<Inner> x_;
  Vectors<Inner> y_;
};

}  // namespace echelon::multigrid
