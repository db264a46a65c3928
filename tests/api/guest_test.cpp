#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "tests/api/caller.hpp"
#include "tests/api/counted_heap.hpp"

namespace echelon::testing {
namespace {

using ::testing::StartsWith;

constexpr std::int64_t guest_side = 50;
constexpr std::int64_t guest_size = guest_side * guest_side;

// Good calls and failing ones.
void live_a_life(MPI_Comm comm) {
  const Part part = odd_part(guest_size, comm);
  for (const char* options : {"", "solver: {preconditioner: amg}", "solver: {max_iterations: 2}",
                              "{solver: {preconditioner: ilut}, reorder: rcm}"}) {
    const Caller caller(options, comm);
    auto rows = rows_of(grid(guest_side), part);
    const std::vector<double> b = times_known(grid(guest_side), part);
    EXPECT_EQ(caller.set_up(rows.matrix()), "0");
    EXPECT_EQ(caller.update(rows.matrix()), "0");
    EXPECT_THAT(caller.solve(vectors_in(b), vectors_in(b)),
                ::testing::AnyOf("0", StartsWith("6: ")));
    caller.report();
    rows.base = 1;
    EXPECT_THAT(caller.set_up(rows.matrix()), StartsWith("2: "));
  }
}

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST(Guest, LeaksNoMemoryCommunicatorsFilesOrThreads) {
  static int duplicates = 0;
  const auto copied = [](MPI_Comm, int, void*, void*, void*, int* kept) {
    ++duplicates;
    *kept = 1;
    return MPI_SUCCESS;
  };
  const auto freed = [](MPI_Comm, int, void*, void*) {
    --duplicates;
    return MPI_SUCCESS;
  };
  MPI_Comm comm = MPI_COMM_NULL;
  int key = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_keyval(copied, freed, &key, nullptr);
  MPI_Comm_set_attr(comm, key, nullptr);
  const auto held = [] {
    return std::array<std::int64_t, 4>{heap::live_blocks(), duplicates, entries_in("/proc/self/fd"),
                                       entries_in("/proc/self/task")};
  };
  live_a_life(comm);
  const auto before = held();
  {
    const Caller alive(nullptr, comm);
    EXPECT_GT(held()[0], before[0]);
    EXPECT_GT(duplicates, 0);
  }
  live_a_life(comm);
  const auto after = held();
  EXPECT_EQ(after, before);
  EXPECT_EQ(duplicates, 0);
  MPI_Comm_free(&comm);
  MPI_Comm_free_keyval(&key);
}

std::vector<std::string> process_state() {
  std::vector<std::string> state;
  for (char** entry = environ; *entry != nullptr; ++entry) state.emplace_back(*entry);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    state.push_back(std::to_string(reinterpret_cast<std::uintptr_t>(action.sa_handler)));
  }
  return state;
}

TEST(Guest, PrintsNothingAndLeavesTheProcessAlone) {
  const std::vector<std::string> before = process_state();
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  live_a_life(MPI_COMM_WORLD);
  EXPECT_EQ(::testing::internal::GetCapturedStderr() + ::testing::internal::GetCapturedStdout(),
            "");
  EXPECT_EQ(process_state(), before);
}

TEST(Guest, TheCallersArithmeticChangesNoBitAndStays) {
  const Part part = odd_part(guest_size);
  const auto rows = rows_of(grid(guest_side), part);
  const std::vector<double> b = times_known(grid(guest_side), part);
  const auto solution = [&] {
    const Caller caller;
    EXPECT_EQ(caller.set_up(rows.matrix()), "0");
    return caller.solution(b);
  };
  const std::vector<double> usual = solution();
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  const std::vector<double> unusual = solution();
  const int rounding = std::fegetround();
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(unusual, usual);
}

TEST(Guest, TellsItsNotesToWhoeverAsks) {
  std::vector<std::string> notes;
  const Caller caller;
  const auto listen = [](std::int32_t, const char* text, void* user) {
    static_cast<std::vector<std::string>*>(user)->emplace_back(text);
  };
  echelon_set_log(caller.get(), listen, &notes);
  EXPECT_EQ(caller.set_up(rows_of(grid(guest_side), odd_part(guest_size)).matrix()), "0");
  EXPECT_THAT(notes, ::testing::Contains(StartsWith("auto chose")));
  EXPECT_THAT(caller.report(), ::testing::HasSubstr("auto chose"));
}

TEST(Guest, OneRankCancelsAllAndTheSolverGoesOn) {
  const Part part = odd_part(guest_size);
  const auto rows = rows_of(grid(guest_side), part);
  const std::vector<double> b = times_known(grid(guest_side), part);
  const Caller undisturbed("solver: {preconditioner: amg}");
  EXPECT_EQ(undisturbed.set_up(rows.matrix()), "0");
  const std::vector<double> expected = undisturbed.solution(b);

  const Caller caller("solver: {preconditioner: amg}");
  int calls_left = 0;
  const auto count_down = [](const echelon_progress*, void* left) {
    return --*static_cast<int*>(left) == 0 ? 1 : 0;
  };
  if (is_last_rank()) echelon_set_progress(caller.get(), count_down, &calls_left);
  for (const int calls : {1, 4, 20}) {
    calls_left = calls;
    EXPECT_EQ(caller.set_up(rows.matrix()), "75: cancelled during the set-up");
    EXPECT_EQ(caller.solution(b), expected);
  }
  calls_left = 3;
  std::vector<double> x(b.size(), -7);
  EXPECT_THAT(caller.solve(vectors_in(b), vectors_in(x)), StartsWith("75: cancelled at iteration"));
  EXPECT_THAT(x, ::testing::Each(-7));
  EXPECT_EQ(caller.solution(b), expected);
}

TEST(Guest, SerialSolversRunSideBySideInThreads) {
  const Part whole{0, guest_size};
  std::array<std::vector<double>, 2> solutions;
  const auto solve = [&](int which) {
    const Caller caller("solver: {preconditioner: amg}", MPI_COMM_NULL);
    EXPECT_EQ(caller.set_up(rows_of(grid(guest_side), whole).matrix()), "0");
    solutions.at(which) = caller.solution(times_known(grid(guest_side), whole));
  };
  std::thread other(solve, 1);
  solve(0);
  other.join();
  EXPECT_EQ(solutions[0], solutions[1]);
  EXPECT_LT(largest_difference(solutions[0], known_on(whole)), 2e-6);
}

// ECHELON_TEST_FAILURES says at how many places, since one that only a single rank sees takes
// seconds.
TEST(Guest, MemoryThatRunsOutOnOneRankFailsTheCallOnAll) {
  const Part part = odd_part(guest_size);
  const auto rows = rows_of(grid(guest_side), part);
  const echelon_matrix a = rows.matrix();
  const std::vector<double> b = times_known(grid(guest_side), part);
  const std::vector<double> x(b.size());
  const echelon_vectors in = vectors_in(b);
  const echelon_vectors out = vectors_in(x);
  std::int64_t allocations = 0;
  const auto run = [&](const Caller& caller, std::int64_t failing) {
    const std::int64_t first = heap::allocations();
    if (is_last_rank()) heap::fail_after(failing);
    int status = echelon_set_up(caller.get(), &a, 1, 0);
    if (status == ECHELON_OK) status = echelon_update(caller.get(), &a, 0);
    if (status == ECHELON_OK) status = echelon_solve(caller.get(), &in, nullptr, &out);
    heap::fail_after(-1);
    if (failing < 0) allocations = heap::allocations() - first;
    return status;
  };
  const char* asked = std::getenv("ECHELON_TEST_FAILURES");
  const long places = asked != nullptr      ? std::strtol(asked, nullptr, 10)
                      : world().size() == 1 ? 100
                                            : 3;
  for (const char* options :
       {"{solver: {preconditioner: amg}, backend: cpu}",
        "{solver: {preconditioner: ic0}, backend: cpu, partition: wavefront}"}) {
    EXPECT_EQ(run(Caller(options), -1), ECHELON_OK);
    for (long place = 0; place < places; ++place) {
      const int status = run(Caller(options), allocations * (2 * place + 1) / (2 * places));
      EXPECT_EQ(world().min(status), world().max(status));
      if (status == ECHELON_OK) {  // the standard library can do without some
        EXPECT_LT(largest_difference(x, known_on(part)), 2e-6);
      } else {
        EXPECT_THAT(told(status), ::testing::ContainsRegex("^5: .*out of memory"));
      }
    }
    EXPECT_EQ(run(Caller(options), -1), ECHELON_OK);
    EXPECT_LT(largest_difference(x, known_on(part)), 2e-6);
  }
}

}  // namespace
}  // namespace echelon::testing
