#include "solvers/direct/analysis/analysis.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <numeric>
#include <random>
#include <set>

#include "base/threads.hpp"
#include "solvers/direct/analysis/elimination_tree.hpp"
#include "solvers/direct/analysis/sample.hpp"
#include "solvers/direct/analysis/thinning.hpp"
#include "solvers/ordering/minimum_degree.hpp"
#include "tests/support/mpi_main.hpp"
#include "tests/support/problems.hpp"

namespace echelon::testing {
namespace {

using Rows = std::vector<std::vector<GlobalIndex>>;

// Work so dear that even a small graph is dissected.
constexpr int dear_flops = 1'000;

// With 7 points or 27, and some unknowns at each.
Rows grid(int nx, int ny, int nz, bool corners = false, int unknowns = 1) {
  Rows rows(nx * ny * nz * unknowns);
  for (int row = 0; row < std::ssize(rows); ++row) {
    const int node = row / unknowns;
    for (int k = 0; k < 27; ++k) {
      const int dx = k % 3 - 1, dy = k / 3 % 3 - 1, dz = k / 9 - 1;
      const int x = node % nx + dx, y = node / nx % ny + dy, z = node / nx / ny + dz;
      if (x < 0 || x >= nx || y < 0 || y >= ny || z < 0 || z >= nz) continue;
      if (!corners && dx * dx + dy * dy + dz * dz > 1) continue;
      for (int u = 0; u < unknowns; ++u)
        rows[row].push_back(((z * ny + y) * nx + x) * unknowns + u);
    }
  }
  return rows;
}

// Not symmetric, and with hardly any diagonal.
Rows scattered(int size, int entries, std::mt19937_64& random) {
  Rows rows(size);
  for (int k = 0; k < entries; ++k) rows[random() % size].push_back(random() % size);
  return rows;
}

Rows side_by_side(Rows first, const Rows& second) {
  const auto shift = std::ssize(first);
  for (const auto& row : second) {
    for (GlobalIndex& column : first.emplace_back(row)) column += shift;
  }
  return first;
}

Rows with_full_row(Rows rows) {
  rows.emplace_back(rows.size());
  std::iota(rows.back().begin(), rows.back().end(), 0);
  return rows;
}

std::vector<Rows> awkward_patterns() {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  return {{},
          {{}},
          {{0}},
          Rows(300),
          grid(1, 1, 1, true, 150),
          grid(400, 1, 1),
          grid(40, 35, 1),
          grid(11, 10, 9),
          grid(7, 6, 6, true, 3),
          with_full_row(Rows(500)),
          with_full_row(grid(9, 9, 9)),
          side_by_side(side_by_side(grid(8, 8, 8), Rows(200)), grid(7, 7, 7, true)),
          scattered(700, 500, random),
          scattered(600, 1'500, random),
          scattered(150, 8'000, random)};
}

HostMatrix<double> matrix_of(const Communicator& comm, const Rows& rows, Spread spread) {
  const Layout layout = make_layout(comm, std::ssize(rows), spread);
  MatrixBuilder<double> builder(layout, layout, 0);
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    builder.add_row(rows[row], std::vector(rows[row].size(), 1.0));
  });
  return builder.finish();
}

Analysis analysis_of(const Communicator& comm, const Rows& rows, int flops,
                     Spread spread = Spread::even) {
  const auto a = matrix_of(comm, rows, spread);
  return analyse(comm, {a.row_layout, a.local, a.ghosts}, flops);
}

CompressedGraph graph_of(const Rows& rows) {
  return compressed_graph(matrix_of(alone(), rows, Spread::even).local);
}

// The rows below the diagonal in each column of L, by elimination in a full table.
std::vector<std::vector<int>> factor_pattern(const Rows& rows,
                                             std::span<const LocalIndex> position) {
  const auto n = static_cast<int>(rows.size());
  std::vector<std::vector<char>> full(n, std::vector<char>(n));
  for (int i = 0; i < n; ++i) {
    for (const GlobalIndex j : rows[i]) {
      full[position[i]][position[j]] = full[position[j]][position[i]] = 1;
    }
  }
  std::vector<std::vector<int>> columns(n);
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      if (full[k][i] != 0) columns[k].push_back(i);
    }
    for (const int i : columns[k]) {
      for (const int j : columns[k]) full[i][j] = 1;
    }
  }
  return columns;
}

void expect_fronts_hold_the_factor(const Rows& rows, const Analysis& analysis) {
  std::vector<LocalIndex> sorted(analysis.position.begin(), analysis.position.end());
  std::ranges::sort(sorted);
  ASSERT_EQ(sorted.size(), rows.size());
  for (int k = 0; k < std::ssize(sorted); ++k) ASSERT_EQ(sorted[k], k);

  const auto columns = factor_pattern(rows, analysis.position);
  std::vector<std::pair<LocalIndex, std::set<int>>> stack;  // a parent, and a border for it
  LocalIndex end = 0;
  std::int64_t entries = 0;
  for (int f = 0; f < std::ssize(analysis.fronts); ++f) {
    const Front& front = analysis.fronts[f];
    ASSERT_EQ(front.first, end);
    end += front.pivots;
    std::set<int> border;
    for (int k = front.first; k < end; ++k) {
      border.insert(std::ranges::lower_bound(columns[k], end), columns[k].end());
      entries += end - k + front.border;
    }
    ASSERT_EQ(front.border, std::ssize(border));
    for (; !stack.empty() && stack.back().first == f; stack.pop_back()) {
      for (const int row : stack.back().second) {
        ASSERT_TRUE(row >= front.first && (row < end || border.contains(row)));
      }
    }
    ASSERT_EQ(front.parent < 0, border.empty());
    if (front.parent >= 0) stack.emplace_back(front.parent, border);
  }
  EXPECT_TRUE(stack.empty());
  EXPECT_EQ(end, std::ssize(rows));
  EXPECT_EQ(analysis.cost.entries, entries);
}

void expect_same(const Analysis& actual, const Analysis& expected) {
  const auto shape = [](const Front& f) { return std::tie(f.first, f.pivots, f.border, f.parent); };
  EXPECT_TRUE(actual.position == expected.position);
  EXPECT_TRUE(std::ranges::equal(actual.fronts, expected.fronts, {}, shape, shape));
  EXPECT_EQ(actual.cost.multiplications, expected.cost.multiplications);
  EXPECT_EQ(actual.ordering, expected.ordering);
}

TEST(Analysis, GivesTheSameOnAnyRanks) {
  std::set<std::string> orderings;
  int turn = 0;
  for (const Rows& rows : awkward_patterns()) {
    SCOPED_TRACE(turn);
    const Analysis analysis = analysis_of(world(), rows, dear_flops, every_spread[turn++ % 4]);
    expect_same(analysis, analysis_of(alone(), rows, dear_flops));
    orderings.insert(analysis.ordering);
  }
  EXPECT_EQ(orderings, (std::set<std::string>{"amd", "dissection"}));
}

TEST(DirectThreads, TheAnalysisIsTheSame) {
  std::vector<Rows> patterns = awkward_patterns();
  patterns.push_back(grid(15, 14, 14, true));
  int turn = 0;
  for (const Rows& rows : patterns) {
    SCOPED_TRACE(turn);
    const Analysis serial = analysis_of(alone(), rows, dear_flops);
    const ThreadScope scope({std::array{2, 3, 8}[(turn++ + world().rank()) % 3]});
    expect_same(analysis_of(world(), rows, dear_flops), serial);
  }
}

TEST(Analysis, RefusesAMatrixOverItsLimit) {
  const Layout layout = Layout::even(world(), analysis_limit + 1);
  const Pattern unread;
  EXPECT_THAT(failure_of([&] {
                analyse(world(), {layout, unread, {}}, 2);
              }),
              ::testing::HasSubstr("exit 2: too large for the direct solver"));
  EXPECT_TRUE(is_plainly_beyond(world(), {layout, unread, {}}, 2, 1e300));
}

TEST(Analysis, EndsOnAllRanksWheneverOneFails) {
  Communicator comm;
  const auto a = matrix_of(comm, grid(6, 6, 6), Spread::even);
  int phases = 0;
  for (;; ++phases) {
    comm.set_interruption([&, left = phases]() mutable {
      if (left-- == 0 && comm.rank() == comm.size() - 1) throw machine_error("no room");
    });
    const auto failure = failure_of([&] {
      analyse(comm, {a.row_layout, a.local, a.ghosts}, dear_flops);
    });
    if (failure == "no error") break;
    EXPECT_THAT(failure, ::testing::HasSubstr("no room"));
  }
  EXPECT_GE(phases, 5);
}

TEST(AnalyseWithin, RefusesOnlyWhatCostsMore) {
  const auto a = matrix_of(world(), grid(24, 24, 24), Spread::dealt);
  const DistributedPattern pattern{a.row_layout, a.local, a.ghosts};
  const Analysis full = analyse(world(), pattern, 2);
  const double flops = 2 * full.cost.multiplications;
  expect_same(analyse_within(world(), pattern, 2, flops).value_or(Analysis{}), full);
  // An analysis that had to be made in full is worth keeping.
  expect_same(analyse_within(world(), pattern, 2, 0.99 * flops).value_or(Analysis{}), full);
  EXPECT_FALSE(analyse_within(world(), pattern, 2, 0.01 * flops));
  EXPECT_FALSE(is_plainly_beyond(world(), pattern, 2, flops));
  EXPECT_TRUE(is_plainly_beyond(world(), pattern, 2, 0.01 * flops));
}

TEST(AnalyseWithin, SamplesTheSameBallUnderAnyLayout) {
  const Rows rows = side_by_side(with_full_row(grid(14, 14, 14)), Rows(3'000));
  const auto sample = [&](const Communicator& comm, Spread spread) {
    const auto a = matrix_of(comm, rows, spread);
    return sample_of(comm, {a.row_layout, a.local, a.ghosts}, 1'000, 1);
  };
  const Sample expected = sample(alone(), Spread::even);
  EXPECT_GT(expected.multiplications, 0);
  EXPECT_LT(expected.multiplications, analysis_of(alone(), rows, 2).cost.multiplications);
  EXPECT_FALSE(expected.expands);
  for (const Spread spread : every_spread) {
    EXPECT_EQ(sample(world(), spread).multiplications, expected.multiplications);
  }
}

// These need no company, and so run only where there is none.
class SerialAnalysis : public ::testing::Test {
  void SetUp() override {
    if (world().size() > 1) GTEST_SKIP() << "runs on one rank";
  }
};

TEST_F(SerialAnalysis, FrontsHoldTheFactorAndHaveExactBorders) {
  std::vector<Rows> patterns = awkward_patterns();
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (int size = 2; size < 250; size += 5) {
    patterns.push_back(scattered(size, size * static_cast<int>(1 + random() % 4), random));
  }
  for (const Rows& rows : patterns) {
    SCOPED_TRACE(&rows - patterns.data());
    for (const int flops : {2, dear_flops}) {
      expect_fronts_hold_the_factor(rows, analysis_of(alone(), rows, flops));
    }
  }
}

TEST_F(SerialAnalysis, MergesAlikeRowsWhetherOrNotTheyStoreTheirDiagonal) {
  Rows rows = grid(4, 3, 3, false, 3);
  for (int row = 0; row < std::ssize(rows); row += 2) std::erase(rows[row], row);
  std::erase(rows[1], 3);  // its mirror image stays
  const auto [graph, vertex_of_row] = graph_of(rows);
  for (int row = 0; row < std::ssize(rows); ++row) EXPECT_EQ(vertex_of_row[row], row / 3);
  EXPECT_EQ(graph.weights, std::vector<LocalIndex>(36, 3));
  EXPECT_TRUE(graph.columns == graph_of(grid(4, 3, 3)).graph.columns);
}

TEST_F(SerialAnalysis, ThinningFindsTheLightestOfAllCuts) {
  constexpr int band = 10;    // between two heavy vertices
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 300; ++trial) {
    std::array<unsigned, band + 2> neighbours{};
    for (int k = 0; k < 24; ++k) {
      const auto u = random() % band, v = random() % (band + 4);
      const auto other = v < band ? v : band + v % 2;
      if (u != other) neighbours[u] |= 1U << other, neighbours[other] |= 1U << u;
    }
    WeightedGraph graph;
    for (int v = 0; v < band + 2; ++v) {
      for (int u = 0; u < band + 2; ++u) {
        if ((neighbours[v] >> u & 1U) != 0) graph.columns.push_back(u);
      }
      graph.pointers.push_back(std::ssize(graph.columns));
      graph.weights.push_back(v < band ? static_cast<int>(1 + random() % 4) : 1'000);
    }
    // Each choice of the first side has its neighbours for a cut.
    int lightest = 1'000;
    for (unsigned first = 1U << band; first < 2U << band; ++first) {
      unsigned cut = 0;
      for (int v = 0; v <= band; ++v) cut |= (first >> v & 1U) * neighbours[v] & ~first;
      int weight = 0;
      for (int v = 0; v < band + 2; ++v)
        weight += static_cast<int>(cut >> v & 1U) * graph.weights[v];
      lightest = std::min(lightest, weight);
    }

    std::vector sides(band, Side::separator);
    sides.insert(sides.end(), {Side::first, Side::second});
    thin_separator(graph, sides);
    EXPECT_EQ(SideWeights(graph, sides)[Side::separator], lightest);
    for (int v = 0; v < band + 2; ++v) {
      for (const int u : graph.columns_of(v)) {
        EXPECT_FALSE(sides[v] == Side::first && sides[u] == Side::second);
      }
    }
  }
}

TEST_F(SerialAnalysis, DissectsASolidButNotAPlate) {
  EXPECT_EQ(analysis_of(alone(), grid(150, 150, 1), 2).ordering, "amd");
  const Rows solid = grid(37, 37, 37);
  const Analysis analysis = analysis_of(alone(), solid, 2);
  const WeightedGraph graph = graph_of(solid).graph;
  EXPECT_EQ(analysis.ordering, "dissection");
  EXPECT_LT(analysis.cost.multiplications,
            0.5 * elimination_tree(graph, minimum_degree(graph)).cost.multiplications);
}

// It is dissected at once, and a third thread prepares the second opinion of minimum degree.
TEST(DirectThreads, TheAnalysisOfALargeSolidIsTheSame) {
  if (world().size() > 1) GTEST_SKIP() << "one rank is enough";
  const Rows solid = grid(37, 37, 37);
  const Analysis serial = analysis_of(alone(), solid, 16);
  const ThreadScope scope({3});
  expect_same(analysis_of(alone(), solid, 16), serial);
}

TEST_F(SerialAnalysis, LeavesTheCallersRandomNumbersAlone) {
  const auto draw = [] { return std::array{std::rand(), std::rand(), std::rand()}; };
  std::srand(7);  // NOLINT(bugprone-random-generator-seed)
  const std::array expected{draw(), draw()};
  std::srand(7);  // NOLINT(bugprone-random-generator-seed)
  EXPECT_EQ(draw(), expected[0]);
  const Analysis analysis = analysis_of(alone(), grid(9, 9, 9, true), dear_flops);
  EXPECT_EQ(analysis.ordering, "dissection");
  EXPECT_EQ(draw(), expected[1]);
  expect_same(analysis_of(alone(), grid(9, 9, 9, true), dear_flops), analysis);
}

TEST_F(SerialAnalysis, KeepsALongChainThinAndMostlyOnOneRank) {
  constexpr int size = 1'000'000;
  Analysis analysis = analysis_of(alone(), grid(size, 1, 1), 2);
  EXPECT_LT(analysis.cost.entries, 12 * size);
  assign_ranks(analysis.fronts, 8);
  EXPECT_LT(std::ranges::count_if(analysis.fronts, [](const Front& f) { return f.ranks > 1; }),
            200);
}

TEST_F(SerialAnalysis, SharesASolidEvenlyAmongNestedGroups) {
  Analysis analysis = analysis_of(alone(), grid(22, 22, 22, true), 8);
  for (const int ranks : {1, 2, 3, 5, 8, 13}) {
    assign_ranks(analysis.fronts, ranks);
    std::vector<double> work(ranks);
    std::vector<double> entries(ranks);
    for (const Front& front : analysis.fronts) {
      const Front above = front.parent < 0 ? Front{.ranks = ranks} : analysis.fronts[front.parent];
      ASSERT_GE(front.ranks, 1);
      ASSERT_GE(front.first_rank, above.first_rank);
      ASSERT_LE(front.first_rank + front.ranks, above.first_rank + above.ranks);
      const FactorCost cost = cost_of(front.pivots, front.border);
      for (int rank = front.first_rank; rank < front.first_rank + front.ranks; ++rank) {
        work[rank] += cost.multiplications / front.ranks;
        entries[rank] += static_cast<double>(cost.entries) / front.ranks;
      }
    }
    EXPECT_LT(ranks * std::ranges::max(work), 1.15 * analysis.cost.multiplications);
    EXPECT_LT(ranks * std::ranges::max(entries), 1.3 * static_cast<double>(analysis.cost.entries));
    EXPECT_LT(std::ranges::count_if(analysis.fronts, [](const Front& f) { return f.ranks > 1; }),
              6 * ranks);
  }
}

}  // namespace
}  // namespace echelon::testing
