#pragma once

#include <memory>
#include <span>

#include "solvers/backend/routine_list.hpp"
#include "solvers/backend/sequel.hpp"
#include "solvers/sparse/rounding.hpp"
#include "solvers/sparse/triangle.hpp"
#include "solvers/sparse/view.hpp"

// What a back end supplies for one scalar type. Nothing here communicates, and no kernel returns a
// number to the host. Ghost g of column c is at ghosts[g * columns + c].
namespace echelon {

// One rank's rows of a matrix, in a format of the back end's choice.
class LocalRows {
 public:
  virtual ~LocalRows() = default;

  // True if, until it is given null, it will call the sequel as it finishes rows.
  virtual bool set_sequel(const Sequel* /*sequel*/) { return false; }
  virtual std::int64_t matrix_bytes() const = 0;

  // Has the sequel follow the rows that `work` computes.
  template <class Work>
  void follow(Work work, const Sequel& sequel) {
    const bool follows = set_sequel(&sequel);
    try {
      work();
    } catch (...) {
      set_sequel(nullptr);
      throw;
    }
    set_sequel(nullptr);
    if (!follows) sequel({});
  }
};

template <class T>
class LocalProduct : public LocalRows {
 public:
  // Rows that read no ghost, and then all the others.
  virtual void interior(View<const T> x, View<T> y) = 0;
  virtual void boundary(View<const T> x, const T* ghosts, View<T> y) = 0;
  // True if, until it is given null, it will end its rows so.
  virtual bool set_ending(const Ending<T>* /*ending*/) { return false; }
  // Takes new values in the same pattern. If the format cannot hold them, it is spoilt and says
  // false, and the caller makes a new one.
  virtual bool refill(const Csr<T>& /*matrix*/) { return false; }
  // As for MatrixOperator.
  virtual std::unique_ptr<LocalProduct<float>> rounded(Rounding /*how*/) const { return nullptr; }
};

// One rank's rows of a triangle, in stages. A row depends only on rows that stand before it in
// `rows`, and on ghosts that have arrived when its stage starts.
struct StagedRows {
  Triangle side = Triangle::lower;
  HostArray<LocalIndex> rows;
  std::vector<LocalIndex> stage_starts{
      0};                               // positions in `rows`, and its end; a stage may be empty
  std::vector<LocalIndex> ghost_slots;  // where each of the matrix's ghosts arrives
  // In an ordering by compact blocks, the rows with which they begin. Only speed depends on it.
  std::vector<LocalIndex> block_starts;

  int stage_count() const { return static_cast<int>(stage_starts.size() - 1); }
  // A column of the triangle as an Operand numbers it.
  LocalIndex arrival_column(LocalIndex column) const {
    const auto own = static_cast<LocalIndex>(rows.size());
    return column < own ? column : own + ghost_slots[column - own];
  }
  std::span<const LocalIndex> rows_of(int stage) const {
    return {rows.data() + stage_starts[stage], rows.data() + stage_starts[stage + 1]};
  }
};

template <class T>
class LocalTriangle : public LocalRows {
 public:
  // A solve calls this for every stage, in order.
  virtual void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) = 0;
  // Whether b and x may be one.
  virtual bool works_in_place() const { return false; }
  // As for LocalProduct.
  virtual bool refill(const Csr<T>& /*triangle*/) { return false; }
};

struct LocalFactor;
template <class T>
class LocalFronts;

template <class T>
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual void run(const AnyRoutine<T>& routine, const Launch& launch) = 0;

  // Neither keeps a reference to its arguments.
  virtual std::unique_ptr<LocalProduct<T>> make_product(const Csr<T>& matrix, int columns) = 0;
  virtual std::unique_ptr<LocalTriangle<T>> make_triangle(const Csr<T>& triangle,
                                                          const StagedRows& order, int columns) = 0;
  virtual std::unique_ptr<LocalFronts<T>> make_fronts(std::shared_ptr<const LocalFactor> factor,
                                                      int columns) = 0;
};

}  // namespace echelon
