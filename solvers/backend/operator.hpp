#pragma once

#include <cstdint>

#include "solvers/backend/sequel.hpp"
#include "solvers/sparse/view.hpp"

namespace echelon {

// A linear map across all ranks, set up once for a fixed number of columns: a product, a
// triangular solve or a preconditioner.
template <class T>
class Operator {
 public:
  virtual ~Operator() = default;

  // Enqueues y = Op(x). The two must not overlap, unless they are one and it works in place.
  // Collective.
  virtual void apply(View<const T> x, View<T> y) = 0;
  virtual void apply_then(View<const T> x, View<T> y, const Sequel& sequel) {
    apply(x, y);
    sequel({});
  }
  virtual bool works_in_place() const { return false; }
  // The least memory traffic of one apply on this rank, vectors included.
  virtual std::int64_t bytes_moved() const = 0;
};

}  // namespace echelon
