#include "solvers/cpu/reference_kernels.hpp"

#include "solvers/backend/local_factor.hpp"
#include "solvers/cpu/tuned_kernels.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon {
namespace {

template <class T>
std::int64_t bytes_of(const Csr<T>& matrix) {
  return matrix.nonzeros() * (sizeof(T) + sizeof(LocalIndex)) + matrix.rows() * sizeof(Offset);
}

template <class T>
class PlainProduct final : public LocalProduct<T> {
 public:
  PlainProduct(const Csr<T>& matrix, int columns) : a_(matrix), columns_(columns) {
    for (LocalIndex row = 0; row < a_.rows(); ++row) {
      (a_.reads_ghosts(row) ? boundary_ : interior_).push_back(row);
    }
  }

  void interior(View<const T> x, View<T> y) override { multiply(interior_, x, nullptr, y); }
  void boundary(View<const T> x, const T* ghosts, View<T> y) override {
    multiply(boundary_, x, ghosts, y);
  }
  std::int64_t matrix_bytes() const override { return bytes_of(a_); }

 private:
  void multiply(std::span<const LocalIndex> rows, View<const T> x, const T* ghosts, View<T> y) {
    for (const LocalIndex row : rows) {
      const auto columns = a_.columns_of(row);
      for (int c = 0; c < columns_; ++c) {
        const Operand<T> operand{x[c], ghosts, a_.own_columns, c, columns_};
        y[c][row] = row_product(a_.values_of(row).data(), a_.length(row),
                                [&](LocalIndex k) { return operand[columns[k]]; });
      }
    }
  }

  Csr<T> a_;
  int columns_;
  std::vector<LocalIndex> interior_;
  std::vector<LocalIndex> boundary_;
};

template <class T>
class PlainTriangle final : public LocalTriangle<T> {
 public:
  PlainTriangle(const Csr<T>& triangle, const StagedRows& order, int columns)
      : a_(triangle), order_(order), columns_(columns) {}

  // A row starts from b, goes towards the diagonal, and multiplies by the diagonal's reciprocal.
  void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) override {
    for (const LocalIndex row : order_.rows_of(stage)) {
      const T inverse = reciprocal(a_.values[diagonal_position(a_, order_.side, row)]);
      for (int c = 0; c < columns_; ++c) {
        const Operand<T> solved{x[c], ghosts, a_.own_columns, c, columns_};
        T sum = b[c][row];
        towards_diagonal(a_, order_.side, row, [&](Offset k) {
          sum = multiply_add(-a_.values[k], solved[order_.arrival_column(a_.columns[k])], sum);
        });
        x[c][row] = sum * inverse;
      }
    }
  }
  std::int64_t matrix_bytes() const override { return bytes_of(a_); }

 private:
  Csr<T> a_;
  StagedRows order_;
  int columns_;
};

template <class Routine>
void reduce_plainly(const Routine& routine, const Launch& launch, int task) {
  const auto body = routine.bind(task);
  for (LocalIndex first = 0; first < launch.rows; first += launch.block) {
    Partial<Routine::sum_count> partials[lane_count] = {};
    for (LocalIndex i = first; i < std::min(first + launch.block, launch.rows); ++i) {
      body(i, partials[(i - first) % lane_count]);
    }
    for (int s = 0; s < Routine::sum_count; ++s) {
      double lanes[lane_count];
      for (int l = 0; l < lane_count; ++l) lanes[l] = partials[l].of[s];
      add_to(routine.sums[task * Routine::sum_count + s], fold_lanes(lanes));
    }
  }
}

template <class Routine>
void run_plainly(const Routine& routine, const Launch& launch) {
  for (int task = 0; task < launch.tasks; ++task) {
    if (!launch.is_open(task)) continue;
    if constexpr (ReductionRoutine<Routine>) {
      reduce_plainly(routine, launch, task);
    } else if constexpr (MapRoutine<Routine>) {
      const auto body = routine.bind(task);
      for (LocalIndex i = 0; i < launch.rows; ++i) body(i);
    } else {
      routine(task);
    }
  }
}

template <class T>
class ReferenceKernels final : public Kernels<T> {
 public:
  void run(const AnyRoutine<T>& routine, const Launch& launch) override {
    routine.visit([&](const auto& which) { run_plainly(which, launch); });
  }
  std::unique_ptr<LocalProduct<T>> make_product(const Csr<T>& matrix, int columns) override {
    return std::make_unique<PlainProduct<T>>(matrix, columns);
  }
  std::unique_ptr<LocalTriangle<T>> make_triangle(const Csr<T>& triangle, const StagedRows& order,
                                                  int columns) override {
    return std::make_unique<PlainTriangle<T>>(triangle, order, columns);
  }
  std::unique_ptr<LocalFronts<T>> make_fronts(std::shared_ptr<const LocalFactor> factor,
                                              int columns) override {
    return make_host_fronts<T>(SimdTarget::scalar, std::move(factor), columns);
  }
};

}  // namespace

template <class T>
std::unique_ptr<Kernels<T>> make_reference_kernels() {
  return std::make_unique<ReferenceKernels<T>>();
}

#define INSTANTIATE(T) template std::unique_ptr<Kernels<T>> make_reference_kernels<T>();
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
