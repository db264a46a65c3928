#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "comm/threading/rank_threads.hpp"
#include "comm/threading/share.hpp"
#include "comm/threading/variables.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

CpuList cores_from(int first, int count) {
  CpuList cores(count);
  std::iota(cores.begin(), cores.end(), first);
  return cores;
}

std::vector<int> all_shares(const std::vector<CpuList>& masks, const ShareLimits& limits = {}) {
  std::vector<int> shares(masks.size());
  for (int rank = 0; rank < std::ssize(masks); ++rank) {
    shares[rank] = fair_share(masks, rank, limits);
  }
  return shares;
}

TEST(Share, FollowsTheMasks) {
  const CpuList socket_0 = cores_from(0, 8);
  const CpuList socket_1 = cores_from(8, 8);
  EXPECT_THAT(all_shares({socket_0}), ElementsAre(8));
  EXPECT_THAT(all_shares({{0}, {1}}), Each(1));
  EXPECT_THAT(all_shares({socket_0, socket_1, socket_0}), ElementsAre(4, 8, 4));
  EXPECT_THAT(all_shares(std::vector(3, socket_0)), Each(2));
  EXPECT_THAT(all_shares(std::vector(7, cores_from(0, 49))), Each(7));
  EXPECT_THAT(all_shares(std::vector(9, socket_0)), Each(1));
  EXPECT_THAT(all_shares({cores_from(0, 4), {0}, {1}, {2}}), Each(1));
  EXPECT_THAT(all_shares({{}}), ElementsAre(1));
}

TEST(Share, NeverOversubscribesANode) {
  std::minstd_rand random(world().size());
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<CpuList> masks(1 + random() % 8);
    std::set<int> cores;
    for (CpuList& mask : masks) {
      mask = cores_from(static_cast<int>(random() % 8), static_cast<int>(1 + random() % 12));
      cores.insert(mask.begin(), mask.end());
    }
    const std::vector<int> shares = all_shares(masks);
    EXPECT_LE(std::reduce(shares.begin(), shares.end()),
              std::max(std::ssize(cores), std::ssize(masks)));
  }
}

TEST(Share, LeavesRoomForRanksThatItCannotSee) {
  EXPECT_THAT(all_shares({cores_from(0, 16)}, {.ranks = 4, .launchers_cores = 16}), Each(4));
  EXPECT_THAT(all_shares({cores_from(4, 4)}, {.ranks = 4, .launchers_cores = 16}), Each(4));
  EXPECT_THAT(all_shares({cores_from(0, 8)}, {.ranks = 3, .launchers_cores = 16}), Each(4));
  EXPECT_THAT(all_shares({cores_from(0, 8)}, {.ranks = 20}), Each(1));
}

TEST(Share, StaysWithinWhatIsGranted) {
  const std::vector masks(2, cores_from(0, 64));
  EXPECT_THAT(all_shares(masks, {.cores_of_node = 7.5}), Each(3));
  EXPECT_THAT(all_shares(masks, {.cores_of_node = 0.2}), Each(1));
  EXPECT_THAT(all_shares(masks, {.cores_of_rank = 6}), Each(6));
}

std::optional<double> quota_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / fmt::format("quota-{}", getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<double> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Share, TheTightestControlGroupBinds) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/job/step/task\n"},
                        {"sys/fs/cgroup/job/step/task/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/job/step/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/job/cpu.max", "125000 50000\n"}}),
            2.5);
  std::map<std::string, std::string> old{{"proc/self/cgroup", "3:cpuset:/a\n2:cpu,cpuacct:/b\n"},
                                         {"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "10\n"},
                                         {"sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "10\n"},
                                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "30\n"},
                                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "10\n"}};
  EXPECT_EQ(quota_with(old), 3);
  old["sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(quota_with(old), std::nullopt);
}

TEST(Share, VariablesHoldACountOrAList) {
  const auto count_in = [](const char* text) {
    setenv("ECHELON_TEST_COUNT", text, 1);
    return count_in_variable("ECHELON_TEST_COUNT");
  };
  EXPECT_EQ(count_in(" 12 "), 12);
  EXPECT_EQ(count_in("4,2,1"), 4);
  for (const char* text : {"", "0", "-2", "many", "3x", "99999999999"}) {
    EXPECT_EQ(count_in(text), std::nullopt) << text;
  }
}

TEST(Threads, ExistOnlyWithinAScope) {
  EXPECT_EQ(thread_count(), 1);
  {
    const ThreadScope outer({3});
    {
      const ThreadScope inner({2});
      EXPECT_EQ(thread_count(), 2);
    }
    EXPECT_EQ(thread_count(), 3);
    std::thread([] { EXPECT_EQ(thread_count(), 1); }).join();
  }
  EXPECT_EQ(thread_count(), 1);
}

TEST(Threads, SolversAtWorkShareThem) {
  const ThreadScope scope({6, true});
  std::thread([] {
    const ThreadScope other({6, true});
    EXPECT_EQ(thread_count(), 3);
  }).join();
  EXPECT_EQ(thread_count(), 6);
}

TEST(Threads, PartsRunOnThreadsOfTheirOwnAndStartNoMore) {
  const RankThreads threads(world(), 3);
  const ThreadScope scope(threads.team());
  std::vector<std::thread::id> runners(3);
  run_parts(3, [&](int part) {
    runners[part] = std::this_thread::get_id();
    EXPECT_TRUE(is_within_part());
    EXPECT_EQ(thread_count(), 1);
  });
  EXPECT_EQ(std::set(runners.begin(), runners.end()).size(), 3U);
  EXPECT_FALSE(is_within_part());
}

TEST(Threads, TheLowestFailingPartThrows) {
  const ThreadScope scope({3});
  const auto work = [](int part) {
    if (part >= 2) throw bad_input("part {}", part);
  };
  EXPECT_THAT([&] { run_parts(7, work); }, ::testing::ThrowsMessage<Error>("part 2"));
}

TEST(Threads, ASplitCoversEachIndexOnce) {
  const ThreadScope scope({3});
  for (const auto& [count, parts] : {std::pair(0, 1), {199, 1}, {200, 2}, {1001, 3}}) {
    const Split<int> split(count, 100, 16);
    EXPECT_EQ(split.parts(), parts);
    std::vector<int> visits(count);
    split.each([&](int first, int end) {
      EXPECT_EQ(first % 16, 0);
      for (int i = first; i < end; ++i) ++visits[i];
    });
    EXPECT_THAT(visits, Each(1));
    EXPECT_EQ(split.sum([](int first, int end) { return end - first; }), count);
    EXPECT_EQ(split.all([](int first, int /*end*/) { return first == 0; }), parts == 1);
  }
}

}  // namespace
}  // namespace echelon::testing
