#include "solvers/preconditioners/multigrid/block_products.hpp"

#include <cstring>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// out += X Y, where X's entry (r, k) is x[r row_step + k inner_step]. Constant sizes
// let the loops be unrolled.
ECHELON_INLINE void add_block_product(Offset rows, Offset inner, Offset width, const double* x,
                                      Offset row_step, Offset inner_step,
                                      const double* __restrict y, double* __restrict out) {
  // Two at a time, as every processor can.
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));
#pragma GCC unroll 6
  for (Offset r = 0; r < rows; ++r) {
#pragma GCC unroll 3
    for (Offset c = 0; c < width - 1; c += 2) {
      Pair sum;
      std::memcpy(&sum, out + r * width + c, sizeof sum);
#pragma GCC unroll 6
      for (Offset k = 0; k < inner; ++k) {
        Pair terms;
        std::memcpy(&terms, y + k * width + c, sizeof terms);
        sum += x[r * row_step + k * inner_step] * terms;
      }
      std::memcpy(out + r * width + c, &sum, sizeof sum);
    }
    if (width % 2 == 0) continue;
#pragma GCC unroll 6
    for (Offset k = 0; k < inner; ++k) {
      out[(r + 1) * width - 1] += x[r * row_step + k * inner_step] * y[(k + 1) * width - 1];
    }
  }
}

// Rows of P^T A P, one at a time. Each row of P^T A is used at once, so that is never stored.
class CoarseRows {
 public:
  CoarseRows(const Communicator& comm, const BlockMatrix& a, const BlockMatrix& p)
      : height_(p.height),
        width_(p.width),
        members_(transposed(comm, p.graph, false)),
        a_(comm, a, members_.ghosts),
        p_of_members_(comm, p, members_.ghosts),
        p_(comm, p, a_.ghosts()),
        ra_(a.graph.local.own_columns + a_.ghosts().size(), p.block_size()),
        rap_(p.graph.local.own_columns + p_.ghosts().size(), width_ * width_) {}

  const std::vector<GlobalIndex>& ghosts() const { return p_.ghosts(); }

  // The caller clears it.
  BlockSum& sum(LocalIndex row) {
    with_block_shape(height_, width_, [&](auto h, auto w) { sum_blocks(row, h, w); });
    return rap_;
  }

 private:
  template <class Height, class Width>
  [[gnu::noinline]] void sum_blocks(LocalIndex row, Height h, Width w) {
    const Offset size = Offset{h} * w;
    // The blocks of P^T A are held transposed, in the shape of P's.
    for (const LocalIndex i : members_.local.columns_of(row)) {
      const BlockRow p = p_of_members_[i];
      const double* const own =
          p.blocks + (std::find(p.columns, p.columns + p.length, row) - p.columns) * size;
      const BlockRow a = a_[i];
      ra_.make_room(a.length);
      for (Offset k = 0; k < a.length; ++k) {
        add_block_product(h, h, w, a.blocks + k * h * h, 1, h, own, ra_.at(a.columns[k]));
      }
    }
    for (const LocalIndex j : ra_.met()) {
      const double* const ra = ra_.block_of(j);
      const BlockRow p = p_[j];
      rap_.make_room(p.length);
      for (Offset k = 0; k < p.length; ++k) {
        add_block_product(w, h, w, ra, 1, w, p.blocks + k * size, rap_.at(p.columns[k]));
      }
    }
    ra_.clear();
  }

  int height_;
  int width_;
  Matrix members_;  // the pattern of P^T
  BlockRowsWithGhosts a_;
  BlockRowsWithGhosts p_of_members_;
  BlockRowsWithGhosts p_;
  BlockSum ra_;
  BlockSum rap_;
};

}  // namespace

BlockMatrix smooth_blocks(const Communicator& comm, const BlockMatrix& a,
                          std::span<const double> weights, const BlockMatrix& t) {
  const BlockRowsWithGhosts t_rows(comm, t, a.graph.ghosts);
  BlockMatrix smoothed;
  comm.agree([&] {
    BlockSum sum(t.graph.local.own_columns + t_rows.ghosts().size(), t.block_size());
    BlockWriter writer(t.graph.row_layout, t.graph.column_layout, t_rows.ghosts(), t.height,
                       t.width, a.graph.local.nonzeros());
    with_block_shape(t.height, t.width, [&](auto h, auto w) {
      for (LocalIndex i = 0; i < a.graph.local.rows(); ++i) {
        const BlockRow row = row_of(a, i);
        sum.make_room(row.length + 1);
        // A row of T has one block, or none.
        for (Offset k = 0; k < row.length; ++k) {
          const BlockRow from = t_rows[row.columns[k]];
          if (from.length == 0) continue;
          add_block_product(h, h, w, row.blocks + k * h * h, h, 1, from.blocks,
                            sum.at(*from.columns));
        }
        for (const LocalIndex column : sum.met()) {
          double* const block = sum.block_of(column);
          for (int r = 0; r < h; ++r) {
            const double weight = -weights[Offset{i} * h + r];
            for (int c = 0; c < w; ++c) block[r * w + c] *= weight;
          }
        }
        if (const BlockRow own = t_rows[i]; own.length > 0) {
          double* const block = sum.at(*own.columns);
          for (int e = 0; e < h * w; ++e) block[e] += own.blocks[e];
        }
        writer.add_row(sum);
      }
    });
    smoothed = writer.finish();
  });
  return smoothed;
}

std::optional<BlockMatrix> block_galerkin_product(const Communicator& comm, const BlockMatrix& a,
                                                  const BlockMatrix& p, Offset most_nonzeros) {
  CoarseRows rows(comm, a, p);
  const Layout& layout = p.graph.column_layout;
  const auto one_in = std::clamp<GlobalIndex>(layout.global_size() / 8, 1, 64);
  Offset expected = 0;
  layout.for_each([&](LocalIndex i, GlobalIndex row) {
    if (random_bits(0, row) % one_in != 0) return;
    BlockSum& sum = rows.sum(i);
    expected += one_in * std::ssize(sum.met());
    sum.clear();
  });
  if (comm.sum(expected) > most_nonzeros / p.width / p.width) return std::nullopt;

  BlockMatrix product;
  comm.agree([&] {
    BlockWriter writer(layout, layout, rows.ghosts(), p.width, p.width, expected + expected / 2);
    for (LocalIndex i = 0; i < layout.local_size(); ++i) writer.add_row(rows.sum(i));
    product = writer.finish();
  });
  return product;
}

}  // namespace echelon::multigrid
