#include "api/arrays/matrix_route.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/refusals.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// The pointers of this rank's rows under a layout, with repeated entries still apart.
HostArray<Offset> pointers_under(const Communicator& comm, const CallerMatrix& given,
                                 const Layout& layout) {
  HostArray<Offset> pointers;
  comm.agree([&] { pointers.resize(layout.local_size() + Offset{1}); });
  pointers[0] = 0;
  const RankSplit target(layout, comm.size());
  const auto lengths = [&](const Portion& rows, Offset* out) {
    for (Offset row = rows.begin; row < rows.end; ++row) {
      *out++ = given.pointer(row + 1) - given.pointer(row);
    }
  };
  carry<Offset>(comm, given.split().portions(comm.rank(), target),
                target.portions(comm.rank(), given.split()), lengths,
                [&](const Portion& rows) { return pointers.data() + 1 + rows.begin; });
  std::partial_sum(pointers.begin(), pointers.end(), pointers.begin());
  return pointers;
}

// Turns rows of global columns, in any order and with repeats, into a Pattern in the place of their
// pointers.
class PatternWriter {
 public:
  PatternWriter(Pattern& pattern, const Layout& columns, HostArray<Offset>& places)
      : pattern_(pattern),
        places_(places),
        entries_(pattern.nonzeros()),
        first_own_(columns.ranges().empty() ? 0 : columns.ranges().front().begin) {
    pattern.own_columns = columns.local_size();
    pattern.columns.resize(entries_);
  }

  // columns_of(begin, end, buffer) gives those of a row's entries.
  template <class ColumnsOf>
  void add_rows(ColumnsOf columns_of) {
    if (add_tidy_rows(columns_of)) return;
    HostArray<GlobalIndex> buffer;
    while (rows_ < pattern_.rows())
      add_row(columns_of(read_, pattern_.pointers[rows_ + 1], buffer));
  }

  // In a contiguous layout, ghosts in ascending order are in the order of their owners too.
  std::vector<GlobalIndex> finish() {
    pattern_.columns.resize(written_);
    std::ranges::sort(foreign_);
    std::vector<GlobalIndex> ghosts;
    for (const auto& [column, place] : foreign_) {
      if (ghosts.empty() || ghosts.back() != column) ghosts.push_back(column);
      const Offset number = pattern_.own_columns + std::ssize(ghosts) - 1;
      if (number >= std::numeric_limits<LocalIndex>::max()) throw too_many_columns();
      pattern_.columns[place] = static_cast<LocalIndex>(number);
    }
    return ghosts;
  }

 private:
  // A ghost, and where it stands.
  using Foreign = std::vector<std::pair<GlobalIndex, Offset>>;

  static bool ascends(std::span<const GlobalIndex> columns) {
    return std::ranges::adjacent_find(columns, std::greater_equal<>()) == columns.end();
  }

  // If all rows ascend, no entry moves, and threads can share them.
  template <class ColumnsOf>
  bool add_tidy_rows(ColumnsOf columns_of) {
    const auto add_part = [&](LocalIndex first, LocalIndex end) -> std::optional<Foreign> {
      Foreign foreign;
      HostArray<GlobalIndex> buffer;
      for (LocalIndex row = first; row < end; ++row) {
        Offset place = pattern_.pointers[row];
        const auto columns = columns_of(place, pattern_.pointers[row + 1], buffer);
        if (!ascends(columns)) return std::nullopt;
        for (const GlobalIndex column : columns) put(column, place++, foreign);
      }
      return foreign;
    };
    Foreign all;
    for (const std::optional<Foreign>& part : split_rows(pattern_).map(add_part)) {
      if (!part) return false;
      all.insert(all.end(), part->begin(), part->end());
    }
    foreign_ = std::move(all);
    written_ = entries_;
    return true;
  }

  void add_row(std::span<const GlobalIndex> columns) {
    const auto length = static_cast<Offset>(columns.size());
    if (ascends(columns)) {
      if (!places_.empty())
        std::iota(places_.data() + read_, places_.data() + read_ + length, written_);
      for (const GlobalIndex column : columns) add(column);
    } else {
      add_in_order(columns);
    }
    read_ += length;
    pattern_.pointers[++rows_] = written_;
  }

  void put(GlobalIndex column, Offset place, Foreign& foreign) {
    const GlobalIndex own = column - first_own_;
    if (own < 0 || own >= pattern_.own_columns) foreign.emplace_back(column, place);
    pattern_.columns[place] = static_cast<LocalIndex>(own);
  }
  void add(GlobalIndex column) { put(column, written_++, foreign_); }

  void add_in_order(std::span<const GlobalIndex> columns) {
    if (places_.empty()) {
      places_.resize(entries_);
      std::iota(places_.data(), places_.data() + read_, 0);
    }
    sorted_.clear();
    for (const GlobalIndex column : columns)
      sorted_.emplace_back(column, read_ + std::ssize(sorted_));
    std::ranges::sort(sorted_);
    GlobalIndex last = -1;
    for (const auto& [column, entry] : sorted_) {
      const bool repeated = std::exchange(last, column) == column;
      places_[entry] = repeated ? ~(written_ - 1) : written_;
      if (!repeated) add(column);
    }
  }

  Pattern& pattern_;
  HostArray<Offset>& places_;
  Offset entries_;
  GlobalIndex first_own_;
  LocalIndex rows_ = 0;
  Offset read_ = 0;
  Offset written_ = 0;
  Foreign foreign_;
  std::vector<std::pair<GlobalIndex, Offset>> sorted_;
};

}  // namespace

template <class W>
MatrixRoute::MatrixRoute(const Communicator& comm, const CallerMatrix& given, HostMatrix<W>& matrix)
    : own_rows_(given.own_rows()),
      own_nonzeros_(given.own_nonzeros()),
      digest_(given.pattern_digest()) {
  comm.agree([&] { given.check_indices(given.split().start(comm.rank())); });
  plan(comm, given, matrix.row_layout, matrix.local.pointers);
  matrix.column_layout = column_layout_for(comm, matrix.row_layout, given.columns());
  build_pattern(comm, given, matrix.column_layout, matrix.local, matrix.ghosts);
  comm.agree([&] { matrix.local.values.resize(matrix.local.nonzeros()); });
}

void MatrixRoute::plan(const Communicator& comm, const CallerMatrix& given, Layout& layout,
                       HostArray<Offset>& pointers) {
  const Layout even = Layout::even(comm, given.rows());
  pointers = pointers_under(comm, given, even);
  if (layout.global_size() != given.rows()) layout = balanced_layout(comm, given.rows(), pointers);
  if (layout != even) pointers = pointers_under(comm, given, layout);
  const RankSplit target(layout, comm.size());
  for (const Portion& rows : given.split().portions(comm.rank(), target)) {
    leaving_.push_back({rows.rank, given.pointer(rows.begin), given.pointer(rows.end)});
  }
  for (const Portion& rows : target.portions(comm.rank(), given.split())) {
    arriving_.push_back({rows.rank, pointers[rows.begin], pointers[rows.end]});
  }
}

// The indices that stay on their rank are most, and are read where they are.
void MatrixRoute::build_pattern(const Communicator& comm, const CallerMatrix& given,
                                const Layout& columns, Pattern& pattern,
                                std::vector<GlobalIndex>& ghosts) {
  const auto own_of = [&](const std::vector<Portion>& portions) {
    const auto own = std::ranges::find(portions, comm.rank(), &Portion::rank);
    return own != portions.end() ? *own : Portion{comm.rank(), 0, 0};
  };
  const Portion staying = own_of(arriving_);
  const Offset to_given = own_of(leaving_).begin - staying.begin;
  HostArray<GlobalIndex> arrived;
  comm.agree([&] { arrived.resize(pattern.nonzeros() - staying.size()); });
  const auto place_of = [&](Offset entry) {
    return arrived.data() + (entry < staying.end ? entry : entry - staying.size());
  };
  carry<GlobalIndex>(
      comm, leaving_, arriving_,
      [&](const Portion& part, GlobalIndex* out) {
        given.read_indices(part.begin, part.size(), out);
      },
      [&](const Portion& part) {
        return part.rank == comm.rank() ? nullptr : place_of(part.begin);
      });

  comm.agree([&] {
    PatternWriter writer(pattern, columns, places_);
    writer.add_rows([&](Offset begin, Offset end,
                        HostArray<GlobalIndex>& buffer) -> std::span<const GlobalIndex> {
      if (begin < staying.begin || begin >= staying.end) {
        return {place_of(begin), static_cast<std::size_t>(end - begin)};
      }
      buffer.resize(end - begin);
      given.read_indices(begin + to_given, end - begin, buffer.data());
      return buffer;
    });
    ghosts = writer.finish();
  });
}

bool MatrixRoute::serves(const Communicator& comm, const CallerMatrix& given) const {
  const bool fits = given.own_rows() == own_rows_ && given.own_nonzeros() == own_nonzeros_;
  if (given.has_pattern()) return comm.all(fits && given.pattern_digest() == digest_);
  comm.agree([&] {
    if (fits) return;
    throw bad_input(
        "{} has {} rows and {} values on rank {}, but its pattern has {} and {}\n"
        "  give values in the same split, or their pointers and indices too",
        given.name(), given.own_rows(), given.own_nonzeros(), comm.rank(), own_rows_,
        own_nonzeros_);
  });
  return true;
}

template <class W>
void MatrixRoute::carry_values(const Communicator& comm, const CallerMatrix& given,
                               HostMatrix<W>& matrix) const {
  Csr<W>& local = matrix.local;
  HostArray<W> unsorted;
  comm.agree([&] { unsorted.resize(places_.size()); });
  W* const arrived = places_.empty() ? local.values.data() : unsorted.data();
  carry<W>(
      comm, leaving_, arriving_,
      [&](const Portion& part, W* out) { given.read_values(part.begin, part.size(), out); },
      [&](const Portion& part) { return arrived + part.begin; });
  comm.agree([&] {
    for (std::size_t k = 0; k < places_.size(); ++k) {
      if (places_[k] >= 0) {
        local.values[places_[k]] = unsorted[k];
        continue;
      }
      const Offset place = ~places_[k];
      local.values[place] = local.values[place] + unsorted[k];
      if (is_finite(local.values[place])) continue;
      const auto row = std::ranges::upper_bound(local.pointers, place) - local.pointers.begin() - 1;
      throw infinite_sum(matrix.row_layout.to_global(static_cast<LocalIndex>(row)),
                         matrix.global_column(local.columns[place]))
          .at(given.name());
    }
  });
}

#define INSTANTIATE(W)                                                                         \
  template MatrixRoute::MatrixRoute(const Communicator&, const CallerMatrix&, HostMatrix<W>&); \
  template void MatrixRoute::carry_values(const Communicator&, const CallerMatrix&,            \
                                          HostMatrix<W>&) const;
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
