#include "solvers/preconditioners/multigrid/galerkin.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "solvers/preconditioners/multigrid/short_rows.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// How many rows ahead of their use those of A and of P are asked for.
constexpr std::size_t a_lead = 8;
constexpr std::size_t p_lead = 16;

// sums += weight row.
ECHELON_INLINE void scatter_row(double weight, SparseRow row, double* sums) {
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));
  Offset k = 0;
  for (; k + 4 <= row.length; k += 4) {
    Pair terms[2];
    std::memcpy(terms, row.values + k, sizeof terms);
    const Pair low = weight * terms[0];
    const Pair high = weight * terms[1];
    sums[row.columns[k]] += low[0];
    sums[row.columns[k + 1]] += low[1];
    sums[row.columns[k + 2]] += high[0];
    sums[row.columns[k + 3]] += high[1];
  }
  for (; k < row.length; ++k) sums[row.columns[k]] += weight * row.values[k];
}

// The three factors, as every range of rows reads them.
struct GalerkinFactors {
  GalerkinFactors(const Communicator& comm, const Matrix& restrictor, const Matrix& matrix,
                  const Matrix& prolongator)
      : r(restrictor.local), a(comm, matrix, restrictor.ghosts), p(comm, prolongator, a.ghosts()) {
    comm.agree([&] { short_p = as_short_rows(p); });
  }

  ECHELON_INLINE void prefetch_short(std::span<const LocalIndex> list, std::size_t k) const {
    __builtin_prefetch(&short_p[list[std::min(k + p_lead, list.size() - 1)]]);
  }

  const Csr<double>& r;
  RowsWithGhosts a;
  RowsWithGhosts p;
  HostArray<ShortRow> short_p;  // the same rows, or none
};

// Sums rows of the product, with scratch of its own. A row of R A goes straight into the row of
// (R A) P, so neither R A nor A P is ever stored.
class GalerkinRows {
 public:
  explicit GalerkinRows(const GalerkinFactors& factors)
      : factors_(factors),
        ra_(factors.a.column_count()),
        rap_(factors.p.column_count(), ShortRow::spare_columns) {}

  // Returns the columns of the row of R A, which are good until the next call.
  std::span<const LocalIndex> sum_row(LocalIndex i) {
    const Csr<double>& r = factors_.r;
    for (Offset k = r.pointers[i]; k < r.pointers[i + 1]; ++k) {
      factors_.a.prefetch(r.columns, k, a_lead);
      ra_.add(r.values[k], factors_.a[r.columns[k]]);
    }
    const auto reached = ra_.met();
    std::size_t k = 0;
    if (factors_.short_p.empty()) {
      ra_.drain([&](LocalIndex j, double weight) {
        factors_.p.prefetch(reached, k++, a_lead);
        rap_.add(weight, factors_.p[j]);
      });
      return reached;
    }
    rap_.make_room(ShortRow::width * reached.size());
    ra_.drain([&](LocalIndex j, double weight) {
      factors_.prefetch_short(reached, k++);
      const ShortRow& row = factors_.short_p[j];
      rap_.add_some<ShortRow::width>(weight, row.columns.data(), row.values.data());
    });
    return reached;
  }
  // The caller drains it after each row.
  RowSum& sum() { return rap_; }

 private:
  const GalerkinFactors& factors_;
  RowSum ra_;
  RowSum rap_;
};

// Each entry of R brings a row of A.
Split<LocalIndex> split_coarse_rows(const Pattern& r, const Pattern& a) {
  return split_rows(r, 1 + a.nonzeros() / (a.rows() + 1));
}

}  // namespace

std::optional<Matrix> galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                                       const Matrix& p, Offset most_nonzeros, Pattern* reached) {
  const GalerkinFactors factors(comm, r, a, p);
  const Split<LocalIndex> split = split_coarse_rows(r.local, a.local);
  std::vector<std::unique_ptr<GalerkinRows>> rows(split.parts());

  const auto one_in = static_cast<std::uint64_t>(std::clamp<GlobalIndex>(r.rows() / 8, 1, 128));
  std::vector<Offset> expected(split.parts());
  std::vector<std::size_t> expected_reach(split.parts());
  comm.agree([&] {
    run_parts(split.parts(), [&](int part) {
      rows[part] = std::make_unique<GalerkinRows>(factors);
      for_each_between(
          r.row_layout, split.first(part), split.end(part), [&](LocalIndex i, GlobalIndex row) {
            if (random_bits(0, row) % one_in != 0) return;
            expected_reach[part] += one_in * rows[part]->sum_row(i).size();
            Offset count = 0;
            rows[part]->sum().drain([&](LocalIndex /*j*/, double /*sum*/) { ++count; });
            expected[part] += static_cast<Offset>(one_in) * count;
          });
    });
  });
  if (comm.sum(std::reduce(expected.begin(), expected.end())) > most_nonzeros) return std::nullopt;

  Matrix product;
  comm.agree([&] {
    const SumColumns columns(p.column_layout, factors.p.ghosts());
    std::vector<Csr<double>> parts(split.parts());
    std::vector<Pattern> reaches(split.parts());
    run_parts(split.parts(), [&](int part) {
      const std::unique_ptr<GalerkinRows> own = std::move(rows[part]);
      RowWriter writer(columns, split.end(part) - split.first(part), expected[part] * 3 / 2);
      Pattern reach;
      if (reached != nullptr) reach.columns.reserve(expected_reach[part] * 3 / 2);
      for (LocalIndex i = split.first(part); i < split.end(part); ++i) {
        const auto met = own->sum_row(i);
        if (reached != nullptr) {
          std::ranges::copy(met, extend(reach.columns, met.size()));
          reach.pointers.push_back(std::ssize(reach.columns));
        }
        writer.add_row(own->sum());
      }
      parts[part] = writer.finish();
      reaches[part] = std::move(reach);
    });
    if (reached != nullptr) *reached = stacked(std::move(reaches));
    product = {r.row_layout, p.column_layout, stacked(std::move(parts)), columns.ghosts};
    drop_unused_ghosts(product.local, product.ghosts);
  });
  return product;
}

// Sums that lie outside the pattern are left behind, and show when their column is next used.
bool refill_galerkin_product(const Communicator& comm, const Matrix& r, const Matrix& a,
                             const Matrix& p, const Pattern& reached, Matrix& product) {
  const GalerkinFactors factors(comm, r, a, p);
  const RowsWithGhosts& a_rows = factors.a;
  const RowsWithGhosts& p_rows = factors.p;
  bool fits = false;
  comm.agree([&] {
    Csr<double>& to = product.local;
    const LocalIndex own = to.own_columns;
    std::vector<LocalIndex> ghost_columns(product.ghosts.size());
    for (LocalIndex g = 0; g < std::ssize(p_rows.ghosts()); ++g) {
      const auto found = std::ranges::lower_bound(product.ghosts, p_rows.ghosts()[g]);
      if (found == product.ghosts.end() || *found != p_rows.ghosts()[g]) continue;
      ghost_columns[found - product.ghosts.begin()] = own + g;
    }
    const auto refill_rows = [&](LocalIndex first, LocalIndex end) {
      HostArray<double> ra = zeroed_array<double>(a_rows.column_count());
      HostArray<double> rap(p_rows.column_count() + ShortRow::spare_columns, 0.0);
      const auto sum_for = [&](LocalIndex j) -> double& {
        return rap[j < own ? j : ghost_columns[j - own]];
      };
      const auto bits = [](double sum) { return std::bit_cast<std::uint64_t>(sum); };
      std::uint64_t seen = 0;
      for (LocalIndex i = first; i < end; ++i) {
        for (const LocalIndex j : to.columns_of(i)) seen |= bits(sum_for(j));
        for (Offset k = r.local.pointers[i]; k < r.local.pointers[i + 1]; ++k) {
          a_rows.prefetch(r.local.columns, k, a_lead);
          scatter_row(r.local.values[k], a_rows[r.local.columns[k]], ra.data());
        }
        for (Offset k = reached.pointers[i]; k < reached.pointers[i + 1]; ++k) {
          const LocalIndex j = reached.columns[k];
          const double weight = std::exchange(ra[j], 0.0);
          if (factors.short_p.empty()) {
            p_rows.prefetch(reached.columns, k, p_lead);
            scatter_row(weight, p_rows[j], rap.data());
            continue;
          }
          factors.prefetch_short(reached.columns, k);
          const ShortRow& row = factors.short_p[j];
#pragma GCC unroll 4
          for (int m = 0; m < ShortRow::width; ++m) rap[row.columns[m]] += weight * row.values[m];
        }
        for (Offset k = to.pointers[i]; k < to.pointers[i + 1]; ++k) {
          to.values[k] = std::exchange(sum_for(to.columns[k]), 0.0);
        }
      }
      for (const double sum : rap) seen |= bits(sum);
      return seen == 0;
    };
    fits = split_coarse_rows(r.local, a.local).all(refill_rows);
  });
  return comm.all(fits);
}

}  // namespace echelon::multigrid
