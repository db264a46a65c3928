#pragma once

#include "solvers/backend/buffer.hpp"
#include "solvers/cuda/cusparse_api.hpp"
#include "solvers/cuda/launcher.hpp"
#include "solvers/sparse/csr.hpp"
#include "solvers/sparse/triangle.hpp"
#include "solvers/sparse/view.hpp"

// cuSPARSE's matrices and analyses, each with the memory that must live as long as it does. One
// column goes through SpMV and SpSV, and several through SpMM and SpSM.
namespace echelon::gpu {

// What every cuSPARSE operator works with. The references must outlive it.
struct CusparseContext {
  Device& device;
  const CusparseApi& api;
  Launcher& launcher;
  bool sliced_ell;
};

// A matrix with 32-bit indices, made row by row. Columns ascend within a row.
template <class T>
struct CompactRows {
  std::vector<std::int32_t> pointers{0};
  std::vector<std::int32_t> columns;
  std::vector<T> values;

  void add(LocalIndex column, T value) {
    columns.push_back(column);
    values.push_back(value);
  }
  void end_row() { pointers.push_back(static_cast<std::int32_t>(columns.size())); }
  LocalIndex rows() const { return static_cast<LocalIndex>(pointers.size() - 1); }
};

// Throws if the rows hold more entries than cuSPARSE's 32-bit indices are safe for.
void require_compact(Offset entries);

// Zeroed vectors with aligned columns.
template <class T>
class Scratch {
 public:
  Scratch(Device& device, LocalIndex rows, int columns)
      : stride_((Offset{rows} + 15) / 16 * 16), buffer_(device, stride_ * columns) {}
  View<T> view() const { return {buffer_.data(), stride_}; }

 private:
  Offset stride_;
  Buffer<T> buffer_;
};

// One descriptor for vectors of a fixed shape, wherever they are.
template <class T>
class DenseOperand {
 public:
  DenseOperand(const CusparseApi& api, LocalIndex rows, int columns)
      : api_(api), rows_(rows), columns_(columns) {}

  cusparseDnVecDescr_t vector(View<const T> at);
  cusparseDnMatDescr_t matrix(View<const T> at);

 private:
  const CusparseApi& api_;
  LocalIndex rows_;
  int columns_;
  Offset stride_ = 0;
  Owned<cusparseDnVecDescr_t> vector_;
  Owned<cusparseDnMatDescr_t> matrix_;
};

// It must have at least one entry.
template <class T>
class SparseOperand {
 public:
  SparseOperand(const CusparseContext& context, const CompactRows<T>& rows, LocalIndex width,
                bool sliced_ell);

  cusparseSpMatDescr_t get() const { return descriptor_.get(); }
  std::int64_t bytes() const { return offsets_.bytes() + columns_.bytes() + values_.bytes(); }

 private:
  Buffer<std::int32_t> offsets_;
  Buffer<std::int32_t> columns_;
  Buffer<T> values_;
  Owned<cusparseSpMatDescr_t> descriptor_;
};

enum class Update { assign, add, subtract };

// y = A x, y += A x or y -= A x.
template <class T>
class Multiplication {
 public:
  // The analysis gets x and y as examples, and may overwrite y.
  Multiplication(const CusparseContext& context, const CompactRows<T>& rows, LocalIndex width,
                 int columns, Update update, View<const T> x, View<T> y);

  void apply(View<const T> x, View<T> y);
  std::int64_t bytes() const { return a_.bytes(); }

 private:
  const CusparseApi& api_;
  int columns_;
  T alpha_;
  T beta_;
  cusparseSpMVAlg_t algorithm_;
  Buffer<std::byte> work_;
  SparseOperand<T> a_;
  DenseOperand<T> x_;
  DenseOperand<T> y_;
};

// x = A^-1 b for a triangle whose diagonal has been checked.
template <class T>
class Substitution {
 public:
  // Several columns must always come in the b and x that the analysis gets here.
  Substitution(const CusparseContext& context, const CompactRows<T>& rows, Triangle side,
               int columns, View<const T> b, View<T> x);

  void apply(View<const T> b, View<T> x);
  std::int64_t bytes() const { return a_.bytes(); }

 private:
  void analyse_for_vector(View<const T> b, View<T> x);
  void analyse_for_matrix(View<const T> b, View<T> x);

  Device& device_;
  const CusparseApi& api_;
  LocalIndex rows_;
  int columns_;
  T one_ = convert<T>(1.0);
  Buffer<std::byte> work_;  // every solve reads it, though none is given it
  SparseOperand<T> a_;
  DenseOperand<T> b_;
  DenseOperand<T> x_;
  Owned<cusparseSpSVDescr_t> for_vector_;
  Owned<cusparseSpSMDescr_t> for_matrix_;
};

// Zeroes the rows of each column, since cuSPARSE does not promise to ignore a NaN in its output.
template <class T>
void clear(Device& device, View<T> vectors, LocalIndex rows, int columns) {
  for (int c = 0; c < columns && rows > 0; ++c) device.zero(vectors[c], rows * sizeof(T));
}

}  // namespace echelon::gpu
