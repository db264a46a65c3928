#include <algorithm>

#include "solvers/ordering/minimum_degree.hpp"
#include "solvers/ordering/orderings.hpp"

namespace echelon {
namespace {

// Rank 0 calls `order`, which lists the rows of the symmetrised pattern in their new order.
template <class Order>
Renumbering order_on_root(const Communicator& comm, const Weights& weights, std::string_view name,
                          Log& log, Order order) {
  const Weights whole = symmetrised(comm, gathered(comm, weights, name, log));
  std::vector<GlobalIndex> numbers(whole.local.rows());
  comm.agree([&] {
    if (numbers.empty()) return;
    GlobalIndex next = 0;
    for (const auto row : order(whole.local)) numbers[row] = next++;
  });
  Renumbering ordering = Renumbering::identity(weights.row_layout);
  ordering.to = Layout::even(comm, weights.rows());
  ordering.numbers = scattered(comm, numbers, weights.row_layout);
  return ordering;
}

// Appends the unseen rows that `start` reaches, breadth first and those of low degree first.
void search_from(const Pattern& graph, LocalIndex start, std::vector<bool>& seen,
                 std::vector<LocalIndex>& order) {
  seen[start] = true;
  order.push_back(start);
  for (std::size_t next = order.size() - 1; next < order.size(); ++next) {
    const auto first_new = std::ssize(order);
    for (const LocalIndex neighbour : graph.columns_of(order[next])) {
      if (!seen[neighbour]) order.push_back(neighbour);
      seen[neighbour] = true;
    }
    std::sort(order.begin() + first_new, order.end(), [&](LocalIndex a, LocalIndex b) {
      return std::pair(graph.length(a), a) < std::pair(graph.length(b), b);
    });
  }
}

std::vector<LocalIndex> reverse_cuthill_mckee(const Pattern& graph) {
  std::vector<bool> seen(graph.rows(), false);
  std::vector<LocalIndex> order;
  for (LocalIndex row = 0; row < graph.rows(); ++row) {
    if (seen[row]) continue;
    // The row that a search reaches last lies near the rim, which makes it a better start.
    const std::size_t done = order.size();
    LocalIndex start = row;
    for (int trial = 0; trial < 2; ++trial) {
      search_from(graph, start, seen, order);
      start = order.back();
      for (; order.size() > done; order.pop_back()) seen[order.back()] = false;
    }
    search_from(graph, start, seen, order);
  }
  std::reverse(order.begin(), order.end());
  return order;
}

}  // namespace

Renumbering minimum_degree_ordering(const Communicator& comm, const Weights& weights, Log& log) {
  return order_on_root(comm, weights, "the amd ordering", log, minimum_degree);
}

Renumbering cuthill_mckee_ordering(const Communicator& comm, const Weights& weights, Log& log) {
  return order_on_root(comm, weights, "the rcm ordering", log, reverse_cuthill_mckee);
}

}  // namespace echelon
