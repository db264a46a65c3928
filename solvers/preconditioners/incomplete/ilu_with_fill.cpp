#include <algorithm>
#include <limits>
#include <queue>

#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/incomplete/upper_rows.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {
namespace {

// In ILUT, a row of U with more entries has the largest first, and later rows may use only those.
constexpr std::size_t longest_unsorted_row = 1024;

// At least the magnitude, and cheaper.
template <class T>
Real<T> size_bound(T value) {
  if constexpr (is_complex<T>) return std::fabs(value.re) + std::fabs(value.im);
  return std::fabs(real_part(value));
}

// Makes the rows of L and U one after another. Each is eliminated in ascending global column order,
// and ties are broken by global column, so the factors do not depend on the layout. Coloured blocks
// take no fill from others of their colour, and each has its own budget, so none waits for those.
template <class T>
class Eliminator {
 public:
  using Entry = typename UpperRows<T>::Entry;
  using Totals = typename UpperRows<T>::Totals;

  Eliminator(const Communicator& comm, const HostMatrix<T>& matrix,
             const PreconditionerOptions& options, const ColouredBlocks* blocks)
      : a_(matrix.local),
        layout_(matrix.row_layout),
        options_(options),
        blocks_(blocks),
        block_{0, blocks == nullptr ? matrix.rows() : 0},
        by_level_(options.kind == PreconditionerKind::iluk),
        highest_level_(by_level_ ? static_cast<std::int32_t>(options.fill_or_default()) : 0),
        earlier_(comm, matrix),
        lower_(layout_, layout_, a_.nonzeros()),
        upper_(layout_, layout_, a_.nonzeros()) {}

  // Returns L and U. Collective.
  std::pair<HostMatrix<T>, HostMatrix<T>> run() {
    const LocalIndex block_size = layout_.sum_block();
    for (LocalIndex first = 0; first < a_.rows(); first += block_size) {
      const GlobalIndex block = layout_.to_global(first) / block_size;
      if (!block_.has(block * block_size)) {
        block_ = blocks_->block_of(block * block_size);
        colour_ = blocks_->colour_of(block_.begin);
        totals_ = {};
        // The last colours have far more than their share of the work.
        work_limit_ =
            options_.work_limit /
            std::max<GlobalIndex>(layout_.global_size() / (16 * (block_.end - block_.begin)), 1);
      } else if (!by_level_ && options_.scope == Scope::global && blocks_ == nullptr && block > 0) {
        totals_ = earlier_.totals_through(block - 1);
      }
      for (LocalIndex row = first; row < std::min(first + block_size, a_.rows()); ++row) {
        factor_row(row);
      }
      earlier_.close(block, totals_);
      exhausted_ = exhausted();
    }
    earlier_.finish();
    return {lower_.finish(), upper_.finish()};
  }

  std::int64_t replaced_pivots() const { return replaced_pivots_; }
  // Then the remaining rows are only passed through, and the factors are worthless.
  bool exhausted() const { return exhausted_ || totals_.work > work_limit_; }

 private:
  // A column of the row in hand. Most fill is dropped, and queueing all of it would cost more than
  // the arithmetic. So a cell is listed, in waiting_ or right_, only once it might be kept.
  struct Cell {
    T value;
    std::int32_t level;
    std::uint32_t mark;  // in_use_, or one more once listed; less for a cell of an earlier row
  };

  void factor_row(LocalIndex row) {
    row_ = row;
    cells_.resize(earlier_.column_count());
    in_use_ += 2;
    cells_[row] = {T{}, 0, in_use_ + 1};
    double largest = 0;
    for (const T value : a_.values_of(row)) largest = std::max<double>(largest, magnitude(value));
    negligible_ = by_level_ ? -1 : options_.drop * largest;
    for (Offset k = a_.pointers[row]; k < a_.pointers[row + 1]; ++k) {
      cells_[a_.columns[k]] = {a_.values[k], 0, in_use_ + 1};
      if (a_.columns[k] != row) list(a_.columns[k]);
    }
    const std::size_t room = by_level_ ? 0 : room_for_row();
    if (!exhausted() && !totals_.overflowed) eliminate(room);
    while (!waiting_.empty()) waiting_.pop();

    std::erase_if(right_, [&](Entry& entry) {
      entry = {entry.column, cells_[entry.column].level, cells_[entry.column].value};
      return magnitude(entry.value) <= negligible_;
    });
    T pivot = cells_[row].value;
    if (!by_level_) {
      keep_largest(left_, std::max(room / 2, room - std::min(room, right_.size())));
      keep_largest(right_, room - std::min(room, left_.size()));
      if (right_.size() >= longest_unsorted_row) std::ranges::sort(right_, {}, largest_first());
      totals_.factors += std::ssize(left_) + std::ssize(right_) + 1;
      pivot = safe_pivot(pivot, largest);
    }
    // Rows after an overflow are worthless, and with nothing dropped they would be slow too.
    if (!by_level_ && !is_finite(pivot)) totals_.overflowed = true;
    left_.push_back({row, 0, convert<T>(1.0)});
    right_.insert(right_.begin(), {row, 0, pivot});
    earlier_.add(row, right_);
    move_row(left_, lower_);
    move_row(right_, upper_);
  }

  void list(LocalIndex column) {
    cells_[column].mark = in_use_ + 1;
    if (colour_.has(earlier_.global(column)) && !block_.has(earlier_.global(column))) return;
    if (earlier_.global(column) < earlier_.global(row_)) {
      waiting_.emplace(earlier_.global(column), column);
    } else {
      right_.push_back({column, 0, T{}});
    }
  }

  void eliminate(std::size_t room) {
    // A short row has no room for most of a dense one, and for all rows to pass over that would
    // take quadratic time.
    const auto most_used =
        std::max(longest_unsorted_row, static_cast<std::size_t>(std::min(32 * own_share(), 1e9)));
    double too_small = negligible_;
    while (!waiting_.empty()) {
      const LocalIndex column = waiting_.top().second;
      waiting_.pop();
      if (!waiting_.empty()) earlier_.prefetch(waiting_.top().second);
      const Cell cell = cells_[column];
      if (magnitude(cell.value) <= too_small) continue;
      std::span<const Entry> pivot_row = earlier_[column];
      if (!by_level_) pivot_row = pivot_row.first(std::min(pivot_row.size(), most_used));
      cells_.resize(earlier_.column_count());
      const T multiplier = cell.value / pivot_row[0].value;
      left_.push_back({column, 0, multiplier});
      totals_.work += std::ssize(pivot_row);
      // A row that overflows its room grows choosier, or an unstable factor would take cubic time.
      if (!by_level_ && left_.size() > room + 64 && left_.size() % (room / 16 + 4) == 0) {
        too_small = std::max<double>(4 * too_small, magnitude(cell.value));
      }
      if (by_level_) {
        subtract_with_levels(multiplier, cell.level, pivot_row.subspan(1));
      } else {
        subtract(multiplier, pivot_row.subspan(1));
      }
    }
  }

  void subtract_with_levels(T multiplier, std::int32_t its_level, std::span<const Entry> entries) {
    for (const Entry& entry : entries) {
      Cell& cell = cells_[entry.column];
      const std::int32_t level = its_level + entry.level + 1;
      if (cell.mark < in_use_) cell = {T{}, level, in_use_};
      cell.level = std::min(cell.level, level);
      cell.value = cell.value - multiplier * entry.value;
      if (level <= highest_level_ && cell.mark == in_use_) list(entry.column);
    }
  }

  // Whether a cell is listed is hard to predict, so that picks a bar and takes no branch. Inlined,
  // this loop would run out of registers.
  [[gnu::noinline]] void subtract(T multiplier, std::span<const Entry> entries) {
    Cell* const cells = cells_.data();
    const std::uint32_t in_use = in_use_;
    const double bars[] = {negligible_, std::numeric_limits<double>::infinity()};
    for (const Entry& entry : entries) {
      Cell& cell = cells[entry.column];
      if (cell.mark < in_use) [[unlikely]]
        cell = {T{}, 0, in_use};
      cell.value = cell.value - multiplier * entry.value;
      if (size_bound(cell.value) <= bars[cell.mark % 2]) [[likely]]
        continue;
      if (cell.mark == in_use) list(entry.column);
    }
  }

  double own_share() const { return options_.fill_or_default() * a_.length(row_); }

  // The factors so far may hold `fill` times the matrix's entries so far. What early rows save,
  // later ones may spend, but each only a part of it, so that the last rows are not starved.
  std::size_t room_for_row() {
    totals_.matrix += a_.length(row_);
    const double fill = options_.fill_or_default();
    const double left =
        fill * static_cast<double>(totals_.matrix) - static_cast<double>(totals_.factors);
    const double share = own_share();
    const auto rows_left = static_cast<double>(block_.end - earlier_.global(row_));
    const double allowed = share + std::max(left - share, 0.0) * std::min(1.0, 16 / rows_left);
    return static_cast<std::size_t>(std::clamp(allowed - 1, 0.0, 1e9));
  }

  auto largest_first() const {
    return [this](const Entry& entry) {
      const double size = magnitude(entry.value);
      return std::pair(std::isnan(size) ? 0 : -size, earlier_.global(entry.column));
    };
  }

  void keep_largest(std::vector<Entry>& entries, std::size_t count) const {
    if (entries.size() <= count) return;
    std::ranges::nth_element(entries, entries.begin() + count, {}, largest_first());
    entries.resize(count);
  }

  // There is no pivoting, so a tiny pivot is raised, and the Krylov method makes up for it.
  T safe_pivot(T pivot, double largest) {
    const double relative =
        std::max<double>(options_.drop, std::sqrt(std::numeric_limits<Real<T>>::epsilon()));
    const auto least = static_cast<Real<T>>(relative * (largest > 0 ? largest : 1));
    if (!(magnitude(pivot) < least)) return pivot;
    ++replaced_pivots_;
    return convert<T>(real_part(pivot) < 0 ? -least : least);
  }

  void move_row(std::vector<Entry>& entries, MatrixBuilder<T>& to) {
    columns_.clear();
    values_.clear();
    for (const Entry& entry : entries) {
      columns_.push_back(earlier_.global(entry.column));
      values_.push_back(entry.value);
    }
    to.add_row(columns_, values_);
    entries.clear();
  }

  using Waiting = std::pair<GlobalIndex, LocalIndex>;

  const Csr<T>& a_;
  const Layout& layout_;
  const PreconditionerOptions& options_;
  const ColouredBlocks* blocks_;  // may be null
  // Of the row in hand. Without blocks, all rows and none.
  ColouredBlocks::Span block_;
  ColouredBlocks::Span colour_{0, 0};
  const bool by_level_;
  const std::int32_t highest_level_;
  UpperRows<T> earlier_;
  MatrixBuilder<T> lower_;
  MatrixBuilder<T> upper_;
  Totals totals_;
  Offset work_limit_ = options_.work_limit;  // of the block in hand
  bool exhausted_ = false;
  std::int64_t replaced_pivots_ = 0;

  // The row in hand.
  LocalIndex row_ = 0;
  std::uint32_t in_use_ = 0;  // even
  double negligible_ = 0;     // entries up to this size are dropped
  std::vector<Cell> cells_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::vector<Entry> left_;
  std::vector<Entry> right_;
  std::vector<GlobalIndex> columns_;
  std::vector<T> values_;
};

template <class T>
bool has_whole_diagonal(const Communicator& comm, const HostMatrix<T>& matrix) {
  return !first_row_where(comm, matrix.row_layout, [&](LocalIndex row) {
    return std::ranges::count(matrix.local.columns_of(row), row) == 0;
  });
}

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu_with_fill(const PreconditionerTask<T>& task) {
  const Communicator& comm = task.device.comm();
  // The factors are the same, and dense rows do not slow ILU(0) down.
  if (task.options.kind == PreconditionerKind::iluk && task.options.fill_or_default() < 1 &&
      has_whole_diagonal(comm, task.matrix)) {
    return make_ilu0(task);
  }
  std::optional<Eliminator<T>> eliminator(std::in_place, comm, task.matrix, task.options,
                                          task.blocks);
  auto [lower, upper] = eliminator->run();
  const std::int64_t replaced = comm.sum(eliminator->replaced_pivots());
  if (comm.any(eliminator->exhausted())) {
    throw numerical_error("the factorisation needs over {:.0e} multiplications",
                          static_cast<double>(task.options.work_limit));
  }
  eliminator.reset();
  const Offset entries = comm.sum(lower.local.nonzeros() + upper.local.nonzeros()) - lower.rows();
  task.log.note(fmt::format(
      "the factors have {} entries, {:.1f} times the matrix's{}", entries,
      static_cast<double>(entries) /
          static_cast<double>(std::max<Offset>(1, comm.sum(task.matrix.local.nonzeros()))),
      replaced > 0 ? fmt::format(", and {} tiny pivots were raised", replaced) : ""));
  return solve_with_lu<T>(task, {std::move(lower), std::move(upper)});
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_ilu_with_fill(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
