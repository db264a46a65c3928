#pragma once

#include "solvers/direct/facts.hpp"
#include "solvers/strategy/strategy.hpp"

namespace echelon {

// The way of the solves with one matrix through its strategy: what each rung is built from, and
// when and whither a slow one is left. Members that are not const are collective.
template <class T>
class Course {
 public:
  // Takes the strategy's reduction. The arguments must outlive it. `preconditioner_matrix` is as in
  // SystemFacts.
  Course(const Communicator& comm, Strategy& strategy, const HostMatrix<T>& matrix,
         const HostMatrix<T>* preconditioner_matrix, int columns);

  const HostMatrix<T>& matrix_for(const PreconditionerOptions& preconditioner);
  // For a strategy that has one. It is made again after `forget_reduction`.
  const Reduction<T>& reduction();
  void forget_reduction() { reduction_.reset(); }
  // Those of a factor of the reduction, which may have changed the signs of rows.
  FactorFacts of_the_system(FactorFacts factor) const;

  // For a column whose residual has not fallen tenfold in `stall` iterations.
  bool gives_up(std::size_t rung, std::int64_t stall, double iterations_left);
  // `stall` is 0 if the rung has failed in another way.
  std::size_t rung_after(std::size_t rung, std::int64_t stall);
  const FactorQuotes& quotes() const {
    return strategy_.quotes.plan ? strategy_.quotes : late_quotes_;
  }
  // So that a solve does not depend on the one before it.
  void forget_late_quotes() { late_quotes_ = {}; }

  // Empty unless the user has chosen the method or the preconditioner.
  const std::string& advice_after(std::size_t rung);

 private:
  std::optional<std::size_t> factor_after(std::size_t rung) const;
  bool factor_costs_less(std::size_t rung, double price);

  const Communicator& comm_;
  const Strategy& strategy_;
  const HostMatrix<T>& matrix_;
  const HostMatrix<T>* preconditioner_matrix_;
  int columns_;
  ReductionPointer<T> reduction_;
  // Made in mid-solve, and kept apart from the strategy's, which updates inherit.
  FactorQuotes late_quotes_;
  std::string advice_;
};

}  // namespace echelon
