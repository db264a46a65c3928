#include "engine/engine.hpp"

#include "engine/validation/seal.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

template <class T>
MatrixPointer<T> in_precision(const Communicator& comm, const MatrixPointer<Wide<T>>& matrix) {
  if constexpr (std::is_same_v<T, Wide<T>>) {
    return matrix;
  } else {
    return shared(convert_matrix<T>(comm, *matrix));
  }
}

// The preconditioner's own matrix may come and go.
std::vector<std::string_view> lasting_keys(const Attached& attached) {
  std::vector<std::string_view> keys;
  keys.reserve(attached.vectors.size() + attached.matrices.size());
  for (const auto& [key, vectors] : attached.vectors) keys.push_back(key);
  for (const auto& [key, matrix] : attached.matrices) {
    if (key != attachment::matrix) keys.push_back(key);
  }
  return keys;
}

template <class W>
MatrixPointer<W> in_system_field(const Communicator& comm, const SharedMatrix& matrix) {
  if (const auto* fitting = std::get_if<MatrixPointer<W>>(&matrix)) return *fitting;
  if constexpr (is_complex<W>) {
    return shared(convert_matrix<W>(comm, *std::get<MatrixPointer<double>>(matrix)));
  } else {
    throw bad_input(
        "the attached `preconditioner` is complex, but the matrix is real\n  attach a real one");
  }
}

}  // namespace

template <class T>
Engine<T>::Engine(const EngineContext& context, const Computation& computation, const Usage& usage,
                  PosedMatrix<W>& posed)
    : context_(context),
      computation_(computation),
      usage_(usage),
      frame_(posed.frame),
      attached_(lasting_keys(posed.attached)) {
  in_input_order([&] { set_up(posed); });
  context_.device.synchronize();
}

template <class T>
void Engine<T>::set_up(PosedMatrix<W>& posed) {
  const Communicator& comm = context_.comm;
  const bool applies_as_read = posed.applied == posed.as_read;
  matrices_ = take_matrices(posed);
  std::optional<Strategy> strategy =
      place(context_, {computation_, usage_, frame_.side, take_guidance(posed, matrices_)},
            matrices_, placement_);
  if constexpr (std::is_same_v<T, W>) {
    if (applies_as_read && placement_.moves() && !placement_.shuffle) {
      posed.seal = seal_of(comm, *posed.as_read);
      posed.as_read = matrices_.system;
    }
  }
  if (strategy) {
    solver_ = std::make_unique<Solver<T>>(context_.device, *matrices_.system, std::move(*strategy),
                                          usage_.columns, context_.log,
                                          facts_with(take_null_vectors(posed)));
    return;
  }
  const MatrixPointer<T> matrix = std::move(matrices_.system);
  op_ = frame_.side ? make_triangular_solve(context_.device, *matrix, *frame_.side, usage_.columns)
                    : make_product(context_.device, *matrix, usage_.columns);
}

template <class T>
bool Engine<T>::can_follow(const PosedMatrix<W>& posed) const {
  return usage_.expects_updates && posed.frame.side == frame_.side &&
         lasting_keys(posed.attached) == attached_;
}

template <class T>
void Engine<T>::update(PosedMatrix<W>& posed, bool keep_preconditioner) {
  context_.device.synchronize();
  in_input_order([&] {
    PlacedMatrices<T> fresh = take_matrices(posed);
    if (placement_.guidance.complement)
      placement_.follow(context_.comm, take_guidance(posed, fresh));
    posed.attached = {};
    placement_.follow(context_.comm, std::move(fresh), matrices_);
    if (solver_) {
      solver_->update(*matrices_.system, facts_with(take_null_vectors(posed)), keep_preconditioner);
    } else {
      op_->update(*std::exchange(matrices_.system, nullptr));
    }
  });
  context_.device.synchronize();
}

template <class T>
void Engine<T>::set_stopping(const SolverOptions& options) {
  if (!solver_) return;
  computation_.solver = options;
  in_input_order([&] { solver_->set_stopping(options); });
}

template <class T>
HostVectors<T> Engine<T>::precondition(const HostVectors<W>& vectors) {
  const Communicator& comm = context_.comm;
  const auto apply = [&](const HostVectors<T>& r) {
    if (!placement_.moves()) return solver_->precondition(r);
    return placement_.to_home(comm, solver_->precondition(placement_.to_work(comm, r)));
  };
  if constexpr (std::is_same_v<T, W>) {
    return apply(vectors);
  } else {
    return apply(convert_vectors<T>(comm, vectors));
  }
}

template <class T>
PlacedMatrices<T> Engine<T>::take_matrices(PosedMatrix<W>& posed) const {
  const Communicator& comm = context_.comm;
  PlacedMatrices<T> matrices;
  if (!std::is_same_v<T, W> && computation_.operation == Operation::solve) {
    matrices.unrounded = posed.applied;
  }
  matrices.system = in_precision<T>(comm, std::exchange(posed.applied, nullptr));
  const auto attached = posed.attached.matrices.find(attachment::matrix);
  if (attached == posed.attached.matrices.end()) return matrices;
  MatrixPointer<W> other = in_system_field<W>(comm, attached->second);
  posed.attached.matrices.erase(attached);
  check_preconditioner_fits(frame_.row_layout.global_size(), other->rows(), other->columns());
  if (other->row_layout != frame_.row_layout) {
    other = shared(redistribute(comm, *other, frame_.row_layout));
  }
  if (computation_.transpose != Transpose::no) {
    other = shared(transposed(comm, *other, computation_.transpose == Transpose::conjugate));
  }
  matrices.for_preconditioner =
      about("the preconditioner's matrix", [&] { return in_precision<T>(comm, other); });
  return matrices;
}

template <class T>
Guidance Engine<T>::take_guidance(PosedMatrix<W>& posed, const PlacedMatrices<T>& matrices) const {
  const Communicator& comm = context_.comm;
  Guidance guidance = guidance_from(
      comm, std::exchange(posed.attached, {}), computation_.solver.preconditioner,
      matrices.for_preconditioner ? *matrices.for_preconditioner : *matrices.system, context_.log);
  if (guidance.complement && computation_.transpose != Transpose::no) {
    *guidance.complement = transposed(comm, *guidance.complement, false);
  }
  return guidance;
}

template <class T>
std::optional<HostVectors<Wide<T>>> Engine<T>::take_null_vectors(PosedMatrix<W>& posed) const {
  const auto vectors = std::exchange(posed.null_vectors, std::nullopt);
  if (!vectors) return std::nullopt;
  return placement_.to_work(context_.comm, redistribute(context_.comm, *vectors, placement_.home));
}

template <class T>
SystemFacts<T> Engine<T>::facts_with(const std::optional<HostVectors<W>>& null_vectors) const {
  SystemFacts<T> facts;
  facts.unrounded = matrices_.unrounded.get();
  facts.null_vectors = null_vectors ? &*null_vectors : nullptr;
  facts.preconditioner_matrix = matrices_.for_preconditioner.get();
  facts.expects_updates = usage_.expects_updates;
  facts.show_factoring = &context_.show_factoring;
  return facts;
}

#define INSTANTIATE(T) template class Engine<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
