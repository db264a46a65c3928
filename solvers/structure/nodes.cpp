#include "solvers/structure/nodes.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "solvers/sparse/random.hpp"
#include "solvers/structure/short_nodes.hpp"

namespace echelon {
namespace {

constexpr int most_node_unknowns = 6;
constexpr GlobalIndex most_sampled_nodes = 96;
// A longer row is a hub's, and would fill its set of neighbours.
constexpr LocalIndex longest_sampled_row = 600;
// Against a row's largest entry: what assembly leaves of an exact zero.
constexpr double assembly_noise = 1e-12;

// What one row shows, if its matrix has the nodes that are being tried. It is all zeros on the
// ranks that do not own the row, so a sum over the ranks shares it.
struct RowEvidence {
  std::array<std::uint64_t, 8> neighbours;  // a bit for the hash of each node that it reads
  std::uint64_t length;                     // without zeros
  std::uint64_t telling;                    // it is not a fixed row, nor a hub
  std::uint64_t coupled;                    // to every component
  std::uint64_t cancels;                    // its entries in each other component sum to zero
  std::uint64_t balanced;                   // those in its own do too, but for a mass term
};

template <class T>
RowEvidence examine_row(const HostMatrix<T>& matrix, const Nodes& nodes, GlobalIndex row) {
  RowEvidence seen{};
  const LocalIndex i = matrix.row_layout.to_local(row);
  if (i < 0 || matrix.local.length(i) > longest_sampled_row) return seen;
  const auto columns = matrix.local.columns_of(i);
  const auto values = matrix.local.values_of(i);
  double largest = 0;
  for (const T value : values) largest = std::max(largest, sum_of_parts(value));

  std::array<Wide<T>, most_node_unknowns> sums{};
  std::array<double, most_node_unknowns> sizes{};
  double diagonal = 0;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const GlobalIndex column = matrix.global_column(columns[k]);
    const std::uint64_t hash = random_bits(0, nodes.node_of(column));
    seen.neighbours[hash / 64 % seen.neighbours.size()] |= std::uint64_t{1} << hash % 64;
    if (sum_of_parts(values[k]) <= assembly_noise * largest) continue;
    ++seen.length;
    const int c = nodes.component_of(column);
    sums[c] = sums[c] + convert<Wide<T>>(values[k]);
    sizes[c] += sum_of_parts(values[k]);
    if (column == row) diagonal = real_part(values[k]);
    if (column != row) seen.telling = 1;
  }
  const int own = nodes.component_of(row);
  // Fields that are cut at the wrong places also cancel, but a row misses some of the pieces.
  seen.coupled = 1;
  seen.cancels = 1;
  for (int c = 0; c < nodes.unknowns; ++c) {
    if (c == own) continue;
    if (sizes[c] == 0) seen.coupled = 0;
    if (sum_of_parts(sums[c]) > cancelled_node_share * sizes[c]) seen.cancels = 0;
  }
  const double mass = (diagonal < 0 ? -1 : 1) * real_part(sums[own]);
  seen.balanced = diagonal != 0 && mass >= -cancelled_node_share * sizes[own] &&
                  mass <= heaviest_node_mass * sizes[own];
  return seen;
}

// Counts of sampled nodes.
struct NodeTally {
  int telling = 0;
  int dense = 0;       // its rows are coupled, and read the same nodes in nearly full blocks
  int cancelling = 0;  // they read mostly the same nodes, and their couplings cancel
  int balanced = 0;    // and so do their own components

  void add(std::span<const RowEvidence> rows) {
    if (!std::ranges::all_of(rows, &RowEvidence::telling)) return;
    ++telling;
    if (!std::ranges::any_of(rows, &RowEvidence::coupled)) return;
    int read_by_all = 0;
    int read_by_any = 0;
    for (std::size_t w = 0; w < rows[0].neighbours.size(); ++w) {
      std::uint64_t all = ~std::uint64_t{0};
      std::uint64_t any = 0;
      for (const RowEvidence& row : rows) {
        all &= row.neighbours[w];
        any |= row.neighbours[w];
      }
      read_by_all += std::popcount(all);
      read_by_any += std::popcount(any);
    }
    // The layers of a thin grid read the same nodes too, but each only in the next layers.
    std::uint64_t entries = 0;
    for (const RowEvidence& row : rows) entries += row.length;
    const bool is_full = 5 * entries >= 4 * rows.size() * rows.size() * read_by_any;
    dense += is_full && read_by_all == read_by_any ? 1 : 0;
    // Where exact zeros were dropped, the rows differ. Neighbours in a scalar stencil share a
    // third.
    if (20 * read_by_all < 7 * read_by_any) return;
    if (!std::ranges::all_of(rows, &RowEvidence::cancels)) return;
    ++cancelling;
    balanced += std::ranges::all_of(rows, &RowEvidence::balanced) ? 1 : 0;
  }
  // Rows beside a fixed boundary do not cancel, and a small or thin mesh has many of them.
  bool is_common(int count) const { return count > 0 && 4 * count >= telling; }
  bool shows_nodes() const {
    return is_common(cancelling) || (dense > 0 && 10 * dense >= 7 * telling);
  }
};

template <class T>
NodeTally tally_nodes(const Communicator& comm, const HostMatrix<T>& matrix, const Nodes& nodes) {
  const GlobalIndex samples = std::min(nodes.count(), most_sampled_nodes);
  std::vector<RowEvidence> rows;
  rows.reserve(samples * nodes.unknowns);
  for (GlobalIndex s = 0; s < samples; ++s) {
    const auto node = static_cast<GlobalIndex>(random_bits(1, s) % nodes.count());
    for (int c = 0; c < nodes.unknowns; ++c) {
      rows.push_back(examine_row(matrix, nodes, nodes.row_of(node, c)));
    }
  }
  comm.combine(Combine::sum, std::span(reinterpret_cast<std::uint64_t*>(rows.data()),
                                       rows.size() * sizeof(RowEvidence) / sizeof(std::uint64_t)));
  NodeTally tally;
  for (GlobalIndex s = 0; s < samples; ++s) {
    tally.add(std::span(rows).subspan(s * nodes.unknowns, nodes.unknowns));
  }
  return tally;
}

}  // namespace

template <class T>
Nodes find_nodes(const Communicator& comm, const HostMatrix<T>& matrix) {
  using enum Nodes::Arrangement;
  const GlobalIndex rows = matrix.rows();
  if constexpr (!is_complex<T>) {
    if (std::optional<Nodes> nodes = find_short_nodes(comm, matrix)) return *std::move(nodes);
  }
  // The largest count goes first, since its divisors fit too.
  for (int unknowns = most_node_unknowns; matrix.square() && unknowns > 1; --unknowns) {
    if (rows % unknowns != 0 || rows <= unknowns) continue;
    for (const Nodes::Arrangement arrangement : {interleaved, by_fields}) {
      Nodes nodes{rows, unknowns, arrangement};
      const NodeTally tally = tally_nodes(comm, matrix, nodes);
      nodes.annihilates_constants = tally.is_common(tally.balanced);
      if (tally.shows_nodes()) return nodes;
    }
  }
  return {rows};
}

#define INSTANTIATE(T) template Nodes find_nodes(const Communicator&, const HostMatrix<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
