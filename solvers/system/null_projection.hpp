#pragma once

#include <memory>

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/distributed/sums.hpp"
#include "solvers/system/null_vectors.hpp"

namespace echelon {

// Takes the null vectors' part out of vectors in back-end memory. Its cost follows the entries of
// the null vectors, however many those are.
template <class T>
class NullProjection {
 public:
  // It keeps no reference to `null`, and does not communicate.
  NullProjection(Device& device, const Layout& layout, const NullVectors<Wide<T>>& null,
                 int columns);

  int count() const { return count_; }

  // x -= Q Q^H x, and r -= U Q^H r, in the columns that the gate opens. Collective.
  void from_answer(View<T> x, const std::int32_t* gate) { subtract(rows_.values, x, x, gate); }
  void from_residual(View<T> r, const std::int32_t* gate) { subtract(directions_, r, r, gate); }
  // y -= U Q^H r. Collective.
  void subtract_part(View<const T> r, View<T> y) { subtract(directions_, r, y, nullptr); }

  // The product followed by from_residual. It must not outlive either.
  std::unique_ptr<Operator<T>> after(Operator<T>& product);

 private:
  struct Rows {
    Rows() = default;
    Rows(Device& device, const Csr<Wide<T>>& rows)
        : count(rows.rows()),
          pointers(device, rows.pointers),
          columns(device, rows.columns),
          values(device, rows.values) {}

    LocalIndex count = 0;
    Buffer<Offset> pointers;
    Buffer<LocalIndex> columns;
    Buffer<Wide<T>> values;
  };

  void subtract(const Buffer<Wide<T>>& along, View<const T> of, View<T> from,
                const std::int32_t* gate);

  Kernels<T>& kernels_;
  int columns_;
  int count_;
  Rows rows_;
  Buffer<Wide<T>> directions_;
  // A piece is one vector's entries in one summation block, so no layout changes its sum.
  Rows pieces_;
  Buffer<Offset> first_pieces_;
  Buffer<Wide<T>> products_;
  Sums totals_;
};

}  // namespace echelon
