#include "solvers/cpu/front_threads.hpp"

#include "solvers/sharing/branches.hpp"
#include "solvers/sharing/work_sharing.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon::sweeps {
namespace {

// What a task's row takes besides its entries, in entries.
constexpr double work_of_a_row = 8;

// The first stage has all the fronts that a rank shares with nobody, and receives nothing. So a
// link there leads to a right-hand side or into the stretch of a child.
std::vector<ForestNode> forest_of_first_stage(const LocalFactor& factor, int columns) {
  const auto tasks = std::span(factor.tasks).first(factor.stage_starts[1]);
  std::vector<ForestNode> nodes(tasks.size());
  for (LocalIndex t = 0; t < std::ssize(tasks); ++t) {
    const FrontTask& task = tasks[t];
    double work = work_of_a_row * task.size;
    for (LocalIndex p = task.first_panel; p < task.end_panel; ++p)
      work += static_cast<double>(factor.panels[p].side_size());
    work *= columns;
    // Each panel's triangle is one thread's work.
    const double panel_work = work / std::max(task.end_panel - task.first_panel, 1);
    nodes[t] = {-1, work, panel_work / (2 * least_steps_of_part)};
    for (LocalIndex l = task.first_link; l < task.end_link; ++l) {
      const FactorLink& link = factor.links[l];
      if (link.count == 0 || link.place < tasks.front().place) continue;
      const auto after = std::ranges::upper_bound(tasks, link.place, {}, &FrontTask::place);
      nodes[after - tasks.begin() - 1].parent = t;
    }
  }
  return nodes;
}

template <class T>
class ThreadedFronts final : public LocalFronts<T> {
 public:
  ThreadedFronts(Kernel<T> kernel, std::shared_ptr<const LocalFactor> factor, int columns)
      : kernel_(kernel), factor_(std::move(factor)), columns_(columns) {}

  void forward(int stage, View<T> w) override {
    if (stage > 0) return run_together(Piece::forward_tasks, tasks_of(stage), w);
    cut_first_stage();
    run_branches(Piece::forward_tasks, w);
    for (const Tasks tasks : above_) run_together(Piece::forward_tasks, tasks, w);
  }

  void backward(int stage, View<T> w) override {
    if (stage > 0) return run_together(Piece::backward_tasks, tasks_of(stage), w);
    cut_first_stage();
    for (auto tasks = above_.rbegin(); tasks != above_.rend(); ++tasks)
      run_together(Piece::backward_tasks, *tasks, w);
    run_branches(Piece::backward_tasks, w);
  }

 private:
  struct Tasks {
    LocalIndex first;
    LocalIndex end;
  };

  Tasks tasks_of(int stage) const {
    return {factor_->stage_starts[stage], factor_->stage_starts[stage + 1]};
  }

  void cut_first_stage() {
    const int threads = thread_count();
    if (std::exchange(threads_, threads) == threads) return;
    branches_ = threads == 1 ? Branches{}
                             : cut_branches(forest_of_first_stage(*factor_, columns_), threads,
                                            2 * least_steps_of_part);
    above_.assign(1, tasks_of(0));
    for (const Branch& branch : branches_.ascending) {
      const LocalIndex end = std::exchange(above_.back().end, branch.first);
      above_.push_back({branch.end, end});
    }
  }

  void run_together(Piece::Kind kind, Tasks tasks, View<T> w) const {
    kernel_({kernel_, *factor_, w, columns_, thread_count() > 1}, {kind, tasks.first, tasks.end});
  }

  void run_branches(Piece::Kind kind, View<T> w) const {
    if (branches_.ascending.empty()) return;
    hand_out(branches_.ascending.size(), threads_, [&](std::size_t turn, int /*part*/) {
      const Branch& branch = branches_.ascending[branches_.heaviest_first[turn]];
      kernel_({kernel_, *factor_, w, columns_, false}, {kind, branch.first, branch.end});
    });
  }

  Kernel<T> kernel_;
  std::shared_ptr<const LocalFactor> factor_;
  int columns_;
  int threads_ = 0;  // for which the first stage is cut
  Branches branches_;
  std::vector<Tasks> above_;  // the rest of that stage
};

}  // namespace

template <class T>
void share_panel(const Sweep<T>& sweep, const Piece& whole) {
  const int unit = whole.kind == Piece::forward_rows ? 16 : 1;
  work_in_parts(whole.end, sweep.steps_of(*whole.panel) / whole.end, unit,
                [&](LocalIndex first, LocalIndex end) {
                  sweep.kernel(sweep, {whole.kind, first, end, whole.panel});
                });
}

template <class T>
std::unique_ptr<LocalFronts<T>> make_threaded_fronts(Kernel<T> kernel,
                                                     std::shared_ptr<const LocalFactor> factor,
                                                     int columns) {
  return std::make_unique<ThreadedFronts<T>>(kernel, std::move(factor), columns);
}

#define INSTANTIATE(T)                                           \
  template void share_panel(const Sweep<T>&, const Piece&);      \
  template std::unique_ptr<LocalFronts<T>> make_threaded_fronts( \
      Kernel<T>, std::shared_ptr<const LocalFactor>, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::sweeps
