#pragma once

#include <optional>

#include "solvers/backend/vectors.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/preconditioners/common/task.hpp"

namespace echelon {

// What a solver builds its preconditioners from.
template <class T>
struct PreconditionerSource {
  Device& device;
  const HostMatrix<T>& matrix;
  // Gives the system's product, with the current values. Empty if the matrix is not the system's.
  std::function<std::shared_ptr<MatrixOperator<T>>()> system_product;
  int columns;
  Log& log;
  bool expects_updates;
  FactorHints<T> hints;
  // If the matrix is a reduction of the system's, its E.
  const HostMatrix<T>* row_operations = nullptr;
};

// A preconditioner with all that it borrows, so that it stays the same map when the system's matrix
// changes. Members that take a source or apply the map are collective.
template <class T>
class BuiltPreconditioner {
 public:
  BuiltPreconditioner(const PreconditionerSource<T>& source, const PreconditionerOptions& options);

  // As Preconditioner::update, and also false for a source of another pattern.
  bool update(const PreconditionerSource<T>& source);
  // Says that the system's matrix has changed without it.
  void keep() { foreign_ = true; }

  const PreconditionerOptions& options() const { return options_; }
  Operator<T>* map() const { return whole_ ? whole_.get() : map_.get(); }  // null for `none`
  const std::vector<LevelSize>& levels() const { return levels_; }
  const FactorFacts* factor_facts() const { return map_ ? map_->factor_facts() : nullptr; }
  bool borrows(const Operator<T>& product) const { return product_.get() == &product; }
  // Whether it was built from another matrix than the system's present one.
  bool is_foreign() const { return foreign_; }

  // z = M^-1 r, for r of any scale, with the sign of the matrix's inverse.
  HostVectors<T> applied_to(const HostVectors<T>& r);
  // Tells this map from others, under any layout. Empty for a simple one of the system's own
  // matrix, which is the same in every release.
  std::vector<double> fingerprint();

 private:
  PreconditionerTask<T> task_for(const PreconditionerSource<T>& source);
  void put_row_operations_first(const PreconditionerSource<T>& source);

  Device& device_;
  Layout layout_;
  int columns_;
  PreconditionerOptions options_;
  bool foreign_;
  std::optional<std::uint64_t> pattern_;  // the hash of a source that is not the system's matrix
  std::vector<LevelSize> levels_;
  std::shared_ptr<MatrixOperator<T>> product_;  // if the map uses one
  std::unique_ptr<Preconditioner<T>> map_;
  std::unique_ptr<Operator<T>> whole_;  // `map_` after the row operations, if there are any
  std::unique_ptr<Vectors<T>> r_;
  std::unique_ptr<Vectors<T>> z_;
  std::vector<double> fingerprint_;  // once it has been asked for
};

}  // namespace echelon
