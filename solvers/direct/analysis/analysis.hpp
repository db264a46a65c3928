#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/layout.hpp"
#include "solvers/sparse/csr.hpp"

// What a multifrontal factorisation knows from the pattern of A + A^T alone.
namespace echelon {

// The dense matrix in which some consecutive pivots are eliminated. Its other rows, its border, are
// pivots of its ancestors, and what is left of them goes to its parent.
struct Front {
  LocalIndex first;  // the position of its first pivot
  LocalIndex pivots;
  LocalIndex border;
  LocalIndex parent;  // -1 for a root, which has no border
  // The consecutive ranks that share it. They are among its parent's.
  int first_rank = 0;
  int ranks = 1;
};

// The entries of L with the diagonal, and the multiplications of L D L^T, for a front or a whole
// factor with no pivot delayed.
struct FactorCost {
  std::int64_t entries = 0;
  double multiplications = 0;

  FactorCost& operator+=(const FactorCost& other) {
    entries += other.entries;
    multiplications += other.multiplications;
    return *this;
  }
};

inline FactorCost cost_of(std::int64_t pivots, std::int64_t border) {
  const auto cubes = [](double size) { return size * (size + 1) * (size + 2) / 6; };
  return {pivots * (pivots + 1) / 2 + pivots * border,
          cubes(static_cast<double>(pivots + border - 1)) - cubes(static_cast<double>(border - 1))};
}

// In multiplications, with the moving of its entries.
inline double work_of(const Front& front) {
  const double rows = front.pivots + front.border;
  return cost_of(front.pivots, front.border).multiplications + 15 * rows * rows + 15'000;
}

// The same on every rank. All but the fronts' ranks is the same on any number of ranks too.
struct Analysis {
  HostArray<LocalIndex> position;  // of each index in the order of elimination
  std::vector<Front> fronts;       // in postorder, which is that of their pivots
  FactorCost cost;
  std::string ordering;  // "amd" or "dissection"
};

// A square matrix without its values.
struct DistributedPattern {
  const Layout& layout;
  const Pattern& local;
  std::span<const GlobalIndex> ghosts;

  // For a matrix within the limit below.
  LocalIndex global_column(LocalIndex column) const {
    return static_cast<LocalIndex>(local.is_ghost(column) ? ghosts[column - local.own_columns]
                                                          : layout.to_global(column));
  }
};

// The graph is gathered on one rank, so it may have at most so many rows and nonzeros together.
constexpr Offset analysis_limit = 800'000'000;

// Orders the matrix, finds its fronts and gives them to the ranks. `flops_per_multiplication` is 2
// for a real symmetric matrix, twice that for LU and four times for complex numbers: dearer work
// pays for a dearer ordering. Refuses a matrix over the limit as bad input. Collective.
Analysis analyse(const Communicator& comm, const DistributedPattern& pattern,
                 int flops_per_multiplication);

// Whether the matrix is over the limit, or small samples show that its factor takes more than
// `most_flops`, as they do for most matrices far beyond it. They may also refuse a mesh that is
// hundreds of times longer than wide, or far denser where they fall than elsewhere. Collective.
bool is_plainly_beyond(const Communicator& comm, const DistributedPattern& pattern,
                       int flops_per_multiplication, double most_flops);

// As `analyse`, for a matrix that is not plainly beyond `most_flops`. Nothing if a first ordering
// is far beyond them.
std::optional<Analysis> analyse_within(const Communicator& comm, const DistributedPattern& pattern,
                                       int flops_per_multiplication, double most_flops);

// Sets the ranks of all fronts, for a job of this size. Not collective.
void assign_ranks(std::span<Front> fronts, int ranks);

}  // namespace echelon
