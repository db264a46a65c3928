#include "engine/job.hpp"

#include "engine/placement/input_order_state.hpp"

namespace echelon {

template <class T>
Job<T>::Job(Engine<T>& engine, JobInput<W> given) : engine_(engine), given_(&given.vectors) {
  const EngineContext& context = engine.context();
  const Communicator& comm = context.comm;
  const Placement& placement = engine.placement();
  const bool solves = engine.computation().operation == Operation::solve;
  if constexpr (std::is_same_v<T, W>) {
    guess_ = std::move(given.guess);
  } else {
    own_input_ = about(given.name, [&] { return convert_vectors<T>(comm, *given_); });
    if (given.guess) {
      guess_ = about(given.guess_name, [&] { return convert_vectors<T>(comm, *given.guess); });
    }
    if (solves && placement.moves()) moved_unrounded_ = placement.to_work(comm, *given_);
    if (solves) unrounded_ = moved_unrounded_ ? &*moved_unrounded_ : given_;
  }
  if (placement.moves()) {
    own_input_ = placement.to_work(comm, input());
    if (guess_) guess_ = placement.to_work(comm, *guess_);
  }
  if (solves) return;
  comm.agree([&] {
    x_ = std::make_unique<Vectors<T>>(context.device, input());
    y_ = std::make_unique<Vectors<T>>(context.device, placement.work, engine.columns());
  });
}

template <class T>
const HostVectors<T>& Job<T>::input() const {
  if (own_input_) return *own_input_;
  if constexpr (std::is_same_v<T, W>) return *given_;
  throw std::logic_error("the input was not converted");
}

template <class T>
std::int64_t Job<T>::apply() {
  engine_.op().apply(*x_, *y_);
  return engine_.op().bytes_moved();
}

template <class T>
SolveOutcome Job<T>::solve(SolveObserver& observer) {
  const Placement& placement = engine_.placement();
  InputOrderState<T> translator(engine_.context().device, placement.home, placement.shuffle,
                                observer);
  SolveOutcome outcome;
  engine_.in_input_order([&] {
    outcome =
        engine_.solver().solve({input(), unrounded_}, guess_ ? &*guess_ : nullptr, translator);
  });
  return outcome;
}

template <class T>
SolveOutcome Job<T>::resume(SavedState saved, SolveObserver& observer) {
  const Placement& placement = engine_.placement();
  InputOrderState<T> translator(engine_.context().device, placement.home, placement.shuffle,
                                observer);
  SolveOutcome outcome;
  engine_.in_input_order([&] {
    outcome = engine_.solver().resume({input(), unrounded_},
                                      translator.in_solver_order(std::move(saved)), translator);
  });
  return outcome;
}

template <class T>
HostVectors<T> Job<T>::result() {
  x_.reset();
  guess_.reset();
  HostVectors<T> result = y_ ? std::exchange(y_, nullptr)->download() : engine_.solver().solution();
  const Placement& placement = engine_.placement();
  if (placement.moves()) return placement.to_home(engine_.context().comm, result);
  return result;
}

template <class T>
std::optional<HostVectors<Wide<T>>> Job<T>::left_out() {
  const Computation& computation = engine_.computation();
  if (computation.operation != Operation::solve || !computation.solver.projects()) {
    return std::nullopt;
  }
  const Communicator& comm = engine_.context().comm;
  return convert_vectors<W>(comm, engine_.placement().to_home(comm, engine_.solver().left_out()));
}

#define INSTANTIATE(T) template class Job<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
