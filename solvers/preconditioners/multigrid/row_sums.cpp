#include "solvers/preconditioners/multigrid/row_sums.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// Up to here, counting the smaller keys for each is faster than a sort, since it has no branches.
constexpr int longest_counted_row = 128;
constexpr int key_lanes = 4;
constexpr int word_bits = 64;
using KeyLanes = LocalIndex __attribute__((vector_size(key_lanes * sizeof(LocalIndex))));

// The places in ascending order of the keys from `first` on.
KeyLanes places_of(const LocalIndex* keys, int count, int first) {
  KeyLanes these;
  std::memcpy(&these, keys + first, sizeof these);
  KeyLanes places{};
  for (int k = 0; k < count; k += key_lanes) {
    places -=
        (these > keys[k]) + (these > keys[k + 1]) + (these > keys[k + 2]) + (these > keys[k + 3]);
  }
  return places;
}

// The rows that other ranks want. A column is a place in its reader's list of global columns.
struct PackedRows {
  HostArray<LocalIndex> lengths;
  HostArray<LocalIndex> columns;
  HostArray<double> values;
  std::vector<Segment> entries;  // for each reader
  Mail<GlobalIndex> lists;
};

PackedRows pack_rows(const Matrix& matrix, const HaloPlan& plan) {
  PackedRows packed;
  if (plan.sends.empty()) return packed;
  const Csr<double>& own = matrix.local;
  Offset total = 0;
  packed.lengths.reserve(plan.exported.size());
  for (const LocalIndex i : plan.exported) total += packed.lengths.emplace_back(own.length(i));
  packed.columns.resize(total);
  packed.values.resize(total);
  HostArray<LocalIndex> places(own.own_columns + matrix.ghosts.size(), -1);
  HostArray<LocalIndex> listed(places.size() + 1);
  Offset next = 0;
  for (const Segment& part : plan.sends) {
    const Offset first = next;
    LocalIndex count = 0;
    for (const LocalIndex i : std::span(plan.exported).subspan(part.begin, part.count)) {
      const SparseRow row = row_of(own, i);
      for (LocalIndex k = 0; k < row.length; ++k, ++next) {
        const LocalIndex j = row.columns[k];
        const LocalIndex known = places[j];
        const LocalIndex is_new = known < 0 ? 1 : 0;
        packed.columns[next] = places[j] = known + is_new * (count + 1);
        packed.values[next] = row.values[k];
        listed[count] = j;
        count += is_new;
      }
    }
    packed.entries.push_back({part.peer, first, next - first});
    std::vector<GlobalIndex>& list = packed.lists[part.peer];
    list.resize(count);
    for (LocalIndex k = 0; k < count; ++k) {
      list[k] = matrix.global_column(listed[k]);
      places[listed[k]] = -1;
    }
  }
  return packed;
}

// Returns the local columns of the lists, one after another. New ones are added to the ghosts.
HostArray<LocalIndex> number_lists(const Layout& layout, const Mail<GlobalIndex>& lists,
                                   std::vector<GlobalIndex>& ghosts) {
  HostArray<GlobalIndex> all;
  for (const auto& [owner, list] : lists) all.insert(all.end(), list.begin(), list.end());
  const std::size_t listed = all.size();
  all.insert(all.end(), ghosts.begin(), ghosts.end());
  NumberedColumns numbered = number_columns(layout, all);
  const LocalIndex own = numbered.own;
  HostArray<LocalIndex> columns(numbered.ghosts.size(), -1);
  for (LocalIndex g = 0; g < std::ssize(ghosts); ++g) {
    columns[numbered.local[listed + g] - own] = own + g;
  }
  for (std::size_t g = 0; g < columns.size(); ++g) {
    if (columns[g] >= 0) continue;
    columns[g] = own + static_cast<LocalIndex>(ghosts.size());
    ghosts.push_back(numbered.ghosts[g]);
  }
  numbered.local.resize(listed);
  for (LocalIndex& j : numbered.local) j = j < own ? j : columns[j - own];
  return std::move(numbered.local);
}

// Lists the distinct ghosts among the columns at `others`, and numbers those. They lie within so
// many words of bits from `lowest` on.
void number_by_marking(std::span<const GlobalIndex> columns, std::span<const std::size_t> others,
                       GlobalIndex lowest, std::size_t words, NumberedColumns& numbered) {
  HostArray<std::uint64_t> marks(words, 0);
  const auto word_of = [&](std::size_t i) { return (columns[i] - lowest) / word_bits; };
  const auto bit_of = [&](std::size_t i) {
    return std::uint64_t{1} << static_cast<std::uint64_t>(columns[i] - lowest) % word_bits;
  };
  for (const std::size_t i : others) marks[word_of(i)] |= bit_of(i);
  HostArray<LocalIndex> firsts(words);
  for (std::size_t w = 0; w < words; ++w) {
    firsts[w] = numbered.count();
    for (std::uint64_t rest = marks[w]; rest != 0; rest &= rest - 1) {
      numbered.ghosts.push_back(lowest + static_cast<GlobalIndex>(w) * word_bits +
                                std::countr_zero(rest));
    }
  }
  for (const std::size_t i : others) {
    numbered.local[i] = firsts[word_of(i)] + std::popcount(marks[word_of(i)] & (bit_of(i) - 1));
  }
}

void number_by_sorting(std::span<const GlobalIndex> columns, std::span<const std::size_t> others,
                       NumberedColumns& numbered) {
  std::vector<GlobalIndex>& ghosts = numbered.ghosts;
  for (const std::size_t i : others) ghosts.push_back(columns[i]);
  std::ranges::sort(ghosts);
  ghosts.erase(std::unique(ghosts.begin(), ghosts.end()), ghosts.end());
  for (const std::size_t i : others) {
    const auto place = std::ranges::lower_bound(ghosts, columns[i]);
    numbered.local[i] = numbered.own + static_cast<LocalIndex>(place - ghosts.begin());
  }
}

}  // namespace

RowsWithGhosts::RowsWithGhosts(const Communicator& comm, const Matrix& matrix,
                               std::span<const GlobalIndex> wanted)
    : own_(matrix.local), own_rows_(own_.rows()), ghosts_(matrix.ghosts) {
  // Rows arrive by owner, and from each in the order that they are wanted in.
  const HaloPlan plan = plan_halo(comm, matrix.row_layout, wanted);
  PackedRows packed = pack_rows(matrix, plan);
  HostArray<LocalIndex> lengths;
  carry(comm, plan.sends, packed.lengths, plan.receives, lengths);
  Offset total = 0;
  for (const Segment& part : plan.receives) {
    const auto first = lengths.begin() + part.begin;
    arrivals_.push_back({part.peer, total, std::accumulate(first, first + part.count, Offset{0})});
    total += arrivals_.back().count;
  }
  carry(comm, packed.entries, packed.columns, arrivals_, fetched_columns_);
  carry(comm, packed.entries, packed.values, arrivals_, fetched_values_);
  Mail<GlobalIndex> lists = comm.exchange(std::move(packed.lists));
  packed = {};
  if (wanted.empty()) return;

  const HostArray<LocalIndex> numbers = number_lists(matrix.column_layout, lists, ghosts_);
  const LocalIndex* its_numbers = numbers.data();
  std::map<int, std::pair<Offset, Offset>> cursors;  // each owner's next row and entry
  for (std::size_t s = 0; s < arrivals_.size(); ++s) {
    const auto [owner, begin, count] = arrivals_[s];
    for (LocalIndex& j : std::span(fetched_columns_).subspan(begin, count)) j = its_numbers[j];
    its_numbers += lists[owner].size();
    cursors[owner] = {plan.receives[s].begin, begin};
  }
  fetched_.reserve(wanted.size());
  const std::span<const Layout::Share> shares = matrix.row_layout.shares();
  for (std::size_t k = 0; k < wanted.size();) {
    const std::size_t s = matrix.row_layout.share_of(wanted[k]);
    const GlobalIndex end = s + 1 < shares.size() ? shares[s + 1].begin : matrix.rows();
    auto& [row, entry] = cursors.at(shares[s].owner);
    for (; k < wanted.size() && wanted[k] >= shares[s].begin && wanted[k] < end; ++k) {
      fetched_.push_back(
          {fetched_columns_.data() + entry, fetched_values_.data() + entry, lengths[row]});
      entry += lengths[row++];
    }
  }
}

SumColumns::SumColumns(const Layout& layout, std::span<const GlobalIndex> unordered) {
  NumberedColumns numbered = number_columns(layout, unordered);
  own = numbered.own;
  ghosts = std::move(numbered.ghosts);
  if (own > 0) {
    below = static_cast<LocalIndex>(std::ranges::lower_bound(ghosts, layout.to_global(0)) -
                                    ghosts.begin());
  }
  ghost_keys.reserve(unordered.size());
  for (const LocalIndex column : numbered.local) {
    const LocalIndex key = column - own - below;
    ghost_keys.push_back(key < 0 ? key : own + key);
  }
}

RowWriter::RowWriter(const SumColumns& columns, LocalIndex rows, Offset expected_nonzeros)
    : columns_(columns) {
  rows_.own_columns = columns.own;
  rows_.pointers.reserve(rows + 1);
  rows_.columns.reserve(expected_nonzeros);
  rows_.values.reserve(expected_nonzeros);
}

void RowWriter::add_row(RowSum& sum) {
  if (keys_.size() < sum.most_entries() + key_lanes) {
    keys_.resize(2 * sum.most_entries() + key_lanes);
    values_.resize(keys_.size());
  }
  Csr<double>& local = rows_;
  const LocalIndex own = columns_.own;
  const LocalIndex below = columns_.below;
  LocalIndex* const keys = keys_.data();
  double* const sums = values_.data();
  int count = 0;
  sum.drain([&](LocalIndex j, double value) {
    keys[count] = j < own ? j : columns_.ghost_keys[j - own];
    sums[count++] = value;
  });

  LocalIndex* const columns = extend(local.columns, count);
  double* const values = extend(local.values, count);
  local.pointers.push_back(std::ssize(local.columns));
  const auto put = [=](int place, LocalIndex key, double value) {
    columns[place] = key < 0 ? own + below + key : key < own ? key : key + below;
    values[place] = value;
  };
  if (count > longest_counted_row) {
    long_row_.resize(count);
    for (int k = 0; k < count; ++k) long_row_[k] = {keys[k], sums[k]};
    std::ranges::sort(long_row_, {}, &std::pair<LocalIndex, double>::first);
    for (int k = 0; k < count; ++k) put(k, long_row_[k].first, long_row_[k].second);
    return;
  }
  std::fill_n(keys + count, key_lanes, std::numeric_limits<LocalIndex>::max());
  LocalIndex places[longest_counted_row];
  for (int first = 0; first < count; first += key_lanes) {
    const KeyLanes found = places_of(keys, count, first);
    std::memcpy(places + first, &found, sizeof found);
  }
  for (int k = 0; k < count; ++k) put(places[k], keys[k], sums[k]);
}

NumberedColumns number_columns(const Layout& layout, std::span<const GlobalIndex> columns) {
  NumberedColumns numbered{HostArray<LocalIndex>(columns.size()), {}, layout.local_size()};
  const auto others_of_parts =
      split_evenly(columns.size()).map([&](std::size_t first, std::size_t end) {
        HostArray<std::size_t> found;
        found.reserve(end - first);
        for (std::size_t i = first; i < end; ++i) {
          numbered.local[i] = layout.to_local(columns[i]);
          if (numbered.local[i] < 0) found.push_back(i);
        }
        return found;
      });
  HostArray<std::size_t> others;
  GlobalIndex lowest = layout.global_size();
  GlobalIndex highest = 0;
  for (const auto& part : others_of_parts) {
    for (const std::size_t i : part) {
      if (columns[i] < 0) continue;
      others.push_back(i);
      lowest = std::min(lowest, columns[i]);
      highest = std::max(highest, columns[i]);
    }
  }
  const auto words = static_cast<std::size_t>(std::abs(highest - lowest) / word_bits + 1);
  if (words <= others.size()) {
    number_by_marking(columns, others, lowest, words, numbered);
  } else {
    number_by_sorting(columns, others, numbered);
  }
  const LocalIndex none = numbered.count();
  for (const auto& part : others_of_parts) {
    for (const std::size_t i : part) numbered.local[i] = columns[i] < 0 ? none : numbered.local[i];
  }
  return numbered;
}

Matrix indicator(const Layout& rows, const Layout& columns, std::span<const GlobalIndex> targets) {
  NumberedColumns numbered = number_columns(columns, targets.first(rows.local_size()));
  const LocalIndex none = numbered.count();
  Matrix matrix{rows, columns, {}, std::move(numbered.ghosts)};
  Csr<double>& local = matrix.local;
  local.own_columns = numbered.own;
  local.pointers.resize(numbered.local.size() + 1);
  for (std::size_t i = 0; i < numbered.local.size(); ++i) {
    local.pointers[i + 1] = local.pointers[i] + (numbered.local[i] == none ? 0 : 1);
  }
  std::erase(numbered.local, none);
  local.columns = std::move(numbered.local);
  local.values.assign(local.columns.size(), 1.0);
  return matrix;
}

}  // namespace echelon::multigrid
