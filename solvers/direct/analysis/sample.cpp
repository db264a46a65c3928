#include "solvers/direct/analysis/sample.hpp"

#include <bit>
#include <cmath>
#include <random>

#include "solvers/direct/analysis/elimination_tree.hpp"
#include "solvers/ordering/minimum_degree.hpp"

namespace echelon {
namespace {

// The rows that rank 0 asks for, from their owners: each one's length, then its columns. One that
// is longer than `longest` would scatter the ball, and comes back empty.
Mail<LocalIndex> fetch_rows(const Communicator& comm, const DistributedPattern& pattern,
                            std::span<const LocalIndex> rows, LocalIndex longest) {
  Mail<LocalIndex> questions;
  for (const LocalIndex row : rows) questions[pattern.layout.owner(row)].push_back(row);
  questions = comm.exchange(std::move(questions));
  Mail<LocalIndex> answers;
  std::vector<LocalIndex>& answer = answers[0];
  for (const LocalIndex row : questions[0]) {
    auto columns = pattern.local.columns_of(pattern.layout.to_local(row));
    if (std::ssize(columns) > longest) columns = {};
    answer.push_back(static_cast<LocalIndex>(columns.size()));
    for (const LocalIndex j : columns) answer.push_back(pattern.global_column(j));
  }
  return comm.exchange(std::move(answers));
}

// Rows in the order of a search in breadth, which goes on at random where a component ends.
class Ball {
 public:
  Ball(const Layout& layout, LocalIndex most_rows, int seed)
      : layout_(layout),
        most_rows_(most_rows),
        random_(seed),
        numbers_(std::bit_ceil(4 * static_cast<std::size_t>(most_rows)), -1) {}

  // Those whose entries are wanted next. None when the ball is full.
  std::span<const LocalIndex> next_rows() {
    while (pattern_.rows() == std::ssize(rows_) && pattern_.rows() < most_rows_) {
      number_of(static_cast<LocalIndex>(random_() % layout_.global_size()));
    }
    return std::span(rows_).subspan(pattern_.rows());
  }

  void add_entries(const Mail<LocalIndex>& answers) {
    std::map<int, const LocalIndex*> next;
    for (const auto& [owner, answer] : answers) next[owner] = answer.data();
    for (const auto end = std::ssize(rows_); pattern_.rows() < end;) {
      const LocalIndex*& answer = next[layout_.owner(rows_[pattern_.rows()])];
      const std::span columns(answer + 1, *answer);
      answer += 1 + columns.size();
      entries_ += std::ssize(columns);
      for (const LocalIndex column : columns) {
        if (const LocalIndex j = number_of(column); j >= 0) pattern_.columns.push_back(j);
      }
      std::sort(pattern_.columns.begin() + pattern_.nonzeros(), pattern_.columns.end());
      pattern_.pointers.push_back(std::ssize(pattern_.columns));
    }
  }

  Sample sample(Offset all_entries) const {
    if (pattern_.rows() < most_rows_ || entries_ == 0) return {};
    const WeightedGraph graph = compressed_graph(pattern_).graph;
    const double balls = std::min(static_cast<double>(layout_.global_size()) / most_rows_,
                                  static_cast<double>(all_entries) / static_cast<double>(entries_));
    return {balls * elimination_tree(graph, minimum_degree(graph)).cost.multiplications,
            2 * (pattern_.nonzeros() - most_rows_) < entries_ - most_rows_};
  }

 private:
  // Takes a new row in while there is room, and otherwise gives -1.
  LocalIndex number_of(LocalIndex row) {
    const std::size_t mask = numbers_.size() - 1;
    std::size_t slot = static_cast<std::uint64_t>(row) * 0x9e3779b97f4a7c15U >> 32U & mask;
    while (numbers_[slot] >= 0 && rows_[numbers_[slot]] != row) slot = (slot + 1) & mask;
    if (numbers_[slot] < 0 && std::ssize(rows_) < most_rows_) {
      numbers_[slot] = static_cast<LocalIndex>(rows_.size());
      rows_.push_back(row);
    }
    return numbers_[slot];
  }

  const Layout& layout_;
  LocalIndex most_rows_;
  std::mt19937_64 random_;
  std::vector<LocalIndex> numbers_;  // a hash table of places in rows_
  std::vector<LocalIndex> rows_;
  Pattern pattern_;
  Offset entries_ = 0;  // with those that lead out
};

}  // namespace

Sample sample_of(const Communicator& comm, const DistributedPattern& pattern, LocalIndex rows,
                 int seed) {
  rows = static_cast<LocalIndex>(std::min<GlobalIndex>(rows, pattern.layout.global_size()));
  std::optional<Ball> ball;
  comm.agree([&] {
    if (comm.is_root()) ball.emplace(pattern.layout, rows, seed);
  });
  // A ball that needs more layers than a square has is thin, and its factor cheap.
  for (auto layers = static_cast<int>(2 * std::sqrt(rows)); layers > 0; --layers) {
    const auto wanted = ball ? ball->next_rows() : std::span<const LocalIndex>();
    if (comm.all(wanted.empty())) break;
    const Mail<LocalIndex> answers = fetch_rows(comm, pattern, wanted, rows / 4);
    if (ball) ball->add_entries(answers);
  }
  const Offset entries = comm.sum(pattern.local.nonzeros());
  Sample sample;
  comm.agree([&] {
    if (ball) sample = ball->sample(entries);
  });
  comm.broadcast(sample);
  return sample;
}

}  // namespace echelon
