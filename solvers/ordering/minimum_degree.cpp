#include "solvers/ordering/minimum_degree.hpp"

#include <amd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace echelon {
namespace {

constexpr LocalIndex shortest_hub = 64;
// A hub is this many times longer than most of its neighbours.
constexpr Offset hub_ratio = 8;
// Hubs stay in the graph while the squares of their lengths sum to this much for each nonzero.
constexpr Offset affordable_hub_work = 16;

// The graph is symmetric already, so this is amd_order without its three passes for A + A^T.
std::vector<LocalIndex> order_by_amd(const Pattern& graph) {
  std::vector<LocalIndex> order(graph.rows());
  std::iota(order.begin(), order.end(), 0);
  if (graph.nonzeros() == 0) return order;
  const LocalIndex n = graph.rows();
  // With more room, AMD seldom has to collect its garbage.
  const Offset room =
      std::min<Offset>(graph.nonzeros() * 3 / 2 + n, std::numeric_limits<int>::max());
  if (room < graph.nonzeros() + n) throw std::bad_alloc();
  constexpr int arrays = 8;
  HostArray<int> work(Offset{arrays} * n + room);
  const auto array = [&](int number) { return work.data() + Offset{number} * n; };
  int* const starts = array(0);
  int* const lengths = array(1);
  int* const lists = array(arrays);
  int used = 0;
  for (LocalIndex row = 0; row < n; ++row) {
    starts[row] = used;
    for (const LocalIndex column : graph.columns_of(row)) {
      lists[used] = column;
      used += static_cast<int>(column != row);
    }
    lengths[row] = used - starts[row];
  }
  amd_2(n, starts, lists, lengths, static_cast<int>(room), used, array(2), array(3), order.data(),
        array(4), array(5), array(6), array(7), nullptr, nullptr);
  return order;
}

bool is_hub(const Pattern& graph, LocalIndex row) {
  const LocalIndex length = graph.length(row);
  const auto is_short = [&](LocalIndex other) { return hub_ratio * graph.length(other) < length; };
  return length >= shortest_hub &&
         2 * std::ranges::count_if(graph.columns_of(row), is_short) > length;
}

// AMD passes over a hub's row whenever it eliminates a neighbour, which takes the square of its
// length. It sets only the very longest rows aside by itself.
bool slow_down_amd(const Pattern& graph, const std::vector<LocalIndex>& hubs) {
  const double longest_kept = AMD_DEFAULT_DENSE * std::sqrt(graph.rows());
  Offset work = 0;
  for (const LocalIndex hub : hubs) {
    if (graph.length(hub) <= longest_kept) work += Offset{graph.length(hub)} * graph.length(hub);
  }
  return work > affordable_hub_work * graph.nonzeros();
}

// The graph among some rows, which ascend.
Pattern subgraph_of(const Pattern& graph, const std::vector<LocalIndex>& rows) {
  std::vector<LocalIndex> numbers(graph.rows(), -1);
  Pattern part;
  for (const LocalIndex row : rows) numbers[row] = part.own_columns++;
  for (const LocalIndex row : rows) {
    for (const LocalIndex column : graph.columns_of(row)) {
      if (numbers[column] >= 0) part.columns.push_back(numbers[column]);
    }
    part.pointers.push_back(std::ssize(part.columns));
  }
  return part;
}

}  // namespace

std::vector<LocalIndex> hubs_of(const Pattern& graph) {
  std::vector<LocalIndex> hubs;
  for (LocalIndex row = 0; row < graph.rows(); ++row) {
    if (is_hub(graph, row)) hubs.push_back(row);
  }
  return hubs;
}

std::vector<LocalIndex> minimum_degree(const Pattern& graph) {
  std::vector<LocalIndex> hubs = hubs_of(graph);
  if (!slow_down_amd(graph, hubs)) return order_by_amd(graph);
  std::vector<LocalIndex> others;
  for (LocalIndex row = 0; row < graph.rows(); ++row) {
    if (!std::ranges::binary_search(hubs, row)) others.push_back(row);
  }
  std::vector<LocalIndex> order;
  order.reserve(graph.rows());
  // The hubs hide lesser ones, and may have greater ones among them.
  for (const std::vector<LocalIndex>* rows : {&others, &hubs}) {
    for (const LocalIndex k : minimum_degree(subgraph_of(graph, *rows)))
      order.push_back((*rows)[k]);
  }
  return order;
}

}  // namespace echelon
