// The assignment of least cost by shortest augmenting paths, after Duff and Koster (2001).

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <queue>
#include <unordered_map>

#include "solvers/ordering/orderings.hpp"

namespace echelon {
namespace {

// Costs are whole numbers, so that no library's rounding of a logarithm can change the matching.
using Cost = std::int64_t;
constexpr int fraction_bits = 8;
constexpr Cost unreached = std::numeric_limits<Cost>::max();
constexpr LocalIndex unmatched = -1;

// About -log2(weight), in fixed point: a double's bits rise almost as its logarithm does.
Cost cost_of(double weight) {
  return (std::bit_cast<Cost>(1.0) - std::bit_cast<Cost>(weight)) >> (52 - fraction_bits);
}

int rounded_exponent(Cost cost) {
  return static_cast<int>((cost + (1 << (fraction_bits - 1))) >> fraction_bits);
}

template <class Item>
using LeastFirst = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

// Many searches may lead through a dense row, and passing over it in each would take quadratic
// time. So a row of more entries than this hands them out one by one, the nearest first.
constexpr LocalIndex longest_scanned_row = 512;

// An entry of such a row, with its column as last seen. Its first two members only ever rise.
struct Offer {
  Cost price;  // its cost less the column's potential
  bool is_taken;
  LocalIndex column;
  Cost cost;

  auto operator<=>(const Offer&) const = default;
};

// The potentials keep every slack, cost - row's - column's, at 0 or more, and at 0 where matched.
class Assignment {
 public:
  explicit Assignment(const Csr<double>& weights)
      : column_of(weights.rows(), unmatched),
        row_potential(weights.rows(), 0),
        column_potential(weights.rows(), 0),
        a_(weights),
        row_of_(a_.rows(), unmatched),
        distance_(a_.rows(), unreached),
        reached_from_(a_.rows()),
        settled_(a_.rows(), false) {
    match_cheaply();
    for (LocalIndex row = 0; row < a_.rows(); ++row) {
      if (column_of[row] == unmatched) augment(row);
    }
  }

  // Gives the rows that could not be matched the columns left over, and counts them.
  LocalIndex complete() {
    LocalIndex count = 0;
    LocalIndex spare = 0;
    for (LocalIndex row = 0; row < a_.rows(); ++row) {
      if (column_of[row] != unmatched) continue;
      while (row_of_[spare] != unmatched) ++spare;
      match(row, spare);
      ++count;
    }
    return count;
  }

  std::vector<GlobalIndex> column_of;
  std::vector<Cost> row_potential;
  std::vector<Cost> column_potential;

 private:
  template <class Visit>
  void for_each_slack(LocalIndex row, Visit visit) const {
    for (Offset k = a_.pointers[row]; k < a_.pointers[row + 1]; ++k) {
      const LocalIndex column = a_.columns[k];
      if (a_.values[k] == 0) continue;
      visit(column, cost_of(a_.values[k]) - row_potential[row] - column_potential[column]);
    }
  }

  void match(LocalIndex row, LocalIndex column) {
    column_of[row] = column;
    row_of_[column] = row;
  }

  void match_cheaply() {
    std::vector<Cost> least_in_column(a_.rows(), unreached);
    for (LocalIndex row = 0; row < a_.rows(); ++row) {
      Cost least = unreached;
      for_each_slack(row, [&](LocalIndex /*j*/, Cost slack) { least = std::min(least, slack); });
      if (least != unreached) row_potential[row] = least;
      for_each_slack(row, [&](LocalIndex j, Cost slack) {
        least_in_column[j] = std::min(least_in_column[j], slack);
      });
    }
    std::ranges::replace_copy(least_in_column, column_potential.begin(), unreached, 0);
    // The diagonal goes first, so that a matrix that needs no moving is not moved.
    for (const bool diagonal_only : {true, false}) {
      for (LocalIndex row = 0; row < a_.rows(); ++row) {
        for_each_slack(row, [&](LocalIndex j, Cost slack) {
          const bool free = column_of[row] == unmatched && row_of_[j] == unmatched;
          if (slack == 0 && free && (j == row || !diagonal_only)) match(row, j);
        });
      }
    }
  }

  Offer offer_of(LocalIndex column, Cost cost) const {
    return {cost - column_potential[column], row_of_[column] != unmatched, column, cost};
  }

  // A long row's entries that this search has not used, with a first that is up to date.
  LeastFirst<Offer>& offers_of(LocalIndex row) {
    const auto [place, is_new] = offers_.try_emplace(row);
    LeastFirst<Offer>& offers = place->second;
    if (is_new) {
      for_each_slack(row, [&](LocalIndex j, Cost slack) {
        offers.push(offer_of(j, slack + row_potential[row] + column_potential[j]));
      });
    }
    while (!offers.empty()) {
      const Offer now = offer_of(offers.top().column, offers.top().cost);
      if (now == offers.top()) break;
      offers.pop();
      offers.push(now);
    }
    return offers;
  }

  // The state of one search for the nearest free column.
  struct Search {
    // A distance and a column, or the row count plus a long row that has more to hand out.
    LeastFirst<std::pair<Cost, LocalIndex>> queue;
    std::vector<std::pair<LocalIndex, Offer>> used_offers;
    LocalIndex nearest = unmatched;
    Cost bound = unreached;
  };

  void reach(Search& search, LocalIndex row, LocalIndex column, Cost distance) {
    if (settled_[column] || distance >= std::min(search.bound, distance_[column])) return;
    if (distance_[column] == unreached) touched_.push_back(column);
    distance_[column] = distance;
    reached_from_[column] = row;
    if (row_of_[column] != unmatched) return search.queue.emplace(distance, column);
    search.nearest = column;
    search.bound = distance;
  }

  void reach_from(Search& search, LocalIndex row) {
    const Cost so_far = column_of[row] == unmatched ? 0 : distance_[column_of[row]];
    if (a_.length(row) <= longest_scanned_row) {
      for_each_slack(row, [&](LocalIndex j, Cost slack) { reach(search, row, j, so_far + slack); });
      return;
    }
    LeastFirst<Offer>& offers = offers_of(row);
    if (offers.empty()) return;
    const Offer offer = search.used_offers.emplace_back(row, offers.top()).second;
    offers.pop();
    const Cost distance = so_far + offer.price - row_potential[row];
    reach(search, row, offer.column, distance);
    search.queue.emplace(distance, a_.rows() + row);
  }

  // Dijkstra's search, through matched rows.
  LocalIndex nearest_free_column(LocalIndex start) {
    Search search;
    reach_from(search, start);
    while (!search.queue.empty() && search.queue.top().first < search.bound) {
      const LocalIndex next = search.queue.top().second;
      search.queue.pop();
      if (next >= a_.rows()) {
        reach_from(search, next - a_.rows());
      } else if (!settled_[next]) {
        settled_[next] = true;
        reach_from(search, row_of_[next]);
      }
    }
    for (const auto& [row, offer] : search.used_offers) offers_.at(row).push(offer);
    return search.nearest;
  }

  void augment(LocalIndex start) {
    const LocalIndex end = nearest_free_column(start);
    // No later path can lead out of a search that failed, so its columns stay settled.
    if (end == unmatched) return touched_.clear();
    const Cost length = distance_[end];
    row_potential[start] += length;
    for (const LocalIndex j : touched_) {
      if (settled_[j]) {
        column_potential[j] -= length - distance_[j];
        row_potential[row_of_[j]] += length - distance_[j];
      }
      distance_[j] = unreached;
      settled_[j] = false;
    }
    touched_.clear();
    for (LocalIndex column = end; column != unmatched;) {
      const LocalIndex row = reached_from_[column];
      const auto released = static_cast<LocalIndex>(column_of[row]);
      match(row, column);
      column = released;
    }
  }

  const Csr<double>& a_;
  std::vector<LocalIndex> row_of_;
  std::vector<Cost> distance_;
  std::vector<LocalIndex> reached_from_;
  std::vector<bool> settled_;
  std::vector<LocalIndex> touched_;
  std::unordered_map<LocalIndex, LeastFirst<Offer>> offers_;
};

}  // namespace

TwoSided weighted_matching(const Communicator& comm, const Weights& weights, Log& log) {
  const Weights whole = gathered(comm, weights, "the matching", log);
  std::unique_ptr<Assignment> assignment;
  LocalIndex left_over = 0;
  comm.agree([&] {
    assignment = std::make_unique<Assignment>(whole.local);
    left_over = assignment->complete();
  });
  comm.broadcast(left_over);
  if (left_over > 0) {
    log.note(fmt::format(
        "the matrix is singular: in any order of its rows, {} diagonal entries are zero",
        left_over));
  }

  const Layout& layout = weights.row_layout;
  TwoSided matching{Renumbering::identity(layout), Renumbering::identity(layout)};
  matching.rows.numbers = scattered(comm, assignment->column_of, layout);
  std::ranges::transform(scattered(comm, assignment->row_potential, layout),
                         matching.rows.exponents.begin(), rounded_exponent);
  std::ranges::transform(scattered(comm, assignment->column_potential, layout),
                         matching.columns.exponents.begin(), rounded_exponent);
  return matching;
}

}  // namespace echelon
