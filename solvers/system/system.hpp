#pragma once

#include <memory>
#include <optional>

#include "solvers/system/facts.hpp"
#include "solvers/system/null_projection.hpp"
#include "solvers/system/traits.hpp"

namespace echelon {

// What it takes to judge an answer, whatever method finds it: the weights of rows and columns, the
// null space, and the residual in extended precision.
template <class T>
class System {
 public:
  // The arguments must outlive it. Collective.
  System(Device& device, const HostMatrix<T>& matrix, SystemFacts<T> facts,
         const SolverOptions& options, int columns, Log& log);
  ~System();

  // Takes new values in the same pattern. Only `weights` keeps its address. Collective.
  void update(const HostMatrix<T>& matrix, SystemFacts<T> facts, const SolverOptions& options,
              Log& log);
  // For options that ask for an accuracy where the last did not, or the reverse. Collective.
  void measure(const SolverOptions& options, Log& log);

  // The reciprocals of the rows' sizes, of which the largest is 1, on the host and the back end.
  std::span<const Weight> host_weights() const { return host_weights_; }
  const Weight* weights() const { return weights_.data(); }
  // The same from the rows' largest entries alone, if those are others.
  std::optional<const Weight*> plainer_weights() const;
  const Weight* column_units() const { return units_.data(); }  // may be null
  const SystemTraits& traits() const { return traits_; }

  NullProjection<T>* null_space() { return null_space_.get(); }  // null if none is known
  // The operator for a method: the product, projected if it would leave the null space's
  // complement.
  Operator<T>& operator_from(Operator<T>& product);

  // r = b - A x, rounded once, and terms = |b| + |A| |x|, where the gate is open. Collective.
  void precise_residual(View<const Wide<T>> b, View<const T> x, View<T> r, View<T> terms,
                        const std::int32_t* gate);

 private:
  struct PreciseRows;

  Device& device_;
  int columns_;
  HostMatrix<Wide<T>> widened_;  // where there is no other in double precision
  const HostMatrix<Wide<T>>* exact_ = nullptr;
  HostVectors<Wide<T>> given_null_vectors_;
  std::vector<Weight> host_weights_;
  Buffer<Weight> weights_;
  std::optional<Buffer<Weight>> plainer_weights_;
  Buffer<Weight> units_;
  SystemTraits traits_;
  std::unique_ptr<NullProjection<T>> null_space_;
  std::unique_ptr<Operator<T>> projected_;
  std::unique_ptr<PreciseRows> precise_;  // made on first use
};

}  // namespace echelon
