// Reads PETSc's matrices: what they hold, and whether that has changed.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "bindings/petsc/arrays.hpp"
#include "bindings/petsc/calls.hpp"

namespace echelon::petsc {

// This rank's view of a matrix at one time. All is zero for no matrix.
struct MatrixVersion {
  PetscObjectId id = 0;
  PetscObjectState pattern = 0;
  // A hash where the values can be read, since a program may write to them behind PETSc's back or
  // assemble the same ones again. Otherwise PETSc's count of changes.
  std::uint64_t values = 0;
  // A conversion may drop zeros, so `pattern` holds only for a matrix that needs none.
  bool converted = false;

  bool operator==(const MatrixVersion&) const = default;
};

// Refuses a matrix that has no entries to read, such as a shell. `advice` ends that message.
PetscErrorCode version_of(Mat matrix, const char* advice, MatrixVersion& version);

// This rank's rows of a matrix as CSR with global columns. The matrix must outlive it unchanged.
class MatrixRows {
 public:
  enum class Parts { all, values };

  MatrixRows() = default;
  MatrixRows(const MatrixRows&) = delete;
  MatrixRows& operator=(const MatrixRows&) = delete;
  ~MatrixRows();

  // Collective, and once only.
  PetscErrorCode read(Mat matrix, Parts parts);
  const echelon_matrix* get() const { return &rows_; }
  bool finite() const;

 private:
  // The arrays that a sequential AIJ matrix has lent.
  struct Block {
    Mat matrix = nullptr;
    PetscInt rows = 0;
    const PetscInt* pointers = nullptr;
    const PetscInt* columns = nullptr;
    const PetscScalar* values = nullptr;

    PetscErrorCode borrow(Mat from);
    PetscErrorCode give_back();
  };

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  template <class T>
  using Array = std::unique_ptr<T[], Free>;

  PetscErrorCode merge_blocks(Mat aij, Parts parts);

  Mat converted_ = nullptr;
  Block own_;     // the columns of this rank's rows
  Block others_;  // the rest, numbered in their global order
  Array<PetscInt> pointers_;
  Array<PetscInt> columns_;
  Array<PetscScalar> values_;
  echelon_matrix rows_{};
};

}  // namespace echelon::petsc
