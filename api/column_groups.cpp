#include "api/column_groups.hpp"

#include <algorithm>

#include "engine/job.hpp"

namespace echelon {
namespace {

template <class T>
HostVectors<T> group_of(const Communicator& comm, const HostVectors<T>& all, int first, int size) {
  HostVectors<T> group;
  comm.agree([&] { group = HostVectors<T>(all.layout, size); });
  for (int c = 0; c < std::min(size, all.columns - first); ++c) {
    std::ranges::copy(all.column(first + c), group.column(c).begin());
  }
  return group;
}

// `all` is made at the first group.
template <class T>
void put_group(const Communicator& comm, HostVectors<T> group, int first, int columns,
               HostVectors<T>& all) {
  if (group.columns == columns) {
    all = std::move(group);
    return;
  }
  if (first == 0) comm.agree([&] { all = HostVectors<T>(group.layout, columns); });
  for (int c = 0; c < std::min(group.columns, columns - first); ++c) {
    std::ranges::copy(group.column(c), all.column(first + c).begin());
  }
}

void add_group(SolveReport group, int first, int columns, std::optional<SolveReport>& all) {
  SolveOutcome& outcome = group.outcome;
  const int size = std::min(static_cast<int>(outcome.columns.size()), columns - first);
  outcome.columns.resize(size);
  if (size < columns && !outcome.message.empty()) {
    outcome.message = (size == 1 ? fmt::format("right-hand side {} (counting from 0): ", first)
                                 : fmt::format("in the group from column {} on: ", first)) +
                      outcome.message;
  }
  if (!all) {
    all = std::move(group);
    return;
  }
  SolveOutcome& total = all->outcome;
  if (total.status == SolveStatus::converged || outcome.status == SolveStatus::stopped) {
    total.status = outcome.status;
    total.message = outcome.message;
    total.levels = outcome.levels;
    all->options = group.options;
  }
  total.columns.insert(total.columns.end(), outcome.columns.begin(), outcome.columns.end());
  total.singular = total.singular || outcome.singular;
}

}  // namespace

template <class T>
HostVectors<T> run_in_groups(Engine<T>& engine, const HostVectors<Wide<T>>& input,
                             std::optional<HostVectors<Wide<T>>> guess, SolveObserver& observer,
                             std::optional<HostVectors<Wide<T>>>& left_out, StepReport& report) {
  using W = Wide<T>;
  const Communicator& comm = engine.context().comm;
  const int size = engine.columns();
  const bool whole = input.columns == size;
  HostVectors<T> result;
  std::int64_t own_bytes = 0;
  const GpuMeter meter(engine.context().device);
  Stopwatch watch;
  for (int first = 0; first < input.columns; first += size) {
    const HostVectors<W> part = whole ? HostVectors<W>() : group_of(comm, input, first, size);
    JobInput<W> given{whole ? input : part, "the input", std::nullopt, "the guess"};
    if (guess) given.guess = whole ? std::move(*guess) : group_of(comm, *guess, first, size);
    Job<T> job(engine, std::move(given));
    if (engine.computation().operation == Operation::solve) {
      SolveOutcome outcome = job.solve(observer);
      own_bytes += outcome.bytes_moved;
      const bool stopped = outcome.status == SolveStatus::stopped;
      add_group({engine.solver().chosen(), std::move(outcome)}, first, input.columns, report.solve);
      if (stopped) break;
    } else {
      own_bytes += job.apply();
    }
    put_group(comm, job.result(), first, input.columns, result);
    if (std::optional<HostVectors<W>> part_left_out = job.left_out()) {
      if (!left_out) left_out.emplace();
      put_group(comm, std::move(*part_left_out), first, input.columns, *left_out);
    }
  }
  report.seconds.fastest_repeat = report.seconds.run = watch.lap(comm, report.loads.run);
  report.gpu = meter.busiest();
  report.loads.run.bytes = report.bytes_moved = comm.sum(own_bytes);
  if (report.solve) report.estimated_error = report.solve->estimated_error();
  return result;
}

template <class T>
HostVectors<T> precondition_in_groups(Engine<T>& engine, const HostVectors<Wide<T>>& input) {
  const Communicator& comm = engine.context().comm;
  if (input.columns == engine.columns()) return engine.precondition(input);
  HostVectors<T> result;
  for (int first = 0; first < input.columns; first += engine.columns()) {
    put_group(comm, engine.precondition(group_of(comm, input, first, engine.columns())), first,
              input.columns, result);
  }
  return result;
}

#define INSTANTIATE(T)                                                                       \
  template HostVectors<T> run_in_groups(Engine<T>&, const HostVectors<Wide<T>>&,             \
                                        std::optional<HostVectors<Wide<T>>>, SolveObserver&, \
                                        std::optional<HostVectors<Wide<T>>>&, StepReport&);  \
  template HostVectors<T> precondition_in_groups(Engine<T>&, const HostVectors<Wide<T>>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
