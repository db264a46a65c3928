#include "solvers/cuda/cusparse_operators.hpp"

#include <numeric>
#include <optional>

#include "solvers/cuda/runtime.hpp"
#include "solvers/cuda/small_kernels.hpp"

namespace echelon::gpu {
namespace {

using Rows = std::span<const LocalIndex>;
constexpr LocalIndex left_out = -1;

std::vector<LocalIndex> all_rows(const Pattern& matrix) {
  std::vector<LocalIndex> rows(matrix.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// Those rows, with each column renumbered or left out.
template <class T, class Renumber>
CompactRows<T> select(const Csr<T>& matrix, Rows rows, Renumber renumber) {
  CompactRows<T> part;
  std::vector<std::pair<LocalIndex, T>> entries;
  for (const LocalIndex row : rows) {
    entries.clear();
    for (Offset k = matrix.pointers[row]; k < matrix.pointers[row + 1]; ++k) {
      const LocalIndex column = renumber(matrix.columns[k]);
      if (column != left_out) entries.emplace_back(column, matrix.values[k]);
    }
    std::sort(entries.begin(), entries.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    for (const auto& [column, value] : entries) part.add(column, value);
    part.end_row();
  }
  return part;
}

// What some rows take from one source: a rank's own vector, or the ghosts. cuSPARSE is never called
// for a part with no entries.
template <class T>
class Part {
 public:
  Part(const CusparseContext& context, const CompactRows<T>& rows, LocalIndex width, int columns,
       Update update, View<const T> x, View<T> y) {
    if (!rows.columns.empty()) product_.emplace(context, rows, width, columns, update, x, y);
  }

  bool empty() const { return !product_; }
  void apply(View<const T> x, View<T> y) {
    if (product_) product_->apply(x, y);
  }
  std::int64_t bytes() const { return product_ ? product_->bytes() : 0; }

 private:
  std::optional<Multiplication<T>> product_;
};

// Ghosts arrive with their columns interleaved, and cuSPARSE gets them one column after another.
template <class T>
class GhostColumns {
 public:
  GhostColumns(const CusparseContext& context, LocalIndex count, int columns)
      : launcher_(context.launcher),
        count_(count),
        columns_(columns),
        copy_(context.device, count, columns) {}

  LocalIndex count() const { return count_; }
  View<const T> example() const { return copy_.view(); }
  View<const T> from(const T* ghosts) const {
    if (columns_ == 1) return {ghosts, count_};
    enqueue_move<T>({ghosts, nullptr, columns_, 1}, rows_of(copy_.view()), count_, columns_,
                    launcher_.outlet());
    return copy_.view();
  }

 private:
  Launcher& launcher_;
  LocalIndex count_;
  int columns_;
  Scratch<T> copy_;
};

LocalIndex ghost_count(const Pattern& matrix) {
  LocalIndex end = matrix.own_columns;
  for (const LocalIndex column : matrix.columns) end = std::max(end, column + 1);
  return end - matrix.own_columns;
}

// All rows take their own columns while the ghosts travel. The rows that read ghosts are then
// gathered, completed and put back.
template <class T>
class CusparseProduct final : public LocalProduct<T> {
 public:
  CusparseProduct(const CusparseContext& context, const Csr<T>& a, Rows boundary, int columns)
      : context_(context),
        rows_(a.rows()),
        columns_(columns),
        boundary_rows_(context.device, boundary),
        gathered_(context.device, static_cast<LocalIndex>(boundary.size()), columns),
        ghosts_(context, ghost_count(a), columns),
        own_(context,
             select(a, all_rows(a), [&](LocalIndex j) { return a.is_ghost(j) ? left_out : j; }),
             a.own_columns, columns, Update::assign,
             Scratch<T>(context.device, a.own_columns, columns).view(),
             Scratch<T>(context.device, rows_, columns).view()),
        remote_(context,
                select(a, boundary,
                       [&](LocalIndex j) { return a.is_ghost(j) ? j - a.own_columns : left_out; }),
                ghosts_.count(), columns, Update::add, ghosts_.example(), gathered_.view()) {}

  void interior(View<const T> x, View<T> y) override {
    const ProfilerRange range("product: own columns");
    clear(context_.device, y, rows_, columns_);
    own_.apply(x, y);
  }

  void boundary(View<const T> /*x*/, const T* ghosts, View<T> y) override {
    if (remote_.empty()) return;
    const ProfilerRange range("product: ghost columns");
    const auto count = static_cast<LocalIndex>(boundary_rows_.size());
    const View<T> gathered = gathered_.view();
    enqueue_move(rows_of<const T>(y, boundary_rows_.data()), rows_of(gathered), count, columns_,
                 context_.launcher.outlet());
    remote_.apply(ghosts_.from(ghosts), gathered);
    enqueue_move(rows_of<const T>(gathered), rows_of(y, boundary_rows_.data()), count, columns_,
                 context_.launcher.outlet());
  }

  std::int64_t matrix_bytes() const override { return own_.bytes() + remote_.bytes(); }

 private:
  CusparseContext context_;
  LocalIndex rows_;
  int columns_;
  Buffer<LocalIndex> boundary_rows_;
  Scratch<T> gathered_;
  GhostColumns<T> ghosts_;
  Part<T> own_;
  Part<T> remote_;
};

// One column of a triangle that needs no other rank. Nothing is gathered or reordered.
template <class T>
class WholeTriangle final : public LocalTriangle<T> {
 public:
  WholeTriangle(const CusparseContext& context, const Csr<T>& a, Triangle side)
      : solve_(context, select(a, all_rows(a), [](LocalIndex j) { return j; }), side, 1,
               Scratch<T>(context.device, a.rows(), 1).view(),
               Scratch<T>(context.device, a.rows(), 1).view()) {}

  void solve_stage(int /*stage*/, View<const T> b, const T* /*ghosts*/, View<T> x) override {
    const ProfilerRange range("triangular stage");
    solve_.apply(b, x);
  }
  std::int64_t matrix_bytes() const override { return solve_.bytes(); }

 private:
  Substitution<T> solve_;
};

// A stage gathers its part of b, subtracts what earlier stages and other ranks have solved, and is
// left with a lower triangle in the order of its own rows.
template <class T>
class StagedTriangle final : public LocalTriangle<T> {
 public:
  StagedTriangle(const CusparseContext& context, const Csr<T>& a, const StagedRows& order,
                 int columns)
      : launcher_(context.launcher),
        columns_(columns),
        starts_(order.stage_starts),
        rows_(context.device, order.rows),
        right_side_(context.device, a.rows(), columns),
        solved_(context.device, a.rows(), columns),
        ghosts_(context, static_cast<LocalIndex>(order.ghost_slots.size()), columns) {
    std::vector<LocalIndex> position(a.rows());
    for (LocalIndex p = 0; p < a.rows(); ++p) position[order.rows[p]] = p;
    for (int stage = 0; stage < order.stage_count(); ++stage) {
      stages_.push_back(order.rows_of(stage).empty() ? nullptr
                                                     : analyse(context, a, order, stage, position));
    }
  }

  void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) override {
    if (!stages_[stage]) return;
    const ProfilerRange range("triangular stage");
    auto& [earlier, remote, within] = *stages_[stage];
    const LocalIndex* rows = rows_.data() + starts_[stage];
    const LocalIndex count = starts_[stage + 1] - starts_[stage];
    const View<T> right_side = right_side_.view();
    enqueue_move(rows_of(b, rows), rows_of(right_side), count, columns_, launcher_.outlet());
    earlier.apply(x, right_side);
    if (!remote.empty()) remote.apply(ghosts_.from(ghosts), right_side);
    within.apply(right_side, solved_.view());
    enqueue_move(rows_of<const T>(solved_.view()), rows_of(x, rows), count, columns_,
                 launcher_.outlet());
  }

  std::int64_t matrix_bytes() const override {
    std::int64_t bytes = 0;
    for (const auto& stage : stages_) {
      if (stage) bytes += stage->earlier.bytes() + stage->remote.bytes() + stage->within.bytes();
    }
    return bytes;
  }

 private:
  struct Stage {
    Part<T> earlier;
    Part<T> remote;
    Substitution<T> within;
  };

  std::unique_ptr<Stage> analyse(const CusparseContext& context, const Csr<T>& a,
                                 const StagedRows& order, int stage, Rows position) const {
    const Rows rows = order.rows_of(stage);
    const LocalIndex first = starts_[stage];
    const auto earlier = [&](LocalIndex j) {
      return !a.is_ghost(j) && position[j] < first ? j : left_out;
    };
    const auto remote = [&](LocalIndex j) {
      return a.is_ghost(j) ? order.ghost_slots[j - a.own_columns] : left_out;
    };
    const auto within = [&](LocalIndex j) {
      return !a.is_ghost(j) && position[j] >= first ? position[j] - first : left_out;
    };
    const View<T> b = right_side_.view();
    const View<T> x = solved_.view();
    return std::unique_ptr<Stage>(
        new Stage{{context, select(a, rows, earlier), a.rows(), columns_, Update::subtract, x, b},
                  {context, select(a, rows, remote), ghosts_.count(), columns_, Update::subtract,
                   ghosts_.example(), b},
                  {context, select(a, rows, within), Triangle::lower, columns_, b, x}});
  }

  Launcher& launcher_;
  int columns_;
  std::vector<LocalIndex> starts_;
  Buffer<LocalIndex> rows_;
  Scratch<T> right_side_;
  Scratch<T> solved_;
  GhostColumns<T> ghosts_;
  std::vector<std::unique_ptr<Stage>> stages_;  // null where a stage is empty
};

}  // namespace

template <class T>
std::unique_ptr<LocalProduct<T>> make_cusparse_product(const CusparseContext& context,
                                                       const Csr<T>& matrix, int columns) {
  require_compact(matrix.nonzeros());
  std::vector<LocalIndex> boundary = all_rows(matrix);
  std::erase_if(boundary, [&](LocalIndex row) { return !matrix.reads_ghosts(row); });
  return std::make_unique<CusparseProduct<T>>(context, matrix, boundary, columns);
}

template <class T>
std::unique_ptr<LocalTriangle<T>> make_cusparse_triangle(const CusparseContext& context,
                                                         const Csr<T>& triangle,
                                                         const StagedRows& order, int columns) {
  require_compact(triangle.nonzeros());
  if (columns == 1 && order.stage_count() == 1 && order.ghost_slots.empty() &&
      triangle.rows() > 0) {
    return std::make_unique<WholeTriangle<T>>(context, triangle, order.side);
  }
  return std::make_unique<StagedTriangle<T>>(context, triangle, order, columns);
}

#define INSTANTIATE(T)                                                                    \
  template std::unique_ptr<LocalProduct<T>> make_cusparse_product(const CusparseContext&, \
                                                                  const Csr<T>&, int);    \
  template std::unique_ptr<LocalTriangle<T>> make_cusparse_triangle(                      \
      const CusparseContext&, const Csr<T>&, const StagedRows&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
