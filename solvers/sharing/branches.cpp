#include "solvers/sharing/branches.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace echelon {
namespace {

// Neighbours are joined while they stay below this part of a thread's share.
constexpr double share_of_joined_branches = 1.0 / 32;

// Takes nodes off the top of the forest, always the root of the heaviest subtree.
class TopCutter {
 public:
  TopCutter(std::span<const ForestNode> nodes, int threads)
      : nodes_(nodes), threads_(threads), subtrees_(nodes.size()), is_above_(nodes.size()) {
    for (LocalIndex k = 0; k < std::ssize(nodes); ++k) {
      Subtree& own = subtrees_[k];
      own.work += nodes[k].work;
      if (nodes[k].stays_above || !is_consecutive(k)) is_above_[k] = true;
      if (const LocalIndex parent = nodes[k].parent; parent >= 0) {
        Subtree& above = subtrees_[parent];
        above.work += own.work;
        above.size += own.size;
        above.reach = std::max(above.reach, parent - k + own.reach);
        if (is_above_[k]) is_above_[parent] = true;
      }
    }
  }

  // False if all threads had better take every node together.
  bool cut() {
    std::priority_queue<std::pair<double, LocalIndex>> roots;
    double below = 0;
    double least_time = 0;  // beside that of the nodes which must stay above
    for (LocalIndex k = 0; k < std::ssize(nodes_); ++k) {
      if (is_root(k)) roots.emplace(subtrees_[k].work, k);
      if (is_above_[k]) continue;
      below += nodes_[k].work;
      least_time += time_together(k);
    }
    std::vector<LocalIndex> taken;
    std::ptrdiff_t best_count = -1;
    for (double above = 0; !roots.empty() && above + below / threads_ < least_time;) {
      const auto [heaviest, root] = roots.top();
      // Threads end unevenly, by a part of a branch.
      const double time = above + std::max(heaviest, below / threads_ + heaviest / 4);
      if (time < least_time) {
        least_time = time;
        best_count = std::ssize(taken);
      }
      roots.pop();
      taken.push_back(root);
      above += time_together(root);
      below -= nodes_[root].work;
      for (LocalIndex child = root - 1; child > root - subtrees_[root].size;
           child -= subtrees_[child].size) {
        roots.emplace(subtrees_[child].work, child);
      }
    }
    for (std::ptrdiff_t k = 0; k < best_count; ++k) is_above_[taken[k]] = true;
    return best_count >= 0;
  }

  std::vector<Branch> subtrees_below() const {
    std::vector<Branch> below;
    for (LocalIndex k = 0; k < std::ssize(nodes_); ++k) {
      if (is_root(k)) below.push_back({k + 1 - subtrees_[k].size, k + 1, subtrees_[k].work});
    }
    return below;
  }

 private:
  struct Subtree {
    double work = 0;
    LocalIndex size = 1;
    LocalIndex reach = 0;  // back to its first node
  };

  bool is_consecutive(LocalIndex k) const { return subtrees_[k].reach + 1 == subtrees_[k].size; }
  bool is_root(LocalIndex k) const {
    return !is_above_[k] && (nodes_[k].parent < 0 || is_above_[nodes_[k].parent]);
  }
  double time_together(LocalIndex k) const {
    return nodes_[k].work / std::clamp(nodes_[k].width, 1.0, threads_);
  }

  std::span<const ForestNode> nodes_;
  double threads_;
  std::vector<Subtree> subtrees_;
  std::vector<bool> is_above_;
};

}  // namespace

Branches cut_branches(std::span<const ForestNode> nodes, int threads, double least_work) {
  TopCutter cutter(nodes, threads);
  if (threads == 1 || !cutter.cut()) return {};
  const std::vector<Branch> subtrees = cutter.subtrees_below();
  double work = 0;
  for (const Branch& subtree : subtrees) work += subtree.work;
  if (work < least_work) return {};

  Branches branches;
  std::vector<Branch>& all = branches.ascending;
  for (const Branch& next : subtrees) {
    if (!all.empty() && all.back().end == next.first &&
        all.back().work + next.work <= share_of_joined_branches * work / threads) {
      all.back() = {all.back().first, next.end, all.back().work + next.work};
    } else {
      all.push_back(next);
    }
  }
  branches.heaviest_first.resize(all.size());
  std::iota(branches.heaviest_first.begin(), branches.heaviest_first.end(), 0);
  std::ranges::sort(branches.heaviest_first, {},
                    [&](std::size_t k) { return std::pair(-all[k].work, k); });
  return branches;
}

}  // namespace echelon
