#include "solvers/distributed/triangular_solve.hpp"

#include "solvers/distributed/halo_exchange.hpp"
#include "solvers/distributed/schedule.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {
namespace {

template <class T>
class TriangularSolve final : public Operator<T> {
 public:
  TriangularSolve(Device& device, const Csr<T>& triangle, Schedule schedule, int columns)
      : halo_(device, schedule.exported, std::ssize(schedule.order.ghost_slots), columns),
        rounds_(std::move(schedule.rounds)),
        overlapped_(schedule.overlapped),
        rows_(device.kernels<T>().make_triangle(triangle, schedule.order, columns)),
        vector_entries_((2 * Offset{triangle.rows()} + std::ssize(schedule.order.ghost_slots)) *
                        columns) {}

  void apply(View<const T> b, View<T> x) override {
    for (int stage = 0; stage < std::ssize(rounds_); ++stage) {
      rows_->solve_stage(stage, b, halo_.ghosts(), x);
      halo_.end();
      halo_.begin(x, rounds_[stage].sends, rounds_[stage].receives);
      if (!overlapped_) halo_.end();
    }
    halo_.end();
    halo_.finish();
  }

  void apply_then(View<const T> b, View<T> x, const Sequel& sequel) override {
    rows_->follow([&] { apply(b, x); }, sequel);
  }
  bool works_in_place() const override { return rows_->works_in_place(); }

  std::int64_t bytes_moved() const override {
    return rows_->matrix_bytes() + vector_entries_ * sizeof(T);
  }

 private:
  HaloExchange<T> halo_;
  std::vector<Schedule::Round> rounds_;
  bool overlapped_;
  std::unique_ptr<LocalTriangle<T>> rows_;
  Offset vector_entries_;
};

}  // namespace

template <class T>
Schedule schedule_for(const Device& device, const HostMatrix<T>& triangle, Triangle side) {
  return plan_schedule(device.comm(), triangle.row_layout, triangle.local, triangle.ghosts, side,
                       device.info().stage_nonzeros);
}

template <class T>
std::unique_ptr<Operator<T>> make_triangular_solve(Device& device, const HostMatrix<T>& triangle,
                                                   Triangle side, int columns) {
  return make_triangular_solve(device, triangle, schedule_for(device, triangle, side), columns);
}

template <class T>
std::unique_ptr<Operator<T>> make_triangular_solve(Device& device, const HostMatrix<T>& triangle,
                                                   Schedule&& schedule, int columns) {
  const Csr<T>& local = triangle.local;
  const auto too_small = [&](LocalIndex row) {
    return !is_finite(reciprocal(local.values[diagonal_position(local, schedule.order.side, row)]));
  };
  if (const auto row = first_row_where(device.comm(), triangle.row_layout, too_small)) {
    throw numerical_error(
        "the diagonal entry of row <row> (counting from 0) is too small to divide by in this "
        "precision\n  scale the matrix up")
        .in_row(*row);
  }
  std::unique_ptr<Operator<T>> solve;
  device.comm().agree([&] {
    solve = std::make_unique<TriangularSolve<T>>(device, local, std::move(schedule), columns);
  });
  return solve;
}

#define INSTANTIATE(T)                                                                       \
  template Schedule schedule_for(const Device&, const HostMatrix<T>&, Triangle);             \
  template std::unique_ptr<Operator<T>> make_triangular_solve(Device&, const HostMatrix<T>&, \
                                                              Triangle, int);                \
  template std::unique_ptr<Operator<T>> make_triangular_solve(Device&, const HostMatrix<T>&, \
                                                              Schedule&&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
