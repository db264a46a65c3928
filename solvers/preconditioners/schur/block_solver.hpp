#pragma once

#include <optional>

#include "solvers/backend/kernels.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/preconditioners/schur/field_split.hpp"
#include "solvers/preconditioners/schur/schur.hpp"

namespace echelon::schur {

// Calls use(the matrix in T).
template <class T, class Use>
void in_precision(const Communicator& comm, const Matrix& matrix, Use use) {
  if constexpr (std::is_same_v<T, double>) {
    use(matrix);
  } else {
    use(convert_matrix<T>(comm, matrix));
  }
}

// The preconditioner of one block, with all that it borrows.
template <class T>
class BlockSolver {
 public:
  BlockSolver(MakePreconditioner<T> make, int field) : make_(make), field_(field) {}

  // Takes the first of the choices that suits the matrix, or updates the last one taken.
  // Collective.
  void set_up(const PreconditionerTask<T>& outer, const FieldSplit& split, const Matrix& block,
              std::span<const PreconditionerOptions> choices) {
    const Communicator& comm = outer.device.comm();
    in_precision<T>(comm, block, [&](const HostMatrix<T>& matrix) {
      const auto product = [&]() -> Operator<T>& {
        if (!product_) product_ = make_product(outer.device, matrix, outer.columns);
        return *product_;
      };
      const PreconditionerTask<T> task{outer.device,  matrix,    product,  options_,
                                       outer.columns, outer.log, &levels_, outer.expects_updates};
      try {
        if (options_ != choices.front() || !update(task)) make_afresh(task, choices);
      } catch (const Error& error) {
        if (error.code() != ExitCode::numerical) throw;
        const Error common = comm.share(error);
        const auto row = common.row();
        throw(row ? common.in_row(split.origin_of(field_, *row)) : common)
            .at(field_ == 0 ? "schur's first block" : "schur's second block");
      }
    });
    kernels_ = &outer.device.template kernels<T>();
    launch_ = {.rows = block.local.rows(), .tasks = outer.columns};
  }

  void apply(View<const T> r, View<T> z) {
    if (map_) return map_->apply(r, z);
    kernels_->run(Copy<T>{r, z}, launch_);
  }

  std::string_view name() const { return name_in(preconditioner_names, options_.kind); }
  const std::vector<LevelSize>& levels() const { return levels_; }
  bool has_history() const { return map_ && map_->has_history(); }
  std::int64_t bytes_moved() const { return map_ ? map_->bytes_moved() : 0; }

 private:
  bool update(const PreconditionerTask<T>& task) {
    const HostMatrix<T>& matrix = task.matrix;
    if (!map_ || !task.expects_updates ||
        !task.device.comm().all(pattern_.pointers == matrix.local.pointers &&
                                pattern_.columns == matrix.local.columns &&
                                ghosts_ == matrix.ghosts)) {
      return false;
    }
    if (product_) product_->update(matrix);
    return map_->update(task);
  }

  void make_afresh(const PreconditionerTask<T>& task,
                   std::span<const PreconditionerOptions> choices) {
    map_.reset();
    product_.reset();
    if (task.expects_updates) {
      task.device.comm().agree([&] {
        pattern_ = task.matrix.local;
        ghosts_ = task.matrix.ghosts;
      });
    }
    for (const PreconditionerOptions& choice : choices) {
      options_ = choice;
      levels_.clear();
      try {
        map_ = make_(task);
        return;
      } catch (const Error& error) {
        if (error.code() != ExitCode::numerical || &choice == &choices.back()) throw;
      }
    }
  }

  MakePreconditioner<T> make_;
  int field_;
  PreconditionerOptions options_;
  Kernels<T>* kernels_ = nullptr;
  Launch launch_;
  std::vector<LevelSize> levels_;
  // Of the matrix, if updates are expected.
  Pattern pattern_;
  std::vector<GlobalIndex> ghosts_;
  std::unique_ptr<MatrixOperator<T>> product_;
  std::unique_ptr<Preconditioner<T>> map_;  // null for `none`
};

}  // namespace echelon::schur
