#pragma once

#include <cstdint>
#include <memory>

#include "solvers/backend/routines/ending.hpp"
#include "solvers/backend/sequel.hpp"
#include "solvers/sparse/rounding.hpp"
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
  // The sequel only reads y.
  virtual void apply_then(View<const T> x, View<T> y, const Sequel& sequel) {
    apply(x, y);
    sequel({});
  }
  // Here it applies this ending to y, unless the operator has done so as it stored each row.
  virtual void apply_and_end(View<const T> x, View<T> y, const Ending<T>& /*ending*/,
                             const Sequel& sequel) {
    apply(x, y);
    sequel({});
  }
  virtual bool works_in_place() const { return false; }
  // The least memory traffic of one apply on this rank, vectors included.
  virtual std::int64_t bytes_moved() const = 0;
};

// Passes every call on to another operator. `Base` is Operator<T> or derives from it.
template <class T, class Base = Operator<T>>
class Forwarding : public Base {
 public:
  void apply(View<const T> x, View<T> y) final { target().apply(x, y); }
  void apply_then(View<const T> x, View<T> y, const Sequel& sequel) final {
    target().apply_then(x, y, sequel);
  }
  void apply_and_end(View<const T> x, View<T> y, const Ending<T>& ending,
                     const Sequel& sequel) final {
    target().apply_and_end(x, y, ending, sequel);
  }
  bool works_in_place() const final { return target().works_in_place(); }
  std::int64_t bytes_moved() const final { return target().bytes_moved(); }

 private:
  virtual Operator<T>& target() const = 0;
};

template <class T>
struct HostMatrix;

// An operator that holds one matrix: a product or a triangular solve.
template <class T>
class MatrixOperator : public Operator<T> {
 public:
  // Takes new values in the same pattern, layouts and ghosts, with the refusals of a first set-up.
  // Work that Device::repeatable recorded must be recorded again. Collective.
  virtual void update(const HostMatrix<T>& matrix) = 0;
  // The same product in single precision, where that is cheaper than a set-up and no entry
  // overflows. Otherwise null. Collective.
  virtual std::unique_ptr<MatrixOperator<float>> rounded(Rounding /*how*/) const { return nullptr; }
};

}  // namespace echelon
