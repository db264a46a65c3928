#include "solvers/preconditioners/multigrid/block_products.hpp"

#include <cstring>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/row_parts.hpp"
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

// The factors of P^T A P, as every range of its rows reads them.
struct BlockFactors {
  BlockFactors(const Communicator& comm, const BlockMatrix& matrix, const BlockMatrix& prolongator)
      : members(transposed(comm, prolongator.graph, false)),
        a(comm, matrix, members.ghosts),
        p_of_members(comm, prolongator, members.ghosts),
        p(comm, prolongator, a.ghosts()) {}

  Matrix members;  // the pattern of P^T
  BlockRowsWithGhosts a;
  BlockRowsWithGhosts p_of_members;
  BlockRowsWithGhosts p;
};

// Its rows, one at a time. Each row of P^T A is used at once, so that is never stored.
class CoarseRows {
 public:
  CoarseRows(const BlockFactors& factors, const BlockMatrix& p)
      : factors_(factors),
        height_(p.height),
        width_(p.width),
        ra_(p.graph.local.rows() + factors.a.ghosts().size(), p.block_size()),
        rap_(p.graph.local.own_columns + factors.p.ghosts().size(), width_ * width_) {}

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
    for (const LocalIndex i : factors_.members.local.columns_of(row)) {
      const BlockRow p = factors_.p_of_members[i];
      const double* const own =
          p.blocks + (std::find(p.columns, p.columns + p.length, row) - p.columns) * size;
      const BlockRow a = factors_.a[i];
      ra_.make_room(a.length);
      for (Offset k = 0; k < a.length; ++k) {
        add_block_product(h, h, w, a.blocks + k * h * h, 1, h, own, ra_.at(a.columns[k]));
      }
    }
    for (const LocalIndex j : ra_.met()) {
      const double* const ra = ra_.block_of(j);
      const BlockRow p = factors_.p[j];
      rap_.make_room(p.length);
      for (Offset k = 0; k < p.length; ++k) {
        add_block_product(w, h, w, ra, 1, w, p.blocks + k * size, rap_.at(p.columns[k]));
      }
    }
    ra_.clear();
  }

  const BlockFactors& factors_;
  int height_;
  int width_;
  BlockSum ra_;
  BlockSum rap_;
};

}  // namespace

BlockMatrix smooth_blocks(const Communicator& comm, const BlockMatrix& a,
                          std::span<const double> weights, const BlockMatrix& t) {
  const BlockRowsWithGhosts t_rows(comm, t, a.graph.ghosts);
  BlockMatrix smoothed;
  comm.agree([&] {
    const auto fill = [&](LocalIndex first, LocalIndex end, BlockWriter::Part& writer) {
      BlockSum sum(t.graph.local.own_columns + t_rows.ghosts().size(), t.block_size());
      with_block_shape(t.height, t.width, [&](auto h, auto w) {
        for (LocalIndex i = first; i < end; ++i) {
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
    };
    smoothed =
        BlockWriter(t.graph.row_layout, t.graph.column_layout, t_rows.ghosts(), t.height, t.width)
            .write(split_rows(a.graph.local, t.block_size()), a.graph.local.nonzeros(), fill);
  });
  return smoothed;
}

std::optional<BlockMatrix> block_galerkin_product(const Communicator& comm, const BlockMatrix& a,
                                                  const BlockMatrix& p, Offset most_nonzeros) {
  const BlockFactors factors(comm, a, p);
  const Layout& layout = p.graph.column_layout;
  const Split<LocalIndex> split = split_rows(factors.members.local, Offset{16} * p.block_size());
  const auto one_in = std::clamp<GlobalIndex>(layout.global_size() / 8, 1, 64);
  const Offset expected = split.sum([&](LocalIndex first, LocalIndex end) {
    CoarseRows rows(factors, p);
    Offset count = 0;
    for_each_between(layout, first, end, [&](LocalIndex i, GlobalIndex row) {
      if (random_bits(0, row) % one_in != 0) return;
      BlockSum& sum = rows.sum(i);
      count += one_in * std::ssize(sum.met());
      sum.clear();
    });
    return count;
  });
  if (comm.sum(expected) > most_nonzeros / p.width / p.width) return std::nullopt;

  BlockMatrix product;
  comm.agree([&] {
    const auto fill = [&](LocalIndex first, LocalIndex end, BlockWriter::Part& writer) {
      CoarseRows rows(factors, p);
      for (LocalIndex i = first; i < end; ++i) writer.add_row(rows.sum(i));
    };
    product = BlockWriter(layout, layout, factors.p.ghosts(), p.width, p.width)
                  .write(split, expected + expected / 2, fill);
  });
  return product;
}

}  // namespace echelon::multigrid
