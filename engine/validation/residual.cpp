#include "engine/validation/residual.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/validation/precise_product.hpp"

namespace echelon {
namespace {

// A 2-norm kept as scale * sqrt(sum), so that no square overflows or underflows.
class ScaledNorm {
 public:
  void add(long double size) {
    if (size > scale_) {
      sum_ = 1 + sum_ * (scale_ / size) * (scale_ / size);
      scale_ = size;
      inverse_ = 1 / size;
    } else {
      sum_ += (size * inverse_) * (size * inverse_);
    }
  }
  long double largest() const { return scale_; }
  long double value() const { return scale_ * std::sqrt(sum_); }

 private:
  long double scale_ = 0;
  long double inverse_ = 0;
  long double sum_ = 0;
};

// Where numbers underflow, rounding errors are this large whatever their size.
long double smallest_step(Precision precision) {
  return precision == Precision::binary32 ? std::numeric_limits<float>::denorm_min()
                                          : std::numeric_limits<double>::denorm_min();
}

ResidualSizes over_all_ranks(const Communicator& comm, const ResidualSizes& mine) {
  ResidualSizes all;
  for (const ResidualSizes& part : comm.all_gather(mine)) {
    all.finite = all.finite && part.finite;
    all.largest = std::max(all.largest, part.largest);
    all.matrix_norm = std::max(all.matrix_norm, part.matrix_norm);
    all.x_largest = std::max(all.x_largest, part.x_largest);
    all.b_largest = std::max(all.b_largest, part.b_largest);
    all.norm = std::hypot(all.norm, part.norm);
    all.b_norm = std::hypot(all.b_norm, part.b_norm);
    all.rounding_norm = std::hypot(all.rounding_norm, part.rounding_norm);
    for (const auto norm :
         {&ResidualSizes::weighted_norm, &ResidualSizes::weighted_b_norm,
          &ResidualSizes::weighted_terms_norm, &ResidualSizes::weighted_rounding_norm}) {
      all.*norm = std::hypot(all.*norm, part.*norm);
    }
    all.longest_row = std::max(all.longest_row, part.longest_row);
    if (part.worst_ratio > all.worst_ratio) {
      all.worst_ratio = part.worst_ratio;
      all.worst_row = part.worst_row;
    }
  }
  return all;
}

}  // namespace

// With u = epsilon / 2, a real row costs one u for each entry, two for rounding the inputs, and up
// to five for the reciprocal of the diagonal and the product with it. A complex row has twice the
// operations in each of its two parts.
double rounding_factor(Precision precision, bool complex, Offset length) {
  const double epsilon = precision == Precision::binary32 ? std::numeric_limits<float>::epsilon()
                                                          : std::numeric_limits<double>::epsilon();
  return static_cast<double>(length + 4) * (complex ? 2 : 1) * epsilon;
}

template <class W>
ResidualSizes measure_residual(const Communicator& comm, const Claim& claim,
                               const HostMatrix<W>& as_read, const HostVectors<W>& x,
                               const HostVectors<W>& b, int column,
                               const HostVectors<W>* left_out) {
  ResidualSizes mine;
  for (const W value : x.column(column)) {
    mine.finite = mine.finite && is_finite(value);
    mine.x_largest = std::max<long double>(mine.x_largest, size_of(value));
  }
  const long double computation = smallest_step(claim.precision);
  // An unknown that underflows is off by one computation, which its row's diagonal multiplies.
  const bool x_is_computed = claim.computation.operation != Operation::spmv;
  ScaledNorm residuals;
  ScaledNorm targets;
  ScaledNorm bounds;
  std::array<ScaledNorm, 4> weighted;
  const bool weighs = claim.computation.operation == Operation::solve;
  precise_product<W>(comm, claim.computation, as_read, x.column(column), [&](const auto& piece) {
    for (LocalIndex i = 0; i < std::ssize(piece.values); ++i) {
      const RowSizes& row = piece.sizes[i];
      const Precise<W> target = to_eigen<long double>(b.column(column)[piece.first + i]);
      const W unmet = left_out != nullptr ? left_out->column(column)[piece.first + i] : W{};
      const long double residual =
          std::abs(target - to_eigen<long double>(unmet) - piece.values[i]);
      const long double bound = rounding_factor(claim.precision, is_complex<W>, row.length) *
                                    (row.terms + std::abs(target)) +
                                computation * (2 * static_cast<long double>(row.length) + 4 +
                                               (x_is_computed ? row.entries : 0));
      mine.finite = mine.finite && std::isfinite(residual) && std::isfinite(bound);
      residuals.add(residual);
      targets.add(std::abs(target));
      bounds.add(bound);
      if (weighs && row.largest > 0) {
        const long double weight = 1 / static_cast<long double>(row.largest);
        const std::array sizes{residual, std::abs(target), row.terms, bound};
        for (std::size_t k = 0; k < sizes.size(); ++k) weighted[k].add(weight * sizes[k]);
      }
      mine.matrix_norm = std::max(mine.matrix_norm, row.entries);
      mine.longest_row = std::max(mine.longest_row, row.length);
      if (residual > mine.worst_ratio * bound) {
        mine.worst_ratio = residual / bound;
        mine.worst_row = b.layout.to_global(piece.first + i);
      }
    }
  });
  mine.largest = residuals.largest();
  mine.norm = residuals.value();
  mine.b_largest = targets.largest();
  mine.b_norm = targets.value();
  mine.rounding_norm = bounds.value();
  mine.weighted_norm = weighted[0].value();
  mine.weighted_b_norm = weighted[1].value();
  mine.weighted_terms_norm = weighted[2].value();
  mine.weighted_rounding_norm = weighted[3].value();
  return over_all_ranks(comm, mine);
}

#define INSTANTIATE(W)                                                                             \
  template ResidualSizes measure_residual(const Communicator&, const Claim&, const HostMatrix<W>&, \
                                          const HostVectors<W>&, const HostVectors<W>&, int,       \
                                          const HostVectors<W>*);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
