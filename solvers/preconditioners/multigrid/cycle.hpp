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
      : device_(device),
        launch_{.rows = layout.local_size(), .tasks = columns},
        parts_(std::move(parts)),
        residual_(device, layout, columns),
        spare_(device, layout, columns) {}

  Parts& parts() { return parts_; }

  void apply(View<const T> r, View<T> z) override {
    const std::int64_t steps = sweeps() + (parts_.correction ? visits() : 0);
    now_ = z;
    next_ = spare_;
    if (steps % 2 == 1) std::swap(now_, next_);
    device_.joined([this, &r] {
      start(r);
      for (int visit = 0; visit < visits(); ++visit) {
        smooth(visit == 0 ? 1 : 0, r);
        correct(r);
        smooth(0, r);
      }
    });
  }

  std::int64_t bytes_moved() const override {
    const std::int64_t pass = parts_.inverse_diagonal.bytes();
    const std::int64_t passes = pass * launch_.tasks;
    const std::int64_t residual = parts_.a->bytes_moved() + passes;
    const auto added = [passes](const Operator<T>& op) { return op.bytes_moved() + passes; };
    return pass + 2 * passes +
           sweeps() * (residual + (parts_.inverse ? added(*parts_.inverse) : pass)) +
           (parts_.correction ? visits() * (residual + added(*parts_.correction)) : 0);
  }

 private:
  int visits() const { return parts_.twice ? 2 : 1; }
  // Those that need a product, which the first does not.
  std::int64_t sweeps() const { return 2 * visits() * std::ssize(parts_.weights) - 1; }
  T weight(std::size_t k) const { return static_cast<T>(parts_.weights[k]); }

  void apply_ended(Operator<T>& op, View<const T> x, View<T> y, const Ending<T>& ending) {
    const auto end_rows = [&](Stretch rows) {
      device_.kernels<T>().run(
          EndRows<T>{ending, y, rows.first},
          {.rows = std::min(launch_.rows, rows.count), .tasks = launch_.tasks});
    };
    op.apply_and_end(x, y, ending, std::cref(end_rows));
  }

  // z = w D^-1 r
  void start(View<const T> r) {
    if (parts_.inverse) {
      parts_.inverse->apply(r, now_);
      device_.kernels<T>().run(Blend<T>{0, r, weight(0), now_}, launch_);
    } else {
      device_.kernels<T>().run(
          ChebyshevFirst<T>{weight(0), parts_.inverse_diagonal.data(), r, now_, now_}, launch_);
    }
  }

  // z += w D^-1 (r - A z)
  void smooth(std::size_t first, View<const T> r) {
    for (std::size_t k = first; k < parts_.weights.size(); ++k) {
      if (parts_.inverse) {
        add_from_residual(weight(k), *parts_.inverse, r);
      } else {
        apply_ended(*parts_.a, now_, next_, {now_, weight(k), parts_.inverse_diagonal.data(), r});
        std::swap(now_, next_);
      }
    }
  }

  void correct(View<const T> r) {
    if (parts_.correction) add_from_residual(1, *parts_.correction, r);
  }

  // z += gain Op (r - A z)
  void add_from_residual(T gain, Operator<T>& op, View<const T> r) {
    apply_ended(*parts_.a, now_, residual_, {r, -1});
    apply_ended(op, residual_, next_, {now_, gain});
    std::swap(now_, next_);
  }

  Device& device_;
  Launch launch_;
  Parts parts_;
  Vectors<T> residual_;
  Vectors<T> spare_;
  // A product cannot write the z that it reads, so z goes to and fro between the output and
  // `spare_`.
  View<T> now_;
  View<T> next_;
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
