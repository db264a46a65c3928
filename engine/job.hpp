#pragma once

#include "engine/engine.hpp"
#include "engine/report/step_report.hpp"
#include "solvers/backend/vectors.hpp"

namespace echelon {

// What an engine is applied to, in double precision and in the layouts of its frame.
template <class W>
struct JobInput {
  const HostVectors<W>& vectors;  // which must outlive the job, unless it has copied them
  std::string name;
  std::optional<HostVectors<W>> guess;
  std::string guess_name;
};

// An engine's work on one set of vectors, which may be repeated. All members are collective.
template <class T>
class Job {
 public:
  using W = Wide<T>;

  // Brings the vectors into the engine's precision, order and memory.
  Job(Engine<T>& engine, JobInput<W> given);
  bool has_copied_input() const { return own_input_ && unrounded_ != given_; }

  // Enqueues a product or a triangular solve. Returns this rank's least memory traffic.
  std::int64_t apply();
  // Falling short is no exception: see the outcome. States have their vectors in the input's order.
  SolveOutcome solve(SolveObserver& observer);
  SolveOutcome resume(SavedState saved, SolveObserver& observer);

  // The result or a solve's best iterate. It ends the job.
  HostVectors<T> result();
  // The part of the input that a solve has left out, if its options project.
  std::optional<HostVectors<W>> left_out();

 private:
  const HostVectors<T>& input() const;

  Engine<T>& engine_;
  const HostVectors<W>* given_;
  std::optional<HostVectors<T>> own_input_;  // unless the given one serves
  std::optional<HostVectors<W>> moved_unrounded_;
  const HostVectors<W>* unrounded_ = nullptr;  // for a solve in single precision
  std::optional<HostVectors<T>> guess_;
  std::unique_ptr<Vectors<T>> x_;
  std::unique_ptr<Vectors<T>> y_;
};

}  // namespace echelon
