#include "solvers/preconditioners/multigrid/row_sums.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_map>

namespace echelon::multigrid {
namespace {

// Up to here, counting the smaller keys for each is faster than a sort, since it has no branches.
constexpr int longest_counted_row = 128;
constexpr int key_lanes = 4;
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

}  // namespace

RowsWithGhosts::RowsWithGhosts(const Communicator& comm, const Matrix& matrix,
                               std::span<const GlobalIndex> wanted)
    : own_(matrix.local), own_rows_(own_.rows()), ghosts_(matrix.ghosts) {
  Mail<GlobalIndex> requests;
  for (const GlobalIndex row : wanted) requests[matrix.row_layout.owner(row)].push_back(row);
  // A row travels as its length and its columns.
  Mail<GlobalIndex> indices;
  Mail<double> values;
  for (const auto& [reader, rows] : comm.exchange(std::move(requests))) {
    std::vector<GlobalIndex>& its_indices = indices[reader];
    std::vector<double>& its_values = values[reader];
    for (const GlobalIndex global_row : rows) {
      const SparseRow row = row_of(own_, matrix.row_layout.to_local(global_row));
      its_indices.push_back(row.length);
      std::transform(row.columns, row.columns + row.length, std::back_inserter(its_indices),
                     [&](LocalIndex j) { return matrix.global_column(j); });
      its_values.insert(its_values.end(), row.values, row.values + row.length);
    }
  }
  indices = comm.exchange(std::move(indices));
  values = comm.exchange(std::move(values));

  std::unordered_map<GlobalIndex, LocalIndex> known(2 * ghosts_.size());
  for (LocalIndex g = 0; g < std::ssize(ghosts_); ++g) known[ghosts_[g]] = own_.own_columns + g;
  const auto local_column = [&](GlobalIndex column) {
    if (const LocalIndex own = matrix.column_layout.to_local(column); own >= 0) return own;
    const auto [place, is_new] = known.try_emplace(column, static_cast<LocalIndex>(column_count()));
    if (is_new) ghosts_.push_back(column);
    return place->second;
  };
  std::map<int, std::pair<const GlobalIndex*, const double*>> cursors;
  for (const auto& [from, letter] : indices) cursors[from] = {letter.data(), values[from].data()};
  for (const GlobalIndex row : wanted) {
    auto& [index, value] = cursors.at(matrix.row_layout.owner(row));
    const GlobalIndex length = *index++;
    std::transform(index, index + length, extend(fetched_.columns, length), local_column);
    std::copy_n(value, length, extend(fetched_.values, length));
    fetched_.pointers.push_back(std::ssize(fetched_.columns));
    index += length;
    value += length;
  }
}

RowWriter::RowWriter(Layout rows, Layout columns, std::span<const GlobalIndex> ghosts,
                     Offset expected_nonzeros)
    : matrix_{std::move(rows), std::move(columns), {}, {ghosts.begin(), ghosts.end()}} {
  const LocalIndex own = matrix_.local.own_columns = matrix_.column_layout.local_size();
  std::ranges::sort(matrix_.ghosts);
  const auto place_of = [this](GlobalIndex column) {
    return static_cast<LocalIndex>(std::ranges::lower_bound(matrix_.ghosts, column) -
                                   matrix_.ghosts.begin());
  };
  if (own > 0) below_ = place_of(matrix_.column_layout.to_global(0));
  ghost_keys_.reserve(ghosts.size());
  for (const GlobalIndex ghost : ghosts) {
    const LocalIndex key = place_of(ghost) - below_;
    ghost_keys_.push_back(key < 0 ? key : own + key);
  }
  matrix_.local.pointers.reserve(matrix_.row_layout.local_size() + 1);
  matrix_.local.columns.reserve(expected_nonzeros);
  matrix_.local.values.reserve(expected_nonzeros);
}

void RowWriter::add_row(RowSum& sum) {
  if (keys_.size() < sum.most_entries() + key_lanes) {
    keys_.resize(2 * sum.most_entries() + key_lanes);
    values_.resize(keys_.size());
  }
  Csr<double>& local = matrix_.local;
  const LocalIndex own = local.own_columns;
  const LocalIndex below = below_;
  LocalIndex* const keys = keys_.data();
  double* const sums = values_.data();
  int count = 0;
  sum.drain([&](LocalIndex j, double value) {
    keys[count] = j < own ? j : ghost_keys_[j - own];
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

Matrix RowWriter::finish() {
  drop_unused_ghosts(matrix_.local, matrix_.ghosts);
  return std::move(matrix_);
}

NumberedColumns number_columns(const Layout& layout, std::span<const GlobalIndex> columns) {
  NumberedColumns numbered{HostArray<LocalIndex>(columns.size()), {}, layout.local_size()};
  std::vector<GlobalIndex>& ghosts = numbered.ghosts;
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    numbered.local[i] = layout.to_local(columns[i]);
    if (numbered.local[i] >= 0) continue;
    others.push_back(i);
    if (columns[i] >= 0) ghosts.push_back(columns[i]);
  }
  std::ranges::sort(ghosts);
  ghosts.erase(std::unique(ghosts.begin(), ghosts.end()), ghosts.end());
  for (const std::size_t i : others) {
    const auto place = columns[i] < 0 ? ghosts.end() : std::ranges::lower_bound(ghosts, columns[i]);
    numbered.local[i] = numbered.own + static_cast<LocalIndex>(place - ghosts.begin());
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
