#include "solvers/preconditioners/multigrid/amg.hpp"

#include <fmt/ranges.h>

#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/multigrid/coarse_layout.hpp"
#include "solvers/preconditioners/multigrid/finest.hpp"
#include "solvers/preconditioners/multigrid/level.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace multigrid {
namespace {

// A cycle's rounding error grows as the square root of the condition number, of which the spread
// of the diagonal is a factor. Beyond this, rounding in a stiff inclusion can outweigh the soft
// matter that holds it, and the cycle is then no longer definite.
constexpr double widest_single_spread = 1e6;
// A dominated row, such as a boundary's row of the identity, adds nothing to that. Its diagonal
// entry only has to be within this factor of the others, to stay in range.
constexpr double widest_single_range = 0x1p60;

bool fits_single_precision(const Couplings& couplings) {
  const double unit = couplings.largest_tied_diagonal;
  return unit / widest_single_spread <= couplings.smallest_tied_diagonal &&
         unit / widest_single_range <= couplings.smallest_diagonal &&
         couplings.largest_diagonal / widest_single_range <= unit;
}

std::string summary_of(const Plan& plan) {
  std::vector<GlobalIndex> rows(plan.levels.size());
  std::ranges::transform(plan.levels, rows.begin(), &LevelSize::rows);
  return fmt::format("amg has {} level{} of {} rows, and operator complexity {:.2f}{}", rows.size(),
                     rows.size() == 1 ? "" : "s", fmt::join(rows, ", "),
                     operator_complexity(plan.levels),
                     plan.single ? "; its cycle is in single precision" : "");
}

template <class T>
class Hierarchy final : public Forwarding<T, Preconditioner<T>> {
 public:
  explicit Hierarchy(const PreconditionerTask<T>& task)
      : plan_{task.device, task.options.multigrid, task.columns, task.expects_updates},
        nodes_(nodes_for(task.device.comm(), plan_.options, task.matrix)) {
    const Communicator& comm = task.device.comm();
    Matrix copy;
    const Matrix& a = finest_matrix(comm, task.matrix, nodes_, copy);
    const Layout& outer = task.matrix.row_layout;
    in_place_ = a.row_layout == outer && nodes_.is_interleaved();
    const Unknowns unknowns = finest_unknowns(task.device, plan_.options, nodes_, a);
    Couplings couplings(comm, a, strength_threshold);
    plan_for(task, couplings);

    const auto cycle_in = [&]<class C>(Level<C>*& finest,
                                       Operator<C>* product) -> OperatorPointer<C> {
      auto level =
          std::make_unique<Level<C>>(plan_, a, std::move(couplings), unknowns, product, Descent{});
      finest = level.get();
      if (in_place_) return level;
      const HostMatrix<C> back = from_finest<C>(nodes_, a.row_layout, outer);
      auto in = make_product(task.device, transposed(comm, back, false), task.columns);
      auto out = make_product(task.device, back, task.columns);
      return between<C>(plan_, std::move(in), std::move(level), std::move(out), a.row_layout);
    };
    if constexpr (std::is_same_v<T, double>) {
      if (plan_.single) {
        auto rounding = std::make_unique<InOtherPrecision<T, float>>(
            task.device, outer, task.columns,
            cycle_in(finest_in_single_, static_cast<Operator<float>*>(nullptr)), plan_.scale);
        rounding_ = rounding.get();
        whole_ = std::move(rounding);
      }
    }
    if (!whole_) whole_ = cycle_in(finest_, in_place_ ? &task.product() : nullptr);
    task.log.note(summary_of(plan_));
    if (task.levels != nullptr) *task.levels = plan_.levels;
  }

  bool update(const PreconditionerTask<T>& task) override {
    if (!plan_.expects_updates || task.matrix.rows() <= most_direct_rows) return false;
    try {
      if (!(plan_.single ? refill(task, *finest_in_single_) : refill(task, *finest_))) return false;
    } catch (const Error& error) {
      // Only a fresh set-up can tell that multigrid does not suit the matrix.
      if (error.code() != ExitCode::numerical) throw;
      return false;
    }
    if constexpr (std::is_same_v<T, double>) {
      if (rounding_) rounding_->set_scale(plan_.scale);
    }
    if (plan_.recoarsened) task.log.note(summary_of(plan_));
    if (task.levels != nullptr) *task.levels = plan_.levels;
    has_history_ = true;
    return true;
  }
  bool has_history() const override { return has_history_; }

 private:
  Operator<T>& target() const override { return *whole_; }

  // The part of the plan that follows from the finest level's values.
  void plan_for(const PreconditionerTask<T>& task, const Couplings& couplings) {
    if (!is_usable_pivot(static_cast<T>(couplings.smallest_diagonal))) inverse_diagonal(task);
    plan_.negative = couplings.has_negative_diagonal;
    plan_.symmetric =
        !(couplings.has_positive_diagonal && couplings.has_negative_diagonal) &&
        (plan_.options.known_symmetric || is_hermitian(task.device.comm(), task.matrix));
    plan_.single = std::is_same_v<T, double> && plan_.options.mixed_precision &&
                   task.matrix.rows() > most_direct_rows && fits_single_precision(couplings);
    plan_.scale = plan_.single ? std::ldexp(1.0, -std::ilogb(couplings.largest_tied_diagonal)) : 1;
    plan_.levels.clear();
    plan_.recoarsened = false;
    if constexpr (std::is_same_v<T, double>) {
      const bool lends = plan_.single && in_place_ && task.system_product;
      plan_.unrounded = lends ? &task.system_product() : nullptr;
    }
  }

  template <class C>
  bool refill(const PreconditionerTask<T>& task, Level<C>& finest) {
    const Communicator& comm = task.device.comm();
    Matrix copy;
    const Matrix& a = finest_matrix(comm, task.matrix, nodes_, copy);
    const std::pair before(plan_.symmetric, plan_.single);
    plan_for(task, finest.measure(comm, a));
    return before == std::pair(plan_.symmetric, plan_.single) && finest.refill(plan_, a);
  }

  Plan plan_;
  Nodes nodes_;
  bool in_place_ = false;  // the finest level has the rows of the task
  OperatorPointer<T> whole_;
  // Within `whole_`: the first, or the other two.
  Level<T>* finest_ = nullptr;
  Level<float>* finest_in_single_ = nullptr;
  InOtherPrecision<T, float>* rounding_ = nullptr;
  bool has_history_ = false;
};

}  // namespace
}  // namespace multigrid

void check_amg_fits(GlobalIndex rows, bool complex, int block_size) {
  if (complex) {
    throw bad_input(
        "amg is for real systems, and this one is complex\n"
        "  leave `solver.preconditioner` out, or try ic0 or ilu0");
  }
  if (rows % block_size == 0) return;
  throw bad_input(
      "`block_size` is {}, which does not divide the matrix's {} rows\n"
      "  give the number of unknowns at each node",
      block_size, rows);
}

void check_near_nullspace_fits(GlobalIndex rows, GlobalIndex its_rows, int its_columns) {
  if (its_rows == rows && its_columns >= 1 && its_columns <= multigrid::most_modes) return;
  throw bad_input(
      "`near_nullspace` is {} x {}\n  give 1 to {} vectors of {} rows, each as one column",
      its_rows, its_columns, multigrid::most_modes, rows);
}

double operator_complexity(std::span<const LevelSize> levels) {
  std::int64_t total = 0;
  for (const LevelSize& level : levels) total += level.nonzeros;
  return total == 0 ? 1 : static_cast<double>(total) / static_cast<double>(levels[0].nonzeros);
}

template <class T>
std::unique_ptr<Preconditioner<T>> make_amg(const PreconditionerTask<T>& task) {
  check_amg_fits(task.matrix.rows(), is_complex<T>, task.options.multigrid.block_size.value_or(1));
  if constexpr (is_complex<T>) {
    return nullptr;
  } else {
    return std::make_unique<multigrid::Hierarchy<T>>(task);
  }
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_amg(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
