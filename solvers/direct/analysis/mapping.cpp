#include <algorithm>
#include <array>
#include <numeric>

#include "solvers/direct/analysis/analysis.hpp"

// Proportional mapping: a group of ranks shares the top of its forest, and splits the rest between
// its two halves.
namespace echelon {
namespace {

constexpr double tolerated_imbalance = 1.03;
// A front of fewer rows is one block of columns, so sharing it only costs messages.
constexpr LocalIndex smallest_divisible_front = 96;
constexpr int most_small_shared_fronts = 48;
// Each child of a shared front has messages of its own, which take as long as this much work.
constexpr double work_of_messages = 300'000;
constexpr int most_free_children = 100;

class RankMapper {
 public:
  explicit RankMapper(std::span<Front> fronts)
      : fronts_(fronts), work_(fronts.size()), sizes_(fronts.size(), 1) {
    for (std::size_t k = 0; k < fronts.size(); ++k) {
      work_[k] += work_of(fronts[k]);
      if (fronts[k].parent < 0) continue;
      work_[fronts[k].parent] += work_[k];
      sizes_[fronts[k].parent] += sizes_[k];
    }
  }

  void map_all(int ranks) {
    Forest roots;
    for (auto k = static_cast<LocalIndex>(fronts_.size()) - 1; k >= 0; k -= sizes_[k]) {
      roots.push_back({work_[k], k});
    }
    map(std::move(roots), 0, ranks);
  }

 private:
  struct Tree {
    double work;
    LocalIndex root;
    bool operator<(const Tree& other) const {
      return std::pair(work, root) < std::pair(other.work, other.root);
    }
  };
  using Forest = std::vector<Tree>;
  using Halves = std::array<int, 2>;  // their ranks, the larger first

  struct Split {
    std::array<Forest, 2> forests;
    double work_a_rank;  // in the busier half
  };

  // Each tree, from the heaviest down, goes to the half that has more room.
  static Split split(Forest forest, Halves halves, double even_work) {
    std::sort(forest.rbegin(), forest.rend());
    Split result{};
    std::array<double, 2> room{halves[0] * even_work, halves[1] * even_work};
    for (const Tree& tree : forest) {
      const int half = room[0] >= room[1] ? 0 : 1;
      room[half] -= tree.work;
      result.forests[half].push_back(tree);
    }
    result.work_a_rank = even_work - std::min(room[0] / halves[0], room[1] / halves[1]);
    return result;
  }

  // Whether sharing it would cost more than its whole subtree does, as over a dense row.
  bool is_crowded(LocalIndex root) const {
    int children = 0;
    for (LocalIndex child = root - 1; child > root - sizes_[root]; child -= sizes_[child])
      ++children;
    return (children - most_free_children) * work_of_messages > work_[root];
  }

  void give(LocalIndex front, int first_rank, int ranks) {
    fronts_[front].first_rank = first_rank;
    fronts_[front].ranks = ranks;
  }

  void map(Forest forest, int first_rank, int ranks) {
    if (ranks == 1) {
      for (const auto [work, root] : forest) {
        for (LocalIndex k = root; k > root - sizes_[root]; --k) give(k, first_rank, 1);
      }
      return;
    }
    const Halves halves{ranks - ranks / 2, ranks / 2};
    std::make_heap(forest.begin(), forest.end());
    double total = 0;
    for (const Tree& tree : forest) total += tree.work;
    for (int small_fronts = 0; !forest.empty();) {
      const LocalIndex root = forest.front().root;
      const bool is_small = fronts_[root].pivots + fronts_[root].border < smallest_divisible_front;
      const bool gives_up =
          (is_small && ++small_fronts > most_small_shared_fronts) || is_crowded(root);
      const double tolerated = tolerated_imbalance * total / ranks;
      if (gives_up || work_[root] <= tolerated * halves[0]) {
        Split parts = split(forest, halves, total / ranks);
        if (gives_up || parts.work_a_rank <= tolerated) {
          map(std::move(parts.forests[0]), first_rank, halves[0]);
          map(std::move(parts.forests[1]), first_rank + halves[0], halves[1]);
          return;
        }
      }
      give(root, first_rank, ranks);
      total -= work_of(fronts_[root]);
      std::pop_heap(forest.begin(), forest.end());
      forest.pop_back();
      for (LocalIndex child = root - 1; child > root - sizes_[root]; child -= sizes_[child]) {
        forest.push_back({work_[child], child});
        std::push_heap(forest.begin(), forest.end());
      }
    }
  }

  std::span<Front> fronts_;
  std::vector<double> work_;  // of each subtree
  std::vector<LocalIndex> sizes_;
};

}  // namespace

void assign_ranks(std::span<Front> fronts, int ranks) { RankMapper(fronts).map_all(ranks); }

}  // namespace echelon
