#include "benchmarks/gpu/heat.hpp"

#include <algorithm>
#include <limits>

#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon::benchmark {
namespace {

// The times of one piece of work. A turn repeats it, so that the first launch's delay counts
// little.
class Stopwatch {
 public:
  // Runs the work once, which also loads its kernels.
  Stopwatch(const Contender& contender, std::function<void()> enqueue)
      : contender_(contender), enqueue_(std::move(enqueue)) {
    contender_.seconds_for(enqueue_);
  }

  void take_turn() {
    constexpr double turn_seconds = 2e-3;
    constexpr double most_runs = 50;
    if (runs_ == 0) {
      runs_ = static_cast<int>(
          std::clamp(turn_seconds / contender_.seconds_for(enqueue_), 1.0, most_runs));
    }
    const double turn = contender_.seconds_for([&] {
      for (int run = 0; run < runs_; ++run) enqueue_();
    });
    const double seconds = turn / runs_;
    sorted_.insert(std::ranges::upper_bound(sorted_, seconds), seconds);
  }

  double median() const { return sorted_.empty() ? 0 : sorted_[sorted_.size() / 2]; }
  double fastest() const { return sorted_.empty() ? 0 : sorted_.front(); }

 private:
  const Contender& contender_;
  std::function<void()> enqueue_;
  int runs_ = 0;
  std::vector<double> sorted_;
};

// A problem's operator and vectors on one device.
class Loaded {
 public:
  Loaded(Device& device, const Heat& problem)
      : device_(device), input_(device, problem.input), output_(device, problem.input.layout, 1) {
    HostVectors<double> poison(problem.input.layout);
    std::ranges::fill(poison.values, std::numeric_limits<double>::quiet_NaN());
    poison_ = Buffer<double>(device, poison.column(0));
    setup_seconds = seconds_for(device.comm(), [&] {
      op_ = problem.task == Task::spmv
                ? make_product(device, problem.matrix, 1)
                : make_triangular_solve(device, problem.matrix, Triangle::lower, 1,
                                        problem.block_starts);
      device.synchronize();
    });
    spoil_output();
  }

  void apply() { op_->apply(input_, output_); }
  // So that an entry which is no longer written shows.
  void spoil_output() {
    if (poison_.size() > 0) device_.copy(output_.view().data, poison_.data(), poison_.bytes());
  }
  HostVectors<double> answer() const { return output_.download(); }
  std::int64_t bytes_moved() const { return device_.comm().sum(op_->bytes_moved()); }

  double setup_seconds = 0;

 private:
  Device& device_;
  Vectors<double> input_;
  Vectors<double> output_;
  Buffer<double> poison_;
  std::unique_ptr<Operator<double>> op_;
};

struct Lane {
  Lane(const Contender& entered, const Heat& problem)
      : contender(entered),
        loaded(*entered.device, problem),
        stopwatch(entered, [this] { loaded.apply(); }) {}

  const Contender& contender;
  Loaded loaded;
  Stopwatch stopwatch;
};

std::uint64_t hash_on(Device& device, const Heat& problem) {
  Loaded loaded(device, problem);
  loaded.apply();
  return hash_of(device.comm(), loaded.answer());
}

Outcome judge(const Lane& lane, const Heat& problem, std::uint64_t cpu_hash) {
  const Device& device = *lane.contender.device;
  const std::string& name = lane.contender.name;
  const HostVectors<double> answer = lane.loaded.answer();
  if (const double error = error_of(device.comm(), problem, answer); !(error <= kernel_tolerance)) {
    return {name, fmt::format("its answer is off by {:g}", error)};
  }
  if (device.info().reproducible && hash_of(device.comm(), answer) != cpu_hash) {
    return {name, "its answer does not have the CPU's bits"};
  }
  return {.name = name,
          .median_seconds = lane.stopwatch.median(),
          .fastest_seconds = lane.stopwatch.fastest(),
          .setup_seconds = lane.loaded.setup_seconds,
          .bytes_moved = lane.loaded.bytes_moved()};
}

}  // namespace

std::vector<Outcome> run_heat(std::span<const Contender> contenders, Device& cpu,
                              const Heat& problem, int rounds) {
  const std::uint64_t cpu_hash = hash_on(cpu, problem);
  std::vector<std::unique_ptr<Lane>> lanes;
  std::vector<Outcome> refused;
  for (const Contender& contender : contenders) {
    if (problem.task != Task::spmv && !contender.solves) continue;
    try {
      lanes.push_back(std::make_unique<Lane>(contender, problem));
    } catch (const Error& error) {
      if (!error.shared() && cpu.comm().size() > 1) throw;
      refused.push_back({contender.name, first_line(error)});
    }
  }
  for (int round = 0; round < rounds; ++round) {
    for (const auto& lane : lanes) {
      lane->loaded.spoil_output();
      lane->stopwatch.take_turn();
    }
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(contenders.size());
  for (const auto& lane : lanes) outcomes.push_back(judge(*lane, problem, cpu_hash));
  outcomes.insert(outcomes.end(), refused.begin(), refused.end());
  return outcomes;
}

double copy_bandwidth(const Contender& contender, std::span<const double> values, int rounds) {
  Device& device = *contender.device;
  const Buffer<double> from(device, values);
  const Buffer<double> to(device, values.size());
  Stopwatch stopwatch(contender, [&] {
    if (!values.empty()) device.copy(to.data(), from.data(), from.bytes());
  });
  for (int round = 0; round < rounds; ++round) stopwatch.take_turn();
  device.comm().agree([&] {
    if (!std::ranges::equal(to.download(), values)) {
      throw Error(ExitCode::mismatch, "a copy on the card differs from its source");
    }
  });
  return device.comm().sum(2.0 * static_cast<double>(from.bytes())) / stopwatch.median();
}

}  // namespace echelon::benchmark
