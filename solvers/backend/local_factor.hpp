#pragma once

#include <memory>
#include <vector>

#include "base/host_array.hpp"
#include "solvers/sparse/view.hpp"

// One rank's part of a factorisation L D U by fronts, with unit triangles, as its solves see it.
//
// A solve works in one array w for each right-hand side, where every front has a stretch. Every
// back end must do exactly these operations, in the type of w, with entries converted to it first.
//
// Forward, a task that has `size` > 0 zeroes its stretch, and then adds its links in order:
//   w[task.place + places[link.forward + i]] += w[link.place + i]
// Then for each panel in order, with y = w + panel.place and k = panel.pivots:
//   y[i] = multiply_add(-L(i, j), y[j], y[i])   for every i > j, in ascending j < k
//   y[j] = inverse[j] * y[j]                    for all j < k at once, and where there are pairs:
//     that plus beside[j - 1] * (old y[j - 1]), and then plus mirror(beside[j]) * (old y[j + 1]),
//     each by multiply_add, and only if that neighbour is below k
//
// Backward, for each panel from the last, with U(i, j) the entry of U's transpose:
//   s[q] = multiply_add(U(k + i, j), y[k + i], s[q])   from 0, in ascending i, where q = i % 8
//   y[j] = y[j] - (((s0 + s4) + (s2 + s6)) + ((s1 + s5) + (s3 + s7)))
//   y[j] = multiply_add(-U(i, j), y[i], y[j])          for j < i < k, in descending i
// and then for each link:
//   w[link.place + i] = w[task.place + places[link.backward + i]]
namespace echelon {

// U is the transpose of mirror(L) for the first two, where mirror conjugates for the first.
enum class FactorSymmetry { hermitian, symmetric, general };

constexpr int dot_lanes = 8;

// Some consecutive pivots. Its entries are, in this order: L's triangle, column after column and
// without the diagonal; L's `below` rows under it, column after column; the same two for U's
// transpose, if the factor is general; `inverse`, the diagonal of D's inverse; and if it has
// pairs, `beside`, the diagonal under that, with a zero at its end.
struct FactorPanel {
  const void* entries;  // in host memory
  Offset place;
  LocalIndex pivots;  // at least one, and usually at most 96
  LocalIndex below;
  bool has_pairs;

  ECHELON_INLINE Offset triangle_size() const { return Offset{pivots} * (pivots - 1) / 2; }
  ECHELON_INLINE Offset side_size() const { return triangle_size() + Offset{pivots} * below; }
  // Where entry (i, j) of a triangle is, less i.
  ECHELON_INLINE Offset triangle_column(LocalIndex j) const {
    return Offset{j} * (2 * pivots - j - 3) / 2 - 1;
  }
  ECHELON_INLINE Offset inverse_offset(FactorSymmetry symmetry) const {
    return side_size() * (symmetry == FactorSymmetry::general ? 2 : 1);
  }
  ECHELON_INLINE Offset size(FactorSymmetry symmetry) const {
    return inverse_offset(symmetry) + Offset{pivots} * (has_pairs ? 2 : 1);
  }
};

// What a child, or the right-hand side, hands to a front. No two of its entries have one target.
struct FactorLink {
  Offset place;
  LocalIndex count;
  Offset forward;  // in `places`
  Offset backward;
};

// A front, or the part of a shared one that this rank does without a message.
struct FrontTask {
  Offset place;
  LocalIndex size;  // 0 if it goes on with a stretch that has been started, and has no links
  // Tasks of one stage and level are independent, and need only those of lower levels.
  int level;
  LocalIndex first_link;
  LocalIndex end_link;
  LocalIndex first_panel;
  LocalIndex end_panel;
};

struct LocalFactor {
  FactorSymmetry symmetry = FactorSymmetry::general;
  bool single_precision = false;  // of the entries, which may be narrower than w
  std::vector<FrontTask> tasks;   // a child before its parent
  // Messages come between stages. Positions in `tasks`, and its end; a stage may be empty.
  std::vector<LocalIndex> stage_starts{0};
  std::vector<FactorLink> links;
  std::vector<FactorPanel> panels;
  HostArray<LocalIndex> places;
  std::shared_ptr<const void> storage;  // of the panels' entries
};

// A back end's solves with a LocalFactor. Each column of w has `dot_lanes` spare entries at its
// end.
template <class T>
class LocalFronts {
 public:
  virtual ~LocalFronts() = default;

  virtual void forward(int stage, View<T> w) = 0;
  virtual void backward(int stage, View<T> w) = 0;
};

}  // namespace echelon
