#include <gtest/gtest.h>

#include <numeric>

#include "solvers/distributed/schedule.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/random.hpp"
#include "tests/support/mpi_main.hpp"
#include "tests/support/problems.hpp"

namespace echelon::testing {
namespace {

WholeMatrix in_order(const WholeMatrix& a, std::span<const GlobalIndex> numbers) {
  WholeMatrix moved{a.columns, decltype(a.rows)(a.size())};
  for (GlobalIndex i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a.rows[i]) moved.rows[numbers[i]][numbers[j]] = value;
  }
  return moved;
}

WholeMatrix in_random_order(const WholeMatrix& a) {
  std::vector<GlobalIndex> numbers(a.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::sort(numbers, {}, [](GlobalIndex i) { return random_bits(5, i); });
  return in_order(a, numbers);
}

// A grid, which has lines; the same without them; and one that is neither symmetric nor connected.
std::vector<WholeMatrix> graphs_to_order() {
  const WholeMatrix grid = random_grid({}, 13);
  return {grid, in_random_order(grid), random_matrix({}, 700, 700), from_dense({{1}})};
}

void expect_permutation(std::vector<GlobalIndex> numbers) {
  std::ranges::sort(numbers);
  for (GlobalIndex i = 0; i < std::ssize(numbers); ++i) ASSERT_EQ(numbers[i], i);
}

// The numbers of one rank, which every layout must give too.
template <class Order>
std::vector<GlobalIndex> numbers_everywhere(const WholeMatrix& a, Order order) {
  const std::vector<GlobalIndex> all =
      order(alone(), own_part<double>(alone(), a, Spread::even)).numbers;
  for (const Spread spread : every_spread) {
    const Renumbering own = order(world(), own_part<double>(world(), a, spread));
    std::vector<GlobalIndex> expected;
    own.from.for_each([&](LocalIndex /*i*/, GlobalIndex row) { expected.push_back(all[row]); });
    EXPECT_EQ(own.numbers, expected) << "spread " << static_cast<int>(spread);
  }
  expect_permutation(all);
  return all;
}

Renumbering in_blocks(const Communicator& comm, const Weights& a) {
  return block_ordering(comm, a).renumbering;
}

TEST(BlockOrdering, JoinsNoTwoBlocksOfAColour) {
  for (const WholeMatrix& a : graphs_to_order()) {
    const WholeMatrix moved = in_order(a, numbers_everywhere(a, in_blocks));
    const ColouredBlocks blocks =
        block_ordering(world(), own_part<double>(world(), a, Spread::even)).blocks;
    EXPECT_GT(std::ssize(blocks.block_starts), a.size() == 1 ? 1 : 4) << "too few blocks to test";
    for (GlobalIndex i = 0; i < moved.size(); ++i) {
      for (const auto& [j, value] : moved.rows[i]) {
        ASSERT_EQ(blocks.colour_of(i).has(j), blocks.block_of(i).has(j)) << i << ", " << j;
      }
    }
  }
}

TEST(BlockOrdering, SolvesInAStageForEachColour) {
  const Weights a = own_part<double>(world(), random_grid({}, 13), Spread::even);
  const auto [order, blocks] = block_ordering(world(), a);
  for (const Triangle side : {Triangle::lower, Triangle::upper}) {
    const Weights triangle = triangle_of(renumbered(world(), a, order, order), side);
    const Schedule schedule =
        plan_schedule(world(), order.to, triangle.local, triangle.ghosts, side, 1000);
    EXPECT_LE(schedule.order.stage_count(), std::ssize(blocks.colour_starts));
  }
}

TEST(LocalityOrdering, IsTheSameUnderEveryLayout) {
  for (const WholeMatrix& a : graphs_to_order()) numbers_everywhere(a, locality_ordering);
}

TEST(Renumbered, MovesAndScalesEveryEntry) {
  const WholeMatrix a = random_matrix({}, 700, 700);
  const auto number_of = [](GlobalIndex i, GlobalIndex step) { return (i * step + 5) % 700; };
  for (const Spread spread : every_spread) {
    const Weights own = own_part<double>(world(), a, spread);
    std::array sides{Renumbering::identity(own.row_layout), Renumbering::identity(own.row_layout)};
    for (const GlobalIndex side : {0, 1}) {
      sides[side].to = make_layout(world(), 700, Spread::dealt);
      own.row_layout.for_each([&](LocalIndex i, GlobalIndex row) {
        sides[side].numbers[i] = number_of(row, 3 + 8 * side);
        sides[side].exponents[i] = static_cast<int>(row % (2 + side));
      });
    }
    WholeMatrix whole{700, decltype(a.rows)(700)};
    for (GlobalIndex i = 0; i < 700; ++i) {
      for (const auto& [j, value] : a.rows[i]) {
        whole.rows[number_of(i, 3)][number_of(j, 11)] =
            value * std::ldexp(1.0, static_cast<int>(i % 2 + j % 3));
      }
    }
    const Weights expected = own_part<double>(world(), whole, Spread::dealt);
    const Weights found = renumbered(world(), own, sides[0], sides[1]);
    EXPECT_EQ(found.ghosts, expected.ghosts);
    EXPECT_EQ(found.local.pointers, expected.local.pointers);
    EXPECT_EQ(found.local.columns, expected.local.columns);
    EXPECT_EQ(found.local.values, expected.local.values);
  }
}

}  // namespace
}  // namespace echelon::testing
