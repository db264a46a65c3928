#include "solvers/distributed/triangular_solve.hpp"

#include "solvers/distributed/halo_exchange.hpp"
#include "solvers/distributed/schedule.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon {
namespace {

template <class T>
void check_diagonal(const Communicator& comm, const HostMatrix<T>& triangle, Triangle side) {
  const Csr<T>& local = triangle.local;
  const auto too_small = [&](LocalIndex row) {
    read_ahead(&local.values[diagonal_position(local, side, row)], 1);
    return !is_finite(reciprocal(local.values[diagonal_position(local, side, row)]));
  };
  if (const auto row = first_row_where(comm, triangle.row_layout, too_small)) {
    throw numerical_error(
        "the diagonal entry of row <row> (counting from 0) is too small to divide by in this "
        "precision\n  scale the matrix up")
        .in_row(*row);
  }
}

std::vector<LocalIndex> own_block_starts(const Layout& layout,
                                         std::span<const GlobalIndex> starts) {
  std::vector<LocalIndex> own;
  if (starts.empty()) return own;
  for (const Layout::Range& range : layout.ranges()) {
    own.push_back(range.local_begin);
    for (auto start = std::ranges::upper_bound(starts, range.begin);
         start != starts.end() && *start < range.end; ++start) {
      own.push_back(static_cast<LocalIndex>(range.local_begin + (*start - range.begin)));
    }
  }
  return own;
}

template <class T>
class TriangularSolve final : public MatrixOperator<T> {
 public:
  TriangularSolve(Device& device, const Csr<T>& triangle, Schedule schedule, int columns)
      : device_(device),
        side_(schedule.order.side),
        columns_(columns),
        halo_(device, schedule.exported, std::ssize(schedule.order.ghost_slots), columns),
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

  void update(const HostMatrix<T>& triangle) override {
    const Communicator& comm = device_.comm();
    device_.synchronize();
    bool refilled = false;
    comm.agree([&] { refilled = rows_ && rows_->refill(triangle.local); });
    if (comm.all(refilled)) return;
    check_diagonal(comm, triangle, side_);
    // The order of the rows is planned again, and alike, so that no solve has to hold it.
    const Schedule schedule = schedule_for(device_, triangle, side_);
    comm.agree([&] {
      if (refilled) return;
      rows_.reset();
      rows_ = device_.kernels<T>().make_triangle(triangle.local, schedule.order, columns_);
    });
  }

 private:
  Device& device_;
  Triangle side_;
  int columns_;
  HaloExchange<T> halo_;
  std::vector<Schedule::Round> rounds_;
  bool overlapped_;
  std::unique_ptr<LocalTriangle<T>> rows_;
  Offset vector_entries_;
};

}  // namespace

template <class T>
Schedule schedule_for(const Device& device, const HostMatrix<T>& triangle, Triangle side,
                      std::span<const GlobalIndex> block_starts) {
  Schedule schedule = plan_schedule(device.comm(), triangle.row_layout, triangle.local,
                                    triangle.ghosts, side, device.info().stage_nonzeros);
  schedule.order.block_starts = own_block_starts(triangle.row_layout, block_starts);
  return schedule;
}

template <class T>
std::unique_ptr<MatrixOperator<T>> make_triangular_solve(
    Device& device, const HostMatrix<T>& triangle, Triangle side, int columns,
    std::span<const GlobalIndex> block_starts) {
  return make_triangular_solve(device, triangle, schedule_for(device, triangle, side, block_starts),
                               columns);
}

template <class T>
std::unique_ptr<MatrixOperator<T>> make_triangular_solve(Device& device,
                                                         const HostMatrix<T>& triangle,
                                                         Schedule&& schedule, int columns) {
  check_diagonal(device.comm(), triangle, schedule.order.side);
  std::unique_ptr<MatrixOperator<T>> solve;
  device.comm().agree([&] {
    solve =
        std::make_unique<TriangularSolve<T>>(device, triangle.local, std::move(schedule), columns);
  });
  return solve;
}

#define INSTANTIATE(T)                                                                             \
  template Schedule schedule_for(const Device&, const HostMatrix<T>&, Triangle,                    \
                                 std::span<const GlobalIndex>);                                    \
  template std::unique_ptr<MatrixOperator<T>> make_triangular_solve(                               \
      Device&, const HostMatrix<T>&, Triangle, int, std::span<const GlobalIndex>);                 \
  template std::unique_ptr<MatrixOperator<T>> make_triangular_solve(Device&, const HostMatrix<T>&, \
                                                                    Schedule&&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
