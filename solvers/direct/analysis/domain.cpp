#include "solvers/direct/analysis/domain.hpp"

#include <camd.h>

#include <cstring>
#include <numeric>
#include <stdexcept>

namespace echelon {
namespace {

template <class MaybeConstDomain, class Visit>
void for_each_array(MaybeConstDomain& domain, Visit visit) {
  visit(domain.vertices);
  visit(domain.graph.pointers);
  visit(domain.graph.columns);
  visit(domain.graph.weights);
  visit(domain.halo.pointers);
  visit(domain.halo.columns);
  visit(domain.halo_weights);
}

}  // namespace

Domain side_of(const Domain& domain, std::span<const Side> sides, Side side) {
  const WeightedGraph& graph = domain.graph;
  Domain part;
  // In the part for its own vertices, and in its halo for the separator's.
  std::vector<LocalIndex> numbers(graph.rows(), -1);
  std::vector<LocalIndex> numbers_of_halo(domain.halo_weights.size(), -1);
  Offset most_edges = 0;
  for (LocalIndex v = 0; v < graph.rows(); ++v) {
    if (sides[v] != side) continue;
    numbers[v] = part.graph.own_columns++;
    part.vertices.push_back(domain.vertices[v]);
    part.graph.weights.push_back(graph.weights[v]);
    most_edges += graph.length(v);
  }
  const auto touch_halo = [&](LocalIndex& number, LocalIndex weight) {
    if (number < 0) {
      number = static_cast<LocalIndex>(part.halo_weights.size());
      part.halo_weights.push_back(weight);
    }
    part.halo.columns.push_back(number);
  };
  part.graph.columns.resize(most_edges);
  Offset edges = 0;
  for (LocalIndex v = 0; v < graph.rows(); ++v) {
    if (sides[v] != side) continue;
    for (const LocalIndex u : graph.columns_of(v)) {
      if (sides[u] == side) {
        part.graph.columns[edges++] = numbers[u];
      } else {
        touch_halo(numbers[u], graph.weights[u]);
      }
    }
    for (const LocalIndex h : domain.halo.columns_of(v)) {
      touch_halo(numbers_of_halo[h], domain.halo_weights[h]);
    }
    part.graph.pointers.push_back(edges);
    part.halo.pointers.push_back(std::ssize(part.halo.columns));
  }
  part.graph.columns.resize(edges);
  return part;
}

std::vector<LocalIndex> order_within_halo(const Domain& domain) {
  const LocalIndex own = domain.graph.rows();
  const LocalIndex all = own + static_cast<LocalIndex>(domain.halo_weights.size());
  if (domain.graph.nonzeros() == 0) return domain.vertices;
  // CAMD adds the transpose, so each edge is given once. It is faster with sorted rows.
  std::vector<int> pointers{0};
  HostArray<int> columns;
  columns.reserve(domain.graph.nonzeros() / 2 + domain.halo.nonzeros());
  for (LocalIndex v = 0; v < own; ++v) {
    const auto neighbours = domain.graph.columns_of(v);
    columns.insert(columns.end(), std::ranges::upper_bound(neighbours, v), neighbours.end());
    for (const LocalIndex h : domain.halo.columns_of(v)) columns.push_back(own + h);
    std::sort(columns.end() - domain.halo.length(v), columns.end());
    pointers.push_back(static_cast<int>(columns.size()));
  }
  pointers.resize(all + 1, pointers.back());
  std::vector<int> in_halo(own, 0);
  in_halo.resize(all, 1);
  std::vector<LocalIndex> order(all);
  const int status = camd_order(all, pointers.data(), columns.data(), order.data(), nullptr,
                                nullptr, in_halo.data());
  if (status == CAMD_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != CAMD_OK) throw std::logic_error("CAMD refused a pattern");
  std::erase_if(order, [&](LocalIndex v) { return v >= own; });
  for (LocalIndex& v : order) v = domain.vertices[v];
  return order;
}

std::vector<std::byte> packed(const Domain& domain) {
  std::vector<std::byte> bytes;
  const auto put = [&](const auto* items, std::size_t count) {
    const auto more = std::as_bytes(std::span(items, count));
    bytes.insert(bytes.end(), more.begin(), more.end());
  };
  std::size_t total = sizeof(domain.place);
  for_each_array(domain, [&](const auto& array) { total += sizeof(total) + size_in_bytes(array); });
  bytes.reserve(total);
  put(&domain.place, 1);
  for_each_array(domain, [&](const auto& array) {
    const std::size_t count = array.size();
    put(&count, 1);
    put(array.data(), count);
  });
  return bytes;
}

Domain unpacked_domain(std::span<const std::byte> bytes) {
  const auto take = [&](auto* items, std::size_t count) {
    if (count > 0) std::memcpy(items, bytes.data(), count * sizeof(*items));
    bytes = bytes.subspan(count * sizeof(*items));
  };
  Domain domain;
  take(&domain.place, 1);
  for_each_array(domain, [&](auto& array) {
    std::size_t count = 0;
    take(&count, 1);
    array.resize(count);
    take(array.data(), count);
  });
  domain.graph.own_columns = domain.graph.rows();
  return domain;
}

}  // namespace echelon
