#include <algorithm>
#include <numeric>

#include "solvers/cuda/front_kernel.hpp"
#include "solvers/cuda/native_operators.hpp"

namespace echelon::gpu {
namespace {

// Sharing a rectangle among blocks costs two more launches.
constexpr Offset fewest_shared_entries = 16384;
// A level of so few tasks and entries gets one block, and no launch of its own.
constexpr std::size_t most_serial_tasks = 4;
constexpr Offset most_serial_entries = 4096;
// The entries go through a host buffer that is small beside them.
constexpr std::size_t fewest_uploads = 4;
constexpr std::size_t largest_upload = std::size_t{32} << 20U;

// Cuts a factor's tasks into the operations, jobs and launches of front_kernel.hpp.
class FrontSchedule {
 public:
  explicit FrontSchedule(const LocalFactor& factor) : factor_(factor) {
    for (std::size_t stage = 0; stage + 1 < factor.stage_starts.size(); ++stage) {
      add_stage(factor.stage_starts[stage], factor.stage_starts[stage + 1]);
      stage_starts.push_back(std::ssize(launch_starts) - 1);
    }
  }

  std::vector<FrontOperation> operations;
  // Each list divides the one before it, and has its end.
  std::vector<Offset> job_starts{0};
  std::vector<Offset> launch_starts{0};
  std::vector<Offset> stage_starts{0};

 private:
  using Kind = FrontOperation::Kind;
  using Tasks = std::span<const LocalIndex>;

  // The jobs of one launch.
  struct Round {
    std::vector<FrontOperation> operations;
    std::vector<Offset> job_ends;

    void end_job() { job_ends.push_back(std::ssize(operations)); }
  };

  void add_stage(LocalIndex first, LocalIndex end) {
    const auto level_of = [this](LocalIndex task) { return factor_.tasks[task].level; };
    std::vector<LocalIndex> tasks(end - first);
    std::iota(tasks.begin(), tasks.end(), first);
    std::ranges::sort(tasks, {}, [&](LocalIndex task) { return std::pair(level_of(task), task); });
    ends_in_one_job_ = false;
    for (auto next = tasks.begin(); next != tasks.end();) {
      const Tasks level(next, std::ranges::upper_bound(tasks, level_of(*next), {}, level_of));
      add_level(level);
      next += std::ssize(level);
    }
  }

  void add_level(Tasks tasks) {
    std::vector<Round> rounds(1);
    for (const LocalIndex task : tasks) add_task(task, rounds);
    if (is_slight(tasks)) rounds[0].job_ends = {std::ssize(rounds[0].operations)};
    for (const Round& round : rounds) add_round(round);
  }

  bool is_slight(Tasks tasks) const {
    if (tasks.size() > most_serial_tasks) return false;
    Offset entries = 0;
    for (const LocalIndex index : tasks) {
      const FrontTask& task = factor_.tasks[index];
      for (LocalIndex p = task.first_panel; p < task.end_panel; ++p) {
        entries += factor_.panels[p].side_size();
      }
    }
    return entries <= most_serial_entries;
  }

  // A shared rectangle takes a round, and the task goes on in the next.
  void add_task(LocalIndex index, std::vector<Round>& rounds) const {
    const FrontTask& task = factor_.tasks[index];
    std::size_t round = 0;
    const auto add = [&](FrontOperation operation) {
      rounds[round].operations.push_back(operation);
    };
    add({Kind::links, index});
    for (LocalIndex p = task.first_panel; p < task.end_panel; ++p) {
      const FactorPanel& panel = factor_.panels[p];
      if (panel.pivots > 1) add({Kind::triangle, p});
      if (Offset{panel.pivots} * panel.below >= fewest_shared_entries) {
        rounds.resize(std::max(rounds.size(), round + 3));
        rounds[round++].end_job();
        const LocalIndex parts = 1 + std::max((panel.below - 1) / rectangle_rows,
                                              (panel.pivots - 1) / rectangle_columns);
        for (LocalIndex part = 0; part < parts; ++part) {
          add({Kind::rectangle, p, part, parts});
          rounds[round].end_job();
        }
        ++round;
      } else if (panel.below > 0) {
        add({Kind::rectangle, p});
      }
      add({Kind::pivots, p});
    }
    rounds[round].end_job();
  }

  // Rounds of one job that follow each other become one job.
  void add_round(const Round& round) {
    const bool is_one_job = round.job_ends.size() == 1;
    if (std::exchange(ends_in_one_job_, is_one_job) && is_one_job) {
      job_starts.pop_back();
      launch_starts.pop_back();
    }
    for (const Offset end : round.job_ends) job_starts.push_back(std::ssize(operations) + end);
    operations.insert(operations.end(), round.operations.begin(), round.operations.end());
    launch_starts.push_back(std::ssize(job_starts) - 1);
  }

  const LocalFactor& factor_;
  bool ends_in_one_job_ = false;
};

// Packs the panels' entries into one array on the device, and points the panels to it.
Buffer<std::byte> upload_entries(Device& device, std::span<FactorPanel> panels,
                                 FactorSymmetry symmetry, std::size_t entry_bytes) {
  std::size_t total = 0;
  for (const FactorPanel& panel : panels) total += panel.size(symmetry) * entry_bytes;
  Buffer<std::byte> entries(device, total);
  HostArray<std::byte> staging(std::min(total / fewest_uploads + 1, largest_upload));
  std::size_t sent = 0;
  std::size_t held = 0;
  for (FactorPanel& panel : panels) {
    std::span rest(static_cast<const std::byte*>(panel.entries),
                   panel.size(symmetry) * entry_bytes);
    panel.entries = entries.data() + sent + held;
    while (!rest.empty()) {
      const std::size_t count = std::min(rest.size(), staging.size() - held);
      std::copy_n(rest.data(), count, staging.data() + held);
      rest = rest.subspan(count);
      held += count;
      if (held < staging.size() && sent + held < total) continue;
      entries.upload({staging.data(), held}, sent);
      sent += std::exchange(held, 0);
    }
  }
  return entries;
}

template <class T>
class NativeFronts final : public LocalFronts<T> {
 public:
  NativeFronts(Device& device, Queue& queue, const LocalFactor& factor, int columns)
      : queue_(queue), columns_(columns), arrays_(device) {
    std::vector<FactorPanel> panels = factor.panels;
    entries_ = upload_entries(device, panels, factor.symmetry,
                              factor.single_precision ? sizeof(Narrow<T>) : sizeof(T));
    FrontSchedule schedule(factor);
    factor_ = {.operations = arrays_.add(schedule.operations),
               .job_starts = arrays_.add(schedule.job_starts),
               .tasks = arrays_.add(factor.tasks),
               .links = arrays_.add(factor.links),
               .panels = arrays_.add(panels),
               .places = arrays_.add(factor.places),
               .symmetry = factor.symmetry,
               .single_precision = factor.single_precision};
    launch_starts_ = std::move(schedule.launch_starts);
    stage_starts_ = std::move(schedule.stage_starts);
  }

  void forward(int stage, View<T> w) override {
    const ProfilerRange range("forward fronts");
    for (Offset l = stage_starts_[stage]; l < stage_starts_[stage + 1]; ++l) launch(l, true, w);
  }
  void backward(int stage, View<T> w) override {
    const ProfilerRange range("backward fronts");
    for (Offset l = stage_starts_[stage + 1] - 1; l >= stage_starts_[stage]; --l) {
      launch(l, false, w);
    }
  }

 private:
  void launch(Offset index, bool forward, View<T> w) {
    const FrontJobs<T> jobs{launch_starts_[index], launch_starts_[index + 1], forward, columns_, w};
    enqueue_fronts(factor_, jobs, queue_.launcher().outlet());
  }

  Queue& queue_;
  int columns_;
  ResidentArrays arrays_;
  Buffer<std::byte> entries_;
  FrontArrays factor_{};
  std::vector<Offset> launch_starts_;
  std::vector<Offset> stage_starts_;
};

}  // namespace

template <class T>
std::unique_ptr<LocalFronts<T>> make_native_fronts(const NativeContext& context,
                                                   const LocalFactor& factor, int columns) {
  return std::make_unique<NativeFronts<T>>(context.device, context.queue, factor, columns);
}

#define INSTANTIATE(T)                                                              \
  template std::unique_ptr<LocalFronts<T>> make_native_fronts(const NativeContext&, \
                                                              const LocalFactor&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
