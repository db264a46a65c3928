#include "solvers/direct/analysis/graph.hpp"

#include <bit>
#include <cstdint>
#include <numeric>

#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

std::uint64_t scattered(LocalIndex index) {
  std::uint64_t bits = (static_cast<std::uint64_t>(index) + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 29U)) * 0xbf58476d1ce4e5b9U;
  return bits ^ (bits >> 32U);
}

struct RowHashes {
  HostArray<std::uint64_t> of_row;  // with its diagonal entry, stored or not
  bool symmetric;
};

// With two pseudo-random vectors g and h, the hashes are A h, and g^T A h = h^T A g shows symmetry.
RowHashes hash_rows(const Pattern& a) {
  HostArray<std::uint64_t> hashes(a.rows());
  const auto hash_part = [&](LocalIndex first, LocalIndex end) {
    std::uint64_t asymmetry = 0;
    for (LocalIndex i = first; i < end; ++i) {
      const std::uint64_t h = scattered(i);
      const std::uint64_t g = std::rotl(h, 23);
      std::uint64_t sum_h = h;
      std::uint64_t sum_g = g;
      for (const LocalIndex j : a.columns_of(i)) {
        const std::uint64_t bits = j == i ? 0 : scattered(j);
        sum_h += bits;
        sum_g += std::rotl(bits, 23);
      }
      hashes[i] = sum_h;
      asymmetry += g * sum_h - h * sum_g;
    }
    return asymmetry;
  };
  const bool symmetric = split_rows(a).sum(hash_part) == 0;
  return {std::move(hashes), symmetric};
}

Pattern with_its_transpose(const Pattern& a) {
  // Row j is filled through pointers[j + 1], which so moves from its start to its end.
  Pattern transpose;
  transpose.pointers.assign(a.rows() + 2, 0);
  transpose.columns.resize(a.nonzeros());
  for (Offset k = 0; k < a.nonzeros(); ++k) ++transpose.pointers[a.columns[k] + 2];
  std::partial_sum(transpose.pointers.begin(), transpose.pointers.end(),
                   transpose.pointers.begin());
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    for (const LocalIndex j : a.columns_of(i)) transpose.columns[transpose.pointers[j + 1]++] = i;
  }

  return stacked(split_rows(a).map([&](LocalIndex first, LocalIndex last) {
    Pattern both;
    both.own_columns = a.rows();
    both.pointers.resize(last - first + 1);
    both.columns.resize(a.pointers[last] - a.pointers[first] + transpose.pointers[last] -
                        transpose.pointers[first]);
    auto end = both.columns.begin();
    for (LocalIndex i = first; i < last; ++i) {
      end = std::ranges::set_union(a.columns_of(i), transpose.columns_of(i), end).out;
      both.pointers[i - first + 1] = end - both.columns.begin();
    }
    both.columns.resize(both.nonzeros());
    return both;
  }));
}

// True if two rows of a symmetric pattern are neighbours, and have the same other neighbours.
bool are_alike(const Pattern& a, LocalIndex i, LocalIndex j) {
  const auto first = a.columns_of(i);
  const auto second = a.columns_of(j);
  if (!std::ranges::binary_search(first, j)) return false;
  if (std::ranges::equal(first, second)) return true;
  const auto is_other = [&](LocalIndex k) { return k != i && k != j; };
  for (auto p = first.begin(), q = second.begin();; ++p, ++q) {
    p = std::find_if(p, first.end(), is_other);
    q = std::find_if(q, second.end(), is_other);
    if (p == first.end() || q == second.end()) return p == first.end() && q == second.end();
    if (*p != *q) return false;
  }
}

// For each row, the first that is like it.
std::vector<LocalIndex> first_alike(const Pattern& a, std::span<const std::uint64_t> hashes) {
  std::vector<LocalIndex> firsts(a.rows());
  std::vector<LocalIndex> table(std::bit_ceil(2 * hashes.size() + 1), -1);
  const std::size_t mask = table.size() - 1;
  for (LocalIndex i = 0; i < a.rows(); ++i) {
    std::size_t slot = hashes[i] & mask;
    while (table[slot] >= 0 && hashes[table[slot]] != hashes[i]) slot = (slot + 1) & mask;
    if (table[slot] < 0) table[slot] = i;
    firsts[i] = table[slot];
  }
  for_each_row(a, [&](LocalIndex i) {
    if (firsts[i] != i && !are_alike(a, i, firsts[i])) firsts[i] = i;
  });
  return firsts;
}

CompressedGraph compress_symmetric(const Pattern& a, std::span<const std::uint64_t> hashes) {
  const std::vector<LocalIndex> firsts = first_alike(a, hashes);
  std::vector<LocalIndex> vertex_of_row(a.rows());
  LocalIndex vertices = 0;
  for (LocalIndex i = 0; i < a.rows(); ++i)
    vertex_of_row[i] = firsts[i] == i ? vertices++ : vertex_of_row[firsts[i]];
  std::vector<LocalIndex> weights(vertices);
  for (const LocalIndex vertex : vertex_of_row) ++weights[vertex];
  Pattern edges = stacked(split_rows(a).map([&](LocalIndex first, LocalIndex end) {
    Pattern part;
    part.own_columns = vertices;
    Offset most = 0;
    for (LocalIndex i = first; i < end; ++i) most += firsts[i] == i ? a.length(i) : 0;
    part.pointers.reserve(std::min(end - first, vertices) + 1);
    part.columns.resize(most);
    Offset count = 0;
    for (LocalIndex i = first; i < end; ++i) {
      if (firsts[i] != i) continue;
      for (const LocalIndex j : a.columns_of(i)) {
        part.columns[count] = vertex_of_row[j];
        count += static_cast<Offset>(firsts[j] == j && j != i);
      }
      part.pointers.push_back(count);
    }
    part.columns.resize(count);
    return part;
  }));
  return {{std::move(edges), std::move(weights)}, std::move(vertex_of_row)};
}

}  // namespace

CompressedGraph compressed_graph(const Pattern& whole) {
  if (const RowHashes hashes = hash_rows(whole); hashes.symmetric) {
    return compress_symmetric(whole, hashes.of_row);
  }
  const Pattern both = with_its_transpose(whole);
  return compress_symmetric(both, hash_rows(both).of_row);
}

}  // namespace echelon
