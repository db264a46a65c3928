#include "engine/validation/residual.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/threads.hpp"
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
  long double value() const { return scale_ * std::sqrt(sum_); }

 private:
  long double scale_ = 0;
  long double inverse_ = 0;
  long double sum_ = 0;
};

class PlainNorm {
 public:
  void add(double size) { sum_ += size * size; }
  long double value() const { return std::sqrt(sum_); }

 private:
  double sum_ = 0;
};

// The sizes of one row.
template <class R>
struct RowFigures {
  R residual;
  R target;  // |b_i|
  R terms;
  R entries;
  R largest;
};

// Whether the row's figures, their ratios and the squares of those are all far within the range of
// a double, in which they are several times faster to add up.
bool is_moderate(const RowFigures<double>& row, const RowFigures<long double>& exact) {
  const auto within = [](double size) { return size >= 1e-60 && size <= 1e60; };
  return (within(row.residual) || exact.residual == 0) &&
         (within(row.target) || exact.target == 0) && within(row.terms) && within(row.entries) &&
         within(row.largest);
}

// Adds up rows in the type R.
template <class R, class Norm>
class RowTally {
 public:
  void add(const RowFigures<R>& row, R bound, LocalIndex index, bool weighs) {
    finite_ = finite_ && std::isfinite(row.residual) && std::isfinite(bound);
    residuals_.add(row.residual);
    targets_.add(row.target);
    bounds_.add(bound);
    if (weighs && row.largest > 0) {
      const R weight = 1 / row.largest;
      weighted_[0].add(weight * row.residual);
      weighted_[1].add(weight * row.target);
      weighted_[2].add(weight * row.terms);
      weighted_[3].add(weight * bound);
    }
    largest_ = std::max(largest_, row.residual);
    b_largest_ = std::max(b_largest_, row.target);
    matrix_norm_ = std::max(matrix_norm_, row.entries);
    if (row.residual > worst_ratio_ * bound) {
      worst_ratio_ = row.residual / bound;
      worst_row_ = index;
    }
  }

  ResidualSizes sizes(const Layout& layout) const {
    return {.finite = finite_,
            .largest = largest_,
            .matrix_norm = matrix_norm_,
            .b_largest = b_largest_,
            .norm = residuals_.value(),
            .b_norm = targets_.value(),
            .rounding_norm = bounds_.value(),
            .weighted_norm = weighted_[0].value(),
            .weighted_b_norm = weighted_[1].value(),
            .weighted_terms_norm = weighted_[2].value(),
            .weighted_rounding_norm = weighted_[3].value(),
            .worst_row = worst_ratio_ > 0 ? layout.to_global(worst_row_) : 0,
            .worst_ratio = worst_ratio_};
  }

 private:
  bool finite_ = true;
  Norm residuals_;
  Norm targets_;
  Norm bounds_;
  std::array<Norm, 4> weighted_;
  R largest_ = 0;
  R b_largest_ = 0;
  R matrix_norm_ = 0;
  R worst_ratio_ = 0;
  LocalIndex worst_row_ = 0;
};

// Where numbers underflow, rounding errors are this large whatever their size.
long double smallest_step(Precision precision) {
  return precision == Precision::binary32 ? std::numeric_limits<float>::denorm_min()
                                          : std::numeric_limits<double>::denorm_min();
}

ResidualSizes joined(std::span<const ResidualSizes> parts) {
  ResidualSizes all;
  for (const ResidualSizes& part : parts) {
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

template <class W>
ResidualSizes sizes_of_operand(std::span<const W> x) {
  return joined(split_evenly(x.size()).map([x](std::size_t first, std::size_t end) {
    bool finite = true;
    double largest = 0;
    for (const W value : x.subspan(first, end - first)) {
      finite = finite && is_finite(value);
      largest = std::max(largest, size_of(value));
    }
    return ResidualSizes{.finite = finite, .x_largest = largest};
  }));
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
  const long double step = smallest_step(claim.precision);
  // Beside the rounding of a moderate row, a double's underflow is nothing, and slow to compute.
  const double moderate_step = claim.precision == Precision::binary32 ? step : 0;
  // An unknown that underflows is off by one step, which its row's diagonal multiplies.
  const bool x_is_computed = claim.computation.operation != Operation::spmv;
  const auto bound_of = [&]<class R>(const RowFigures<R>& row, Offset length, R underflow) {
    return rounding_factor(claim.precision, is_complex<W>, length) * (row.terms + row.target) +
           underflow * (2 * static_cast<R>(length) + 4 + (x_is_computed ? row.entries : 0));
  };
  const bool weighs = claim.computation.operation == Operation::solve;
  const std::span<const W> targets = b.column(column);
  // Each piece is added up by itself, so that the threads change no sum.
  std::vector<ResidualSizes> parts((targets.size() + piece_rows - 1) / piece_rows);
  precise_product<W>(comm, claim.computation, as_read, x.column(column), [&](const auto& piece) {
    RowTally<double, PlainNorm> moderate;
    RowTally<long double, ScaledNorm> extreme;
    Offset longest_row = 0;
    for (LocalIndex i = 0; i < std::ssize(piece.values); ++i) {
      const LocalIndex index = piece.first + i;
      const RowSizes& row = piece.sizes[i];
      const Precise<W> target = to_eigen<long double>(targets[index]);
      const W unmet = left_out != nullptr ? left_out->column(column)[index] : W{};
      const RowFigures<long double> exact{
          std::abs(target - to_eigen<long double>(unmet) - piece.values[i]), std::abs(target),
          row.terms, row.entries, row.largest};
      const RowFigures<double> rounded{
          static_cast<double>(exact.residual), static_cast<double>(exact.target),
          static_cast<double>(exact.terms), static_cast<double>(exact.entries), row.largest};
      if (is_moderate(rounded, exact)) {
        moderate.add(rounded, bound_of(rounded, row.length, moderate_step), index, weighs);
      } else {
        extreme.add(exact, bound_of(exact, row.length, step), index, weighs);
      }
      longest_row = std::max(longest_row, row.length);
    }
    ResidualSizes& part = parts[piece.first / piece_rows];
    part = joined(std::array{moderate.sizes(b.layout), extreme.sizes(b.layout)});
    part.longest_row = longest_row;
  });
  parts.push_back(sizes_of_operand(x.column(column)));
  return joined(comm.all_gather(joined(parts)));
}

#define INSTANTIATE(W)                                                                             \
  template ResidualSizes measure_residual(const Communicator&, const Claim&, const HostMatrix<W>&, \
                                          const HostVectors<W>&, const HostVectors<W>&, int,       \
                                          const HostVectors<W>*);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
