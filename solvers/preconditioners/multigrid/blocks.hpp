#pragma once

#include <algorithm>
#include <type_traits>

#include "base/threads.hpp"
#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/multigrid/row_sums.hpp"

// Sparse matrices of small dense blocks, with a row for each node. Layouts are contiguous.
namespace echelon::multigrid {

struct BlockMatrix {
  Matrix graph;  // an entry for each block, whose value means nothing
  int height = 1;
  int width = 1;
  HostArray<double> blocks;  // in the order of the entries, each row after row

  int block_size() const { return height * width; }
};

struct BlockRow {
  const LocalIndex* columns;
  const double* blocks;
  LocalIndex length;
};

inline BlockRow row_of(const BlockMatrix& matrix, LocalIndex i) {
  const Csr<double>& rows = matrix.graph.local;
  return {rows.columns.data() + rows.pointers[i],
          matrix.blocks.data() + rows.pointers[i] * matrix.block_size(), rows.length(i)};
}

// RowsWithGhosts for blocks.
class BlockRowsWithGhosts {
 public:
  // Collective.
  BlockRowsWithGhosts(const Communicator& comm, const BlockMatrix& matrix,
                      std::span<const GlobalIndex> wanted);

  BlockRow operator[](LocalIndex i) const {
    const LocalIndex own = matrix_.graph.local.rows();
    if (i < own) return row_of(matrix_, i);
    const SparseRow row = graph_[i];
    return {row.columns, fetched_.data() + starts_[i - own], row.length};
  }
  const std::vector<GlobalIndex>& ghosts() const { return graph_.ghosts(); }

 private:
  const BlockMatrix& matrix_;
  RowsWithGhosts graph_;
  HostArray<double> fetched_;
  std::vector<Offset> starts_;
};

// A sum of rows of blocks. Columns are listed in the order they were first met, which does not
// depend on how a rank numbers them.
class BlockSum {
 public:
  BlockSum(std::size_t columns, int block_size) : size_(block_size), places_(columns, -1) {}

  // Before so many calls of `at`.
  void make_room(std::size_t count) {
    if (count_ + count <= met_.size()) return;
    met_.resize(2 * (count_ + count));
    sums_.resize(met_.size() * size_, 0.0);
  }
  double* at(LocalIndex column) {
    // No branch, since it could not be predicted.
    const LocalIndex known = places_[column];
    const LocalIndex is_new = known < 0 ? 1 : 0;
    const LocalIndex place = known + is_new * (count_ + 1);
    places_[column] = place;
    met_[count_] = column;
    count_ += is_new;
    return sums_.data() + Offset{place} * size_;
  }
  std::span<LocalIndex> met() { return {met_.data(), static_cast<std::size_t>(count_)}; }
  double* block_of(LocalIndex column) { return sums_.data() + Offset{places_[column]} * size_; }
  void clear() {
    for (const LocalIndex column : met()) places_[column] = -1;
    std::fill_n(sums_.data(), Offset{std::exchange(count_, 0)} * size_, 0.0);
  }

 private:
  int size_;
  LocalIndex count_ = 0;
  HostArray<LocalIndex> places_;
  HostArray<LocalIndex> met_;
  HostArray<double> sums_;
};

// Makes a matrix of such sums, a part of its rows on each thread. It does not communicate.
class BlockWriter {
 public:
  class Part {
   public:
    Part(const BlockWriter& writer, Offset expected_blocks);
    void add_row(BlockSum& sum);  // and clears it

   private:
    friend class BlockWriter;

    const BlockWriter* writer_;
    Csr<double> graph_;
    HostArray<double> blocks_;
  };

  // The sums' columns are the rank's own and then `ghosts`, which may be in any order.
  BlockWriter(Layout rows, Layout columns, std::span<const GlobalIndex> ghosts, int height,
              int width);

  // Calls fill(first, end, part) for each part of the rows.
  BlockMatrix write(const Split<LocalIndex>& split, Offset expected_blocks,
                    const std::function<void(LocalIndex, LocalIndex, Part&)>& fill);

 private:
  BlockMatrix matrix_;
  std::vector<GlobalIndex> globals_;  // of the sums' columns
  std::vector<LocalIndex> columns_;   // what those are in the matrix
};

// The layout of nodes that is nearest to one of their rows. Collective.
Layout node_layout(const Communicator& comm, const Layout& rows, int unknowns);

// Any entries of a vector, of which `own` are this rank's. Collective.
template <class T>
std::vector<T> entries_at(const Communicator& comm, const Layout& layout, const T* own,
                          std::span<const GlobalIndex> wanted) {
  const NumberedColumns places = number_columns(layout, wanted);
  const std::vector<T> ghosts = fetch_ghosts(comm, plan_halo(comm, layout, places.ghosts), own);
  std::vector<T> entries(wanted.size());
  std::ranges::transform(places.local, entries.begin(), [&](LocalIndex j) {
    return j < places.own ? own[j] : ghosts[j - places.own];
  });
  return entries;
}

// The node of each of this rank's rows.
std::vector<GlobalIndex> nodes_of_rows(const Layout& rows, int unknowns);

// The entries of a vector for each of this rank's nodes, under the other layout. Collective.
std::vector<double> on_nodes(const Communicator& comm, const Layout& rows, const double* values,
                             const Layout& nodes);

// The same matrix in blocks, and back again with every entry of every block. Collective.
BlockMatrix in_blocks(const Communicator& comm, const Matrix& matrix, const Layout& row_nodes,
                      const Layout& column_nodes);
Matrix in_entries(const Communicator& comm, const BlockMatrix& matrix, const Layout& rows,
                  const Layout& columns);

// Calls work(height, width), with constants of the compiler's for the shapes that elasticity has.
template <class Work>
void with_block_shape(int height, int width, Work work) {
  const auto is = [&]<int h, int w>() {
    if (height != h || width != w) return false;
    work(std::integral_constant<int, h>(), std::integral_constant<int, w>());
    return true;
  };
  if (is.template operator()<3, 6>() || is.template operator()<6, 6>() ||
      is.template operator()<3, 3>() || is.template operator()<2, 3>()) {
    return;
  }
  work(height, width);
}

}  // namespace echelon::multigrid
