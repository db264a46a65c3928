#include <gmock/gmock.h>

#include <numeric>

#include "base/host_array.hpp"
#include "comm/halo_plan.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

TEST(Agree, RaisesTheLowestFailingRanksErrorOnAll) {
  const int first = world().size() / 2;
  const auto fail_from_first = [&] {
    if (world().rank() >= first) throw bad_input("rank {} failed", world().rank());
  };
  EXPECT_EQ(failure_of([&] { world().agree(fail_from_first); }),
            fmt::format("exit 2: rank {} failed", first));
}

TEST(Agree, TurnsAFailedAllocationIntoAMachineError) {
  const auto allocate_too_much = [] {
    if (world().is_root()) HostArray<char>(std::size_t{1} << 60U).front() = 1;
  };
  EXPECT_THAT(failure_of([&] { world().agree(allocate_too_much); }),
              ::testing::StartsWith("exit 5: out of memory"));
}

TEST(Exchange, KeepsSuccessiveRoundsApart) {
  const int size = world().size();
  for (int round = 0; round < 200; ++round) {
    const auto letter_of = [&](int rank) {
      return std::vector<int>((rank + round) % 3 * 5000, round);
    };
    const int from = (world().rank() + size - round % size) % size;
    Mail<int> expected;
    if (!letter_of(from).empty()) expected[from] = letter_of(from);
    Mail<int> outgoing{{(world().rank() + round) % size, letter_of(world().rank())}};
    EXPECT_EQ(world().exchange(std::move(outgoing)), expected);
  }
}

TEST(Layout, NumbersSeveralRangesBeyondThirtyTwoBits) {
  constexpr GlobalIndex giga = GlobalIndex{1} << 29U;
  std::vector<Layout::Share> shares(20);
  for (int k = 0; k < 20; ++k) shares[k] = {k * giga, k % 10};
  const Layout layout(20 * giga - 3, shares, 9);
  EXPECT_EQ(layout.local_size(), 2 * giga - 3);
  EXPECT_EQ(layout.to_local(19 * giga + 5), giga + 5);
  EXPECT_EQ(layout.to_global(giga + 5), 19 * giga + 5);
  EXPECT_EQ(layout.to_local(10 * giga), -1);
  EXPECT_EQ(layout.owner(10 * giga), 0);
  EXPECT_FALSE(layout.contiguous());
}

TEST(Layout, SaysHowManyRanksALengthNeeds) {
  EXPECT_THAT(failure_of([] { Layout::even(world(), (GlobalIndex{1} << 40U) - 1); }),
              ::testing::HasSubstr("use at least 1024"));
}

TEST(Layout, BalancesWeightsToWithinABlock) {
  constexpr GlobalIndex length = 100;  // blocks of one row
  const auto weights_of = [](const Layout& layout) {
    std::vector<std::int64_t> weights;
    layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) { weights.push_back(row); });
    return weights;
  };
  const auto mine =
      weights_of(Layout::balanced(world(), length, weights_of(Layout::even(world(), length))));
  EXPECT_NEAR(std::reduce(mine.begin(), mine.end(), 0.0), 4950.0 / world().size(), 100);
  EXPECT_EQ(world().sum(std::ssize(mine)), length);
}

TEST(HaloPlan, FetchesWhatEachRankAsksFor) {
  const Layout layout = Layout::even(world(), 90);
  std::vector<GlobalIndex> owned;
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) { owned.push_back(row); });
  std::vector<GlobalIndex> ghosts;
  for (GlobalIndex row = 0; row < 90; row += 2 + world().rank()) {
    if (layout.to_local(row) < 0) ghosts.push_back(row);
  }
  EXPECT_EQ(fetch_ghosts(world(), plan_halo(world(), layout, ghosts), owned.data()), ghosts);
}

TEST(Printable, DisarmsControlCharactersAndKeepsAccents) {
  EXPECT_EQ(printable("a\033[2J\xc2\x9b\r\n\xc3\xa9"), "a?[2J??\n\xc3\xa9");
}

}  // namespace
}  // namespace echelon::testing
