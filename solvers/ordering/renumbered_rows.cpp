// A matrix in another numbering. Most rows usually stay with their rank, and go straight to their
// new places.

#include <algorithm>
#include <atomic>
#include <limits>

#include "comm/halo_plan.hpp"
#include "solvers/ordering/renumbering.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/refusals.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// Rows of a mesh are nearly in order after most renumberings.
constexpr LocalIndex longest_inserted_row = 96;

// A key is a column's place in the new global order, among the columns that a rank may meet.
class ColumnKeys {
 public:
  // `foreign` are those of other ranks, in any order and with repeats.
  ColumnKeys(const Layout& layout, std::vector<GlobalIndex> foreign) : layout_(layout) {
    keep_distinct(foreign);
    if (layout.local_size() + std::ssize(foreign) >= std::numeric_limits<LocalIndex>::max()) {
      throw too_many_columns();
    }
    foreign_ = std::move(foreign);
    std::map<int, LocalIndex> next_ghost;
    for (const GlobalIndex column : foreign_) ++next_ghost[layout.owner(column)];
    LocalIndex count = 0;
    for (auto& [owner, next] : next_ghost) count += std::exchange(next, count);

    ghosts.resize(foreign_.size());
    columns.resize(layout.local_size() + foreign_.size());
    std::size_t before = 0;
    LocalIndex own = 0;
    const auto add_foreign_before = [&](GlobalIndex end) {
      for (; before < foreign_.size() && foreign_[before] < end; ++before) {
        const LocalIndex ghost = next_ghost[layout.owner(foreign_[before])]++;
        ghosts[ghost] = foreign_[before];
        columns[own + before] = layout.local_size() + ghost;
        foreign_keys_.push_back(own + static_cast<LocalIndex>(before));
      }
    };
    for (const Layout::Range& range : layout.ranges()) {
      add_foreign_before(range.begin);
      shifts_.push_back(own + static_cast<GlobalIndex>(before) - range.begin);
      const auto size = static_cast<LocalIndex>(range.end - range.begin);
      for_each_index(size, [own, to = &columns[own + before]](LocalIndex i) { to[i] = own + i; });
      own += size;
    }
    add_foreign_before(layout.global_size());
  }

  LocalIndex key_of(GlobalIndex column) const {
    const auto ranges = layout_.ranges();
    const auto range = std::ranges::upper_bound(ranges, column, {}, &Layout::Range::end);
    if (range != ranges.end() && column >= range->begin) {
      return static_cast<LocalIndex>(column + shifts_[range - ranges.begin()]);
    }
    return foreign_keys_[std::ranges::lower_bound(foreign_, column) - foreign_.begin()];
  }

  std::vector<GlobalIndex> ghosts;
  HostArray<LocalIndex> columns;  // the local one for each key

 private:
  static void keep_distinct(std::vector<GlobalIndex>& numbers) {
    std::ranges::sort(numbers);
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  }

  const Layout& layout_;
  std::vector<GlobalIndex> foreign_;
  std::vector<LocalIndex> foreign_keys_;
  std::vector<GlobalIndex> shifts_;  // from a column to its key, in each range
};

// Sorts a row by its keys, and turns those into columns.
template <class T>
void settle_row(LocalIndex* keys, T* values, LocalIndex length, const LocalIndex* column_of) {
  if (length > longest_inserted_row && !std::is_sorted(keys, keys + length)) {
    std::vector<std::pair<LocalIndex, T>> entries(length);
    for (LocalIndex k = 0; k < length; ++k) entries[k] = {keys[k], values[k]};
    std::ranges::sort(entries, {}, &std::pair<LocalIndex, T>::first);
    for (LocalIndex k = 0; k < length; ++k) std::tie(keys[k], values[k]) = entries[k];
  }
  for (LocalIndex k = 1; k < length; ++k) {
    const LocalIndex key = keys[k];
    if (key > keys[k - 1]) continue;
    const T value = values[k];
    LocalIndex place = k;
    for (; place > 0 && keys[place - 1] > key; --place) {
      keys[place] = keys[place - 1];
      values[place] = values[place - 1];
    }
    keys[place] = key;
    values[place] = value;
  }
  for (LocalIndex k = 0; k < length; ++k) keys[k] = column_of[keys[k]];
}

template <class T>
class Renumberer {
 public:
  Renumberer(const Communicator& comm, const HostMatrix<T>& matrix, const Renumbering& rows,
             const Renumbering& columns)
      : comm_(comm), a_(matrix.local), rows_(rows), columns_(columns), new_rows_(a_.rows()) {
    const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
    ghost_numbers_ = fetch_ghosts(comm, plan, columns.numbers.data());
    const auto scales = [](const Renumbering& side) {
      return std::ranges::any_of(side.exponents, [](int exponent) { return exponent != 0; });
    };
    scales_ = comm.any(scales(rows) || (&columns != &rows && scales(columns)));
    if (scales_) exponents_ = with_ghosts(comm, plan, columns.exponents);
  }

  HostMatrix<T> run() {
    for_each_index(a_.rows(),
                   [this](LocalIndex i) { new_rows_[i] = rows_.to.to_local(rows_.numbers[i]); });
    trade_rows();
    HostMatrix<T> result{rows_.to, columns_.to};
    comm_.agree([&] {
      ColumnKeys keys(columns_.to, foreign_columns());
      Csr<T>& to = result.local;
      to.own_columns = columns_.to.local_size();
      make_room(to);
      place_own_rows(keys, to);
      place_arrivals(keys, to);
      result.ghosts = std::move(keys.ghosts);
      drop_unused_ghosts(to, result.ghosts);
    });
    return result;
  }

 private:
  // The rows that go to one rank. A row is its number and its length, and its columns are places in
  // the list.
  struct Letters {
    Mail<GlobalIndex> rows;
    Mail<GlobalIndex> lists;
    Mail<LocalIndex> places;
    Mail<T> values;
  };

  LocalIndex column_count() const {
    return a_.own_columns + static_cast<LocalIndex>(ghost_numbers_.size());
  }
  GlobalIndex number_of(LocalIndex column) const {
    return a_.is_ghost(column) ? ghost_numbers_[column - a_.own_columns] : columns_.numbers[column];
  }
  T value_at(LocalIndex row, Offset k) const {
    return scales_ ? PowerOfTwo(rows_.exponents[row] + exponents_[a_.columns[k]])(a_.values[k])
                   : a_.values[k];
  }

  void trade_rows() {
    if (comm_.size() == 1) return;
    Letters out;
    comm_.agree([&] {
      Mail<LocalIndex> leaving;
      for (LocalIndex i = 0; i < a_.rows(); ++i) {
        if (new_rows_[i] < 0) leaving[rows_.to.owner(rows_.numbers[i])].push_back(i);
      }
      HostArray<LocalIndex> place_of = filled<LocalIndex>(column_count(), -1);
      for (const auto& [to, its_rows] : leaving) write_letter(to, its_rows, place_of, out);
    });
    arrived_ = {comm_.exchange(std::move(out.rows)), comm_.exchange(std::move(out.lists)),
                comm_.exchange(std::move(out.places)), comm_.exchange(std::move(out.values))};
  }

  // `place_of` is all -1 before and after.
  void write_letter(int to, std::span<const LocalIndex> rows, HostArray<LocalIndex>& place_of,
                    Letters& out) const {
    Offset entries = 0;
    for (const LocalIndex i : rows) entries += a_.length(i);
    auto& heads = out.rows[to];
    auto& places = out.places[to];
    auto& values = out.values[to];
    heads.reserve(2 * rows.size());
    places.reserve(entries);
    values.reserve(entries);
    std::vector<GlobalIndex>& list = out.lists[to];
    for (const LocalIndex i : rows) {
      heads.insert(heads.end(), {rows_.numbers[i], a_.length(i)});
      for (Offset k = a_.pointers[i]; k < a_.pointers[i + 1]; ++k) {
        LocalIndex& place = place_of[a_.columns[k]];
        if (place < 0) {
          place = static_cast<LocalIndex>(list.size());
          list.push_back(a_.columns[k]);
        }
        places.push_back(place);
        values.push_back(value_at(i, k));
      }
    }
    for (GlobalIndex& column : list) {
      place_of[column] = -1;
      column = number_of(static_cast<LocalIndex>(column));
    }
  }

  // Those that the rows which stay, or those which have come, read from other ranks.
  std::vector<GlobalIndex> foreign_columns() {
    std::vector<GlobalIndex> foreign;
    if (comm_.size() == 1) return foreign;
    is_read_ = filled<std::uint8_t>(column_count(), 0);
    for_each_row(a_, [this, is_read = is_read_.data()](LocalIndex i) {
      if (new_rows_[i] < 0) return;
      for (const LocalIndex j : a_.columns_of(i))
        std::atomic_ref(is_read[j]).store(1, std::memory_order_relaxed);
    });
    const auto add = [&](GlobalIndex column) {
      if (columns_.to.to_local(column) < 0) foreign.push_back(column);
    };
    const bool has_one_numbering = &rows_ == &columns_;
    for (LocalIndex j = 0; j < column_count(); ++j) {
      const bool stays = has_one_numbering && j < a_.rows() && new_rows_[j] >= 0;
      if (is_read_[j] != 0 && !stays) add(number_of(j));
    }
    for (const auto& [from, list] : arrived_.lists) std::ranges::for_each(list, add);
    return foreign;
  }

  void make_room(Csr<T>& to) const {
    to.pointers = filled<Offset>(rows_.to.local_size() + 1, 0);
    for_each_index(a_.rows(), [&](LocalIndex i) {
      if (new_rows_[i] >= 0) to.pointers[new_rows_[i] + 1] = a_.length(i);
    });
    for (const auto& [from, heads] : arrived_.rows) {
      for (std::size_t k = 0; k < heads.size(); k += 2) {
        to.pointers[rows_.to.to_local(heads[k]) + 1] = heads[k + 1];
      }
    }
    accumulate_lengths(to.pointers);
    to.columns.resize(to.nonzeros());
    to.values.resize(to.nonzeros());
  }

  void place_own_rows(const ColumnKeys& keys, Csr<T>& to) const {
    HostArray<LocalIndex> key_of(column_count());
    for_each_index(column_count(), [&](LocalIndex j) {
      if (is_read_.empty() || is_read_[j] != 0) key_of[j] = keys.key_of(number_of(j));
    });
    for_each_row(a_, [&, key_of = key_of.data()](LocalIndex i) {
      if (new_rows_[i] < 0) return;
      read_ahead(a_, i);
      const Offset from = a_.pointers[i];
      const LocalIndex length = a_.length(i);
      LocalIndex* const columns = to.columns.data() + to.pointers[new_rows_[i]];
      T* const values = to.values.data() + to.pointers[new_rows_[i]];
      for (LocalIndex k = 0; k < length; ++k) {
        columns[k] = key_of[a_.columns[from + k]];
        values[k] = value_at(i, from + k);
      }
      settle_row(columns, values, length, keys.columns.data());
    });
  }

  void place_arrivals(const ColumnKeys& keys, Csr<T>& to) {
    for (const auto& [from, heads] : arrived_.rows) {
      const std::vector<GlobalIndex>& list = arrived_.lists[from];
      HostArray<LocalIndex> key_of(list.size());
      for_each_index(list.size(), [&](std::size_t k) { key_of[k] = keys.key_of(list[k]); });
      HostArray<Offset> starts(heads.size() / 2 + 1, 0);
      for (std::size_t r = 1; r < starts.size(); ++r) starts[r] = starts[r - 1] + heads[2 * r - 1];
      const auto place_rows = [&, numbers = heads.data(), places = arrived_.places[from].data(),
                               entries = arrived_.values[from].data()](std::size_t r,
                                                                       std::size_t end) {
        for (; r < end; ++r) {
          const Offset first = to.pointers[rows_.to.to_local(numbers[2 * r])];
          const auto length = static_cast<LocalIndex>(starts[r + 1] - starts[r]);
          for (LocalIndex k = 0; k < length; ++k) {
            to.columns[first + k] = key_of[places[starts[r] + k]];
            to.values[first + k] = entries[starts[r] + k];
          }
          settle_row(to.columns.data() + first, to.values.data() + first, length,
                     keys.columns.data());
        }
      };
      Split(heads.size() / 2, 2048).each(place_rows);
    }
  }

  const Communicator& comm_;
  const Csr<T>& a_;
  const Renumbering& rows_;
  const Renumbering& columns_;
  HostArray<LocalIndex> new_rows_;  // -1 for a row that leaves
  std::vector<GlobalIndex> ghost_numbers_;
  bool scales_;
  std::vector<int> exponents_;       // of own columns and ghosts, if it scales
  HostArray<std::uint8_t> is_read_;  // by a row that stays; empty if all do
  Letters arrived_;
};

}  // namespace

template <class T>
HostMatrix<T> renumbered(const Communicator& comm, const HostMatrix<T>& matrix,
                         const Renumbering& rows, const Renumbering& columns) {
  return Renumberer<T>(comm, matrix, rows, columns).run();
}

#define INSTANTIATE(T)                                                                             \
  template HostMatrix<T> renumbered(const Communicator&, const HostMatrix<T>&, const Renumbering&, \
                                    const Renumbering&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
