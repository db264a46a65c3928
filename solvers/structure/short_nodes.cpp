#include "solvers/structure/short_nodes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace short_nodes {
namespace {

constexpr int most_axes = 3;
constexpr int sampled_stretches = 64;
// Several nodes of a higher-order element may have one pattern. So many rows of it are told apart.
constexpr GlobalIndex reach = 24;
// A column in a node that the other row does not read weighs so many in a node that it does.
constexpr std::int64_t far_weight = 64;
// A node starts at this fraction of the usual change. It errs towards cutting a node in two, which
// costs multigrid little, while two nodes taken for one spoil the rotations.
constexpr std::int64_t start_contrast = 4;
constexpr int labelling_rounds = 4;
constexpr std::int8_t unlabelled = -1;

using Columns = std::vector<GlobalIndex>;
using Pulls = std::array<double, most_axes>;

template <class T>
void read_columns(const HostMatrix<T>& matrix, LocalIndex i, Columns& columns) {
  columns.clear();
  for (const LocalIndex j : matrix.local.columns_of(i)) columns.push_back(matrix.global_column(j));
}

// Where exact zeros were dropped, the rows of a node differ, but mostly within the nodes they read.
std::int64_t misses(const Columns& row, const Columns& other, int d) {
  std::int64_t total = 0;
  std::size_t k = 0;
  for (const GlobalIndex column : row) {
    while (k < other.size() && other[k] < column) ++k;
    if (k < other.size() && other[k] == column) continue;
    const bool is_near =
        (k < other.size() && other[k] - column < d) || (k > 0 && column - other[k - 1] < d);
    total += is_near ? 1 : far_weight;
  }
  return total;
}

std::int64_t change_between(const Columns& a, const Columns& b, int d) {
  return a == b ? 0 : misses(a, b, d) + misses(b, a, d);
}

// change(k) is how much the pattern of the row k further on differs from that of the row before it.
// One of any d rows starts a node, so the largest of their changes shows what a start is like.
template <class Change>
bool starts_node(int d, Change change) {
  std::int64_t usual = std::numeric_limits<std::int64_t>::max();
  for (int first = 1 - d; first <= 0; ++first) {
    std::int64_t largest = 0;
    for (int k = first; k < first + d; ++k) largest = std::max(largest, change(k));
    usual = std::min(usual, largest);
  }
  return change(0) > usual / start_contrast;
}

// Whether most stretches of rows fall into nodes of d, and those cannot all be whole. A stretch
// lies in one summation block, and so on one rank. The first and the last rows often belong to a
// face.
template <class T>
bool sample_suggests(const Communicator& comm, const HostMatrix<T>& matrix, int d) {
  const Layout& layout = matrix.row_layout;
  const int length = 4 * d - 1;
  const GlobalIndex block = layout.sum_block();
  if (block < length || matrix.rows() < 2 * block) return false;
  std::array<std::int64_t, 2> counts{};
  auto& [periodic, out_of_step] = counts;
  std::vector<Columns> rows(length);
  std::vector<std::int64_t> changes(length);
  for (int s = 0; s < sampled_stretches; ++s) {
    const auto anywhere = static_cast<GlobalIndex>(random_bits(3, s) % matrix.rows());
    const GlobalIndex last = s == 0 ? 0 : s == 1 ? matrix.rows() - 1 : anywhere;
    GlobalIndex first = std::max<GlobalIndex>(last + 1 - length, 0);
    first -= std::max<GlobalIndex>(first % block + length - block, 0);
    const LocalIndex i = layout.to_local(first);
    if (i < 0) continue;
    for (int k = 0; k < length; ++k) {
      read_columns(matrix, i + k, rows[k]);
      if (k > 0) changes[k] = change_between(rows[k - 1], rows[k], d);
    }
    if (std::ranges::any_of(rows, [](const Columns& row) { return row.size() <= 1; })) continue;
    unsigned starts = 0;
    for (int k = d; k < 3 * d; ++k) {
      if (starts_node(d, [&](int on) { return changes[k + on]; })) {
        starts |= 1U << (k - d);
      } else if ((first + k) % d == 0) {
        ++out_of_step;
      }
    }
    periodic += std::popcount(starts) == 2 && (starts & starts >> d) != 0 ? 1 : 0;
  }
  comm.combine(Combine::sum, counts);
  return 2 * periodic >= sampled_stretches && (out_of_step > 0 || matrix.rows() % d != 0);
}

// Gives a rank the values of the rows within reach of its own.
class Surroundings {
 public:
  Surroundings(const Communicator& comm, const Layout& layout) : comm_(comm), layout_(layout) {
    for (const Layout::Range& range : layout.ranges()) {
      for (GlobalIndex k = 0; k < reach; ++k) {
        for (const GlobalIndex row : {range.begin - 1 - k, range.end + k}) {
          if (has(row) && layout.to_local(row) < 0) ghosts_.push_back(row);
        }
      }
    }
    std::ranges::sort(ghosts_, {}, [&](GlobalIndex row) { return key_of(row); });
    ghosts_.erase(std::unique(ghosts_.begin(), ghosts_.end()), ghosts_.end());
    plan_ = plan_halo(comm, layout, ghosts_);
  }

  bool has(GlobalIndex row) const { return row >= 0 && row < layout_.global_size(); }
  template <class Value>
  std::vector<Value> around(std::vector<Value> own) const {
    return with_ghosts(comm_, plan_, std::move(own));
  }
  // In what `around` returns.
  std::size_t place_of(GlobalIndex row) const {
    if (const LocalIndex i = layout_.to_local(row); i >= 0) return i;
    const auto found = std::ranges::lower_bound(ghosts_, key_of(row), {},
                                                [&](GlobalIndex ghost) { return key_of(ghost); });
    return layout_.local_size() + (found - ghosts_.begin());
  }

 private:
  std::pair<int, GlobalIndex> key_of(GlobalIndex row) const { return {layout_.owner(row), row}; }

  const Communicator& comm_;
  const Layout& layout_;
  std::vector<GlobalIndex> ghosts_;
  HaloPlan plan_;
};

// A row's place among the rows of its node.
struct Member {
  int place;
  int count;
};

// The components, in ascending order, that pull hardest on the rows of a node. A bit for each.
unsigned best_components(std::span<const Pulls> rows, int d) {
  unsigned best = (1U << rows.size()) - 1;
  double hardest = -std::numeric_limits<double>::infinity();
  for (unsigned set = 1; set < 1U << d; ++set) {
    if (std::popcount(set) != std::ssize(rows)) continue;
    double pull = 0;
    unsigned rest = set;
    for (const Pulls& row : rows) {
      pull += row[std::countr_zero(rest)];
      rest &= rest - 1;
    }
    if (pull > hardest) std::tie(hardest, best) = std::pair(pull, set);
  }
  return best;
}

template <class T>
class Finder {
 public:
  Finder(const Communicator& comm, const HostMatrix<T>& matrix, int d)
      : comm_(comm),
        matrix_(matrix),
        layout_(matrix.row_layout),
        d_(d),
        near_(comm, layout_),
        halo_(plan_halo(comm, matrix.column_layout, matrix.ghosts)) {}

  std::optional<Nodes> run() const {
    const std::vector<Member> members = group_rows();
    const std::vector<std::int8_t> components = label(members);
    const GlobalIndex balanced = balanced_rows(components);
    // Rows beside a fixed boundary are not balanced, and a thin mesh has many of them.
    if (4 * balanced < matrix_.rows()) return std::nullopt;
    if (matrix_.rows() % d_ == 0) {
      std::vector<std::int8_t> in_turn(members.size());
      layout_.for_each(
          [&](LocalIndex i, GlobalIndex row) { in_turn[i] = static_cast<std::int8_t>(row % d_); });
      if (balanced_rows(in_turn) >= balanced) return std::nullopt;
    }
    return numbered(members, components);
  }

 private:
  std::vector<std::int64_t> changes() const {
    // The last row of each range travels as the next row's number, its length and its columns.
    Columns row;
    Mail<GlobalIndex> mail;
    for (const auto& [begin, end, local] : layout_.ranges()) {
      if (!near_.has(end)) continue;
      read_columns(matrix_, layout_.to_local(end - 1), row);
      Columns& letter = mail[layout_.owner(end)];
      letter.insert(letter.end(), {end, std::ssize(row)});
      letter.insert(letter.end(), row.begin(), row.end());
    }
    std::unordered_map<GlobalIndex, Columns> rows_before;
    for (const auto& [from, letter] : comm_.exchange(std::move(mail))) {
      for (auto k = letter.begin(); k != letter.end(); k += 2 + k[1]) {
        rows_before[k[0]].assign(k + 2, k + 2 + k[1]);
      }
    }
    std::vector<std::int64_t> all;
    for (const auto& [begin, end, local] : layout_.ranges()) {
      Columns& before = rows_before[begin];
      for (LocalIndex i = local; i < local + end - begin; ++i) {
        read_columns(matrix_, i, row);
        all.push_back(change_between(before, row, d_));
        before.swap(row);
      }
    }
    return all;
  }

  std::vector<Member> group_rows() const {
    const std::vector<std::int64_t> change = near_.around(changes());
    std::vector<std::uint8_t> starts(layout_.local_size());
    layout_.for_each([&](LocalIndex i, GlobalIndex row) {
      starts[i] = row == 0 || starts_node(d_, [&](int on) {
                    return near_.has(row + on) ? change[near_.place_of(row + on)]
                                               : std::numeric_limits<std::int64_t>::max();
                  });
    });
    starts = near_.around(std::move(starts));
    // A run of more than d rows is cut from its start. Past the reach each row is its own node.
    std::vector<Member> members(layout_.local_size());
    const auto is_start = [&](GlobalIndex row) {
      return !near_.has(row) || starts[near_.place_of(row)] != 0;
    };
    layout_.for_each([&](LocalIndex i, GlobalIndex row) {
      int back = 0;
      while (back < reach && !is_start(row - back)) ++back;
      Member& member = members[i] = {back % d_, back % d_ + 1};
      while (back < reach && member.count < d_ && !is_start(row + member.count - member.place)) {
        ++member.count;
      }
    });
    return members;
  }

  // The sums of a row's entries in each component, and of their magnitudes, over its diagonal.
  std::array<Pulls, 2> sums_of(LocalIndex i, std::span<const std::int8_t> components,
                               bool with_diagonal) const {
    const Csr<T>& a = matrix_.local;
    std::array<Pulls, 2> sums{};
    double diagonal = 0;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      const LocalIndex j = a.columns[k];
      if (j == i) diagonal = a.values[k];
      if (components[j] == unlabelled || (j == i && !with_diagonal)) continue;
      sums[0][components[j]] += a.values[k];
      sums[1][components[j]] += std::fabs(a.values[k]);
    }
    if (diagonal == 0) return {};
    for (double& sum : sums[0]) sum /= diagonal;
    for (double& size : sums[1]) size /= std::fabs(diagonal);
    return sums;
  }

  // A row's other entries in its own component sum to minus its diagonal, and those in the others
  // to little. Whole nodes label their short neighbours first, and then those correct each other.
  std::vector<std::int8_t> label(std::span<const Member> members) const {
    std::vector<std::int8_t> components(members.size());
    std::ranges::transform(members, components.begin(), [&](const Member& member) {
      return member.count == d_ ? static_cast<std::int8_t>(member.place) : unlabelled;
    });
    for (int round = 1; round <= labelling_rounds; ++round) {
      const std::vector<std::int8_t> known = with_ghosts(comm_, halo_, components);
      std::vector<Pulls> pulls(members.size());
      for (LocalIndex i = 0; i < layout_.local_size(); ++i) {
        if (members[i].count == d_) continue;
        std::ranges::transform(sums_of(i, known, false)[0], pulls[i].begin(), std::negate());
      }
      pulls = near_.around(std::move(pulls));
      layout_.for_each([&](LocalIndex i, GlobalIndex row) {
        const auto [place, count] = members[i];
        if (count == d_) return;
        std::array<Pulls, most_axes> node{};
        for (int k = 0; k < count; ++k) node[k] = pulls[near_.place_of(row - place + k)];
        if (node == std::array<Pulls, most_axes>{} && round < labelling_rounds) return;
        unsigned set = best_components(std::span(node).first(count), d_);
        for (int k = 0; k < place; ++k) set &= set - 1;
        components[i] = static_cast<std::int8_t>(std::countr_zero(set));
      });
    }
    return components;
  }

  // The rows that read other components and annihilate a constant in each, but for a mass term.
  GlobalIndex balanced_rows(const std::vector<std::int8_t>& components) const {
    const std::vector<std::int8_t> known = with_ghosts(comm_, halo_, components);
    GlobalIndex count = 0;
    for (LocalIndex i = 0; i < layout_.local_size(); ++i) {
      const auto [sums, sizes] = sums_of(i, known, true);
      bool is_balanced = true;
      for (int c = 0; c < d_; ++c) {
        const double most = c == known[i] ? heaviest_node_mass : cancelled_node_share;
        is_balanced = is_balanced && sizes[c] > 0 && sums[c] <= most * sizes[c] &&
                      sums[c] >= -cancelled_node_share * sizes[c];
      }
      count += is_balanced ? 1 : 0;
    }
    return comm_.sum(count);
  }

  std::optional<Nodes> numbered(std::span<const Member> members,
                                std::span<const std::int8_t> components) const {
    // The nodes that start before each share, and at the end all of them.
    std::vector<std::int64_t> before(layout_.shares().size() + 1, 0);
    for (const auto& [begin, end, local] : layout_.ranges()) {
      before[layout_.share_of(begin) + 1] =
          std::ranges::count(members.subspan(local, end - begin), 0, &Member::place);
    }
    comm_.combine(Combine::sum, before);
    for (std::size_t share = 1; share < before.size(); ++share) before[share] += before[share - 1];
    const GlobalIndex rows = before.back() * d_;
    if (rows == matrix_.rows()) return std::nullopt;

    Renumbering completion = Renumbering::identity(layout_);
    completion.to = Layout::even(comm_, rows);
    for (const auto& [begin, end, local] : layout_.ranges()) {
      GlobalIndex node = before[layout_.share_of(begin)] - 1;
      for (LocalIndex i = local; i < local + end - begin; ++i) {
        node += members[i].place == 0 ? 1 : 0;
        completion.numbers[i] = node * d_ + components[i];
      }
    }
    return Nodes{rows, d_, Nodes::Arrangement::interleaved, true, std::move(completion)};
  }

  const Communicator& comm_;
  const HostMatrix<T>& matrix_;
  const Layout& layout_;
  int d_;
  Surroundings near_;
  HaloPlan halo_;
};

}  // namespace
}  // namespace short_nodes

template <class T>
std::optional<Nodes> find_short_nodes(const Communicator& comm, const HostMatrix<T>& matrix) {
  for (int d = short_nodes::most_axes; matrix.square() && d > 1; --d) {
    if (short_nodes::sample_suggests(comm, matrix, d)) {
      return short_nodes::Finder<T>(comm, matrix, d).run();
    }
  }
  return std::nullopt;
}

template std::optional<Nodes> find_short_nodes(const Communicator&, const HostMatrix<float>&);
template std::optional<Nodes> find_short_nodes(const Communicator&, const HostMatrix<double>&);

}  // namespace echelon
