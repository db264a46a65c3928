#include "bindings/petsc/matrices.hpp"

#include <petsc/private/petscimpl.h>
#include <sys/mman.h>
#include <xxhash.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <tuple>

namespace echelon::petsc {
namespace {

enum class Storage { sequential_aij, parallel_aij, other };

// Subclasses, such as AIJ on a GPU, count as AIJ.
PetscErrorCode storage_of(Mat matrix, Storage& storage) {
  PetscBool sequential = PETSC_FALSE;
  PetscBool parallel = PETSC_FALSE;
  PetscCall(PetscObjectBaseTypeCompare(object(matrix), MATSEQAIJ, &sequential));
  PetscCall(PetscObjectBaseTypeCompare(object(matrix), MATMPIAIJ, &parallel));
  storage = sequential ? Storage::sequential_aij
            : parallel ? Storage::parallel_aij
                       : Storage::other;
  return success;
}

template <class T>
void mix_into(std::uint64_t& hash, const T* items, std::size_t count = 1) {
  hash = XXH3_64bits_withSeed(items, count * sizeof(T), hash);
}

PetscErrorCode mix_aij_values(Mat block, std::uint64_t& hash) {
  MatInfo info;
  const PetscScalar* values = nullptr;
  PetscCall(MatGetInfo(block, MAT_LOCAL, &info));
  PetscCall(MatSeqAIJGetArrayRead(block, &values));
  mix_into(hash, values, static_cast<std::size_t>(info.nz_used));
  PetscCall(MatSeqAIJRestoreArrayRead(block, &values));
  return success;
}

// PETSc does not count a change to a part as a change to the nest or the transpose that holds it.
PetscErrorCode mix_contents(Mat matrix, const char* advice, std::uint64_t& hash) {
  MatType name = nullptr;
  Storage storage{};
  PetscObjectId id = 0;
  PetscObjectState state = 0;
  PetscCall(MatGetType(matrix, &name));
  PetscCall(storage_of(matrix, storage));
  PetscCall(PetscObjectGetId(object(matrix), &id));
  PetscCall(MatGetNonzeroState(matrix, &state));
  mix_into(hash, &id);
  mix_into(hash, &state);

  const std::string_view type = name != nullptr ? name : "";
  const MPI_Comm comm = PetscObjectComm(object(matrix));
  if (storage != Storage::other) {
    PetscBool assembled = PETSC_FALSE;
    PetscCall(MatAssembled(matrix, &assembled));
    PetscCheck(assembled, comm, PETSC_ERR_ARG_WRONGSTATE, "Echelon needs an assembled matrix");
    if (storage == Storage::sequential_aij) return mix_aij_values(matrix, hash);
    Mat own = nullptr;
    Mat others = nullptr;
    PetscCall(MatMPIAIJGetSeqAIJ(matrix, &own, &others, nullptr));
    PetscCall(mix_aij_values(own, hash));
    return mix_aij_values(others, hash);
  }

  PetscCall(PetscObjectStateGet(object(matrix), &state));
  mix_into(hash, &state);
  if (type == MATNEST) {
    PetscInt rows = 0;
    PetscInt columns = 0;
    Mat** parts = nullptr;
    PetscCall(MatNestGetSubMats(matrix, &rows, &columns, &parts));
    for (PetscInt i = 0; i < rows; ++i) {
      for (Mat part : std::span(parts[i], columns)) {
        if (part != nullptr) PetscCall(mix_contents(part, advice, hash));
      }
    }
    return success;
  }
  if (type == "transpose" || type == "hermitiantranspose") {
    Mat inner = nullptr;
    PetscCall(
        (type == "transpose" ? MatTransposeGetMat : MatHermitianTransposeGetMat)(matrix, &inner));
    return mix_contents(inner, advice, hash);
  }
  // PETSc would convert any other type too, with one product for each column.
  PetscBool has_rows = PETSC_FALSE;
  PetscCall(MatHasOperation(matrix, MATOP_GET_ROW, &has_rows));
  PetscCheck(has_rows || type == MATIS || type.ends_with("sell"), comm, PETSC_ERR_SUP,
             "Echelon needs the entries of a matrix, and one of type %s has none to read. %s", name,
             advice);
  return success;
}

// On huge pages where it is large, since small ones take longer to fault in than to fill.
template <class T>
T* allocate(PetscInt count) {
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t bytes = (static_cast<std::size_t>(count) + 1) * sizeof(T);
  const bool large = bytes >= huge_page;
  const std::size_t rounded = (bytes + huge_page - 1) / huge_page * huge_page;
  void* const memory = large ? std::aligned_alloc(huge_page, rounded) : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  if (large) madvise(memory, rounded, MADV_HUGEPAGE);
  return static_cast<T*>(memory);
}

}  // namespace

PetscErrorCode version_of(Mat matrix, const char* advice, MatrixVersion& version) {
  version = {};
  if (matrix == nullptr) return success;
  Storage storage{};
  PetscCall(storage_of(matrix, storage));
  version.converted = storage == Storage::other;
  PetscCall(PetscObjectGetId(object(matrix), &version.id));
  PetscCall(MatGetNonzeroState(matrix, &version.pattern));
  return mix_contents(matrix, advice, version.values);
}

PetscErrorCode MatrixRows::Block::borrow(Mat from) {
  PetscBool done = PETSC_FALSE;
  PetscCall(MatGetRowIJ(from, 0, PETSC_FALSE, PETSC_FALSE, &rows, &pointers, &columns, &done));
  PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "The matrix does not give Echelon its pattern");
  PetscCall(MatSeqAIJGetArrayRead(from, &values));
  matrix = from;
  return success;
}

PetscErrorCode MatrixRows::Block::give_back() {
  if (matrix == nullptr) return success;
  PetscBool done = PETSC_FALSE;
  PetscCall(MatSeqAIJRestoreArrayRead(matrix, &values));
  return MatRestoreRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &pointers, &columns, &done);
}

MatrixRows::~MatrixRows() {
  std::ignore = own_.give_back();
  std::ignore = others_.give_back();
  std::ignore = MatDestroy(&converted_);
}

PetscErrorCode MatrixRows::read(Mat matrix, Parts parts) {
  constexpr PetscInt largest_node = 32;
  PetscInt columns = 0;
  PetscInt block_size = 1;
  Storage storage{};
  PetscCall(MatGetSize(matrix, nullptr, &columns));
  PetscCall(MatGetBlockSize(matrix, &block_size));
  PetscCall(storage_of(matrix, storage));
  if (storage == Storage::other) {
    PetscCall(MatConvert(matrix, MATAIJ, MAT_INITIAL_MATRIX, &converted_));
    matrix = converted_;
    PetscCall(storage_of(matrix, storage));
  }
  rows_ = {.columns = columns,
           .pointer_type = index_type,
           .index_type = index_type,
           .scalar = scalar_type,
           .block_size = static_cast<std::int32_t>(block_size <= largest_node ? block_size : 1)};
  if (storage == Storage::parallel_aij) return merge_blocks(matrix, parts);

  PetscCall(own_.borrow(matrix));
  rows_.rows = own_.rows;
  rows_.nonzeros = own_.pointers[own_.rows];
  rows_.values = own_.values;
  if (parts == Parts::all) {
    rows_.pointers = own_.pointers;
    rows_.indices = own_.columns;
  }
  return success;
}

// Each row comes out in the order of its columns, which spares Echelon a sort.
PetscErrorCode MatrixRows::merge_blocks(Mat aij, Parts parts) {
  Mat own = nullptr;
  Mat others = nullptr;
  const PetscInt* global_column = nullptr;
  PetscInt first_own = 0;
  PetscCall(MatMPIAIJGetSeqAIJ(aij, &own, &others, &global_column));
  PetscCall(MatGetOwnershipRangeColumn(aij, &first_own, nullptr));
  PetscCall(own_.borrow(own));
  PetscCall(others_.borrow(others));

  const PetscInt rows = own_.rows;
  const PetscInt64 nonzeros = PetscInt64{own_.pointers[rows]} + others_.pointers[rows];
  PetscInt count = 0;
  PetscCall(PetscIntCast(nonzeros, &count));
  values_.reset(allocate<PetscScalar>(count));
  if (parts == Parts::all) {
    pointers_.reset(allocate<PetscInt>(rows + 1));
    columns_.reset(allocate<PetscInt>(count));
    for (PetscInt i = 0; i <= rows; ++i) pointers_[i] = own_.pointers[i] + others_.pointers[i];
  }

  // Most rows have no other entry, so the own block is copied in long runs.
  PetscInt own_done = 0;
  const auto copy_own_until = [&](PetscInt end, PetscInt others_done) {
    const PetscInt place = own_done + others_done;
    std::copy(own_.values + own_done, own_.values + end, &values_[place]);
    if (columns_) {
      std::transform(own_.columns + own_done, own_.columns + end, &columns_[place],
                     [first_own](PetscInt j) { return j + first_own; });
    }
    own_done = end;
  };
  for (PetscInt i = 0; i < rows; ++i) {
    for (PetscInt k = others_.pointers[i]; k < others_.pointers[i + 1]; ++k) {
      const PetscInt column = global_column[others_.columns[k]];
      copy_own_until(own_.pointers[column < first_own ? i : i + 1], k);
      values_[own_done + k] = others_.values[k];
      if (columns_) columns_[own_done + k] = column;
    }
  }
  copy_own_until(own_.pointers[rows], others_.pointers[rows]);

  rows_.rows = rows;
  rows_.nonzeros = nonzeros;
  rows_.pointers = pointers_.get();
  rows_.indices = columns_.get();
  rows_.values = values_.get();
  return success;
}

bool MatrixRows::finite() const {
  const std::span values(static_cast<const PetscScalar*>(rows_.values), rows_.nonzeros);
  return std::ranges::none_of(values, [](PetscScalar a) { return PetscIsInfOrNanScalar(a); });
}

}  // namespace echelon::petsc
