#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "io/async/durable_write.hpp"
#include "io/files/descriptor.hpp"
#include "tests/io/samples.hpp"

namespace echelon::testing {
namespace {

constexpr std::size_t page = 4096;

// Stands before a real engine, and makes its writes short, interrupted or failed.
class Unreliable final : public WriteEngine {
 public:
  explicit Unreliable(WriteEngine& real) : real_(real) {}

  int submit(int descriptor, const Write& write, int ticket) override {
    if (++submitted == refuse_at) return EAGAIN;
    ++under_way;
    const std::size_t length = std::min(write.bytes.size(), longest);
    return real_.submit(descriptor, {write.offset, write.bytes.first(length)}, ticket);
  }
  Completion reap() override {
    Completion done = real_.reap();
    --under_way;
    if (++reaped % 7 == 0) done.result = -EINTR;
    if (reaped == fail_at) done.result = -EIO;
    return done;
  }

  std::size_t longest = 3 * page;
  int refuse_at = 0, fail_at = 0, submitted = 0, reaped = 0, under_way = 0;

 private:
  WriteEngine& real_;
};

class Engines : public ::testing::TestWithParam<EngineKind> {
 protected:
  void SetUp() override {
    try {
      engine = open_engine(GetParam()).engine;
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    std::ofstream{file};
  }

  // Random bytes that start on a page, as 20 writes in falling order.
  std::vector<Write> writes_of(std::size_t bytes) {
    room.resize(bytes + page);
    for (std::size_t k = 0; k < room.size(); ++k) room[k] = static_cast<std::byte>(scramble(k));
    content = std::span(room).subspan(-reinterpret_cast<std::uintptr_t>(room.data()) % page, bytes);
    std::vector<Write> writes;
    for (std::size_t end = bytes, k = 1; end > 0; ++k) {
      const std::size_t begin = k == 20 || end <= 5 * page ? 0 : (end / page - 4) * page;
      writes.push_back({static_cast<std::int64_t>(begin), content.subspan(begin, end - begin)});
      end = begin;
    }
    return writes;
  }

  bool file_has_content() const {
    std::vector<std::byte> found(std::filesystem::file_size(file));
    std::ifstream(file, std::ios::binary)
        .read(reinterpret_cast<char*>(found.data()), std::ssize(found));
    return std::ranges::equal(found, content);
  }

  ScratchFolder folder;
  std::filesystem::path file = folder / "data";
  std::unique_ptr<WriteEngine> engine;
  std::vector<std::byte> room;
  std::span<const std::byte> content;
};

TEST_P(Engines, WriteWholePages) {
  EXPECT_EQ(write_durably(*engine, file, writes_of(2500 * page)), 0);
  EXPECT_TRUE(file_has_content());
}

TEST_P(Engines, FallBackOnThePageCacheWhereDirectWritesAreRefused) {
  EXPECT_EQ(write_durably(*engine, file, writes_of(100 * page + 17)), 0);
  EXPECT_TRUE(file_has_content());
}

TEST_P(Engines, TakeUpShortAndInterruptedWrites) {
  for (const std::size_t longest : {3 * page, std::size_t{1001}}) {
    std::filesystem::resize_file(file, 0);
    Unreliable unreliable(*engine);
    unreliable.longest = longest;
    EXPECT_EQ(write_durably(unreliable, file, writes_of(120 * page)), 0);
    EXPECT_TRUE(file_has_content());
  }
}

TEST_P(Engines, LeaveNoWriteUnderWayAfterAFailure) {
  Unreliable failing(*engine);
  failing.fail_at = 3;
  EXPECT_EQ(write_durably(failing, file, writes_of(120 * page)), EIO);
  EXPECT_EQ(failing.under_way, 0);
  Unreliable refusing(*engine);
  refusing.refuse_at = 5;
  EXPECT_EQ(write_durably(refusing, file, writes_of(120 * page)), EAGAIN);
  EXPECT_EQ(refusing.under_way, 0);

  EXPECT_EQ(write_durably(*engine, file, writes_of(120 * page)), 0);
  EXPECT_TRUE(file_has_content());
}

// The kernel refuses a submit while the ring's descriptor stands for another file.
TEST_P(Engines, GoOnAfterTheKernelRefusedASubmit) {
  if (GetParam() != EngineKind::io_uring) GTEST_SKIP() << "only a ring keeps a refused write";
  int ring = -1;
  for (const auto& link : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(link) == "anon_inode:[io_uring]") {
      ring = std::stoi(link.path().filename());
    }
  }
  ASSERT_GE(ring, 0);
  const int kept = ::dup(ring);
  ASSERT_EQ(::dup2(Descriptor("/dev/null", O_RDONLY).number(), ring), ring);
  for (int attempt = 0; attempt <= WriteEngine::depth; ++attempt) {
    EXPECT_NE(write_durably(*engine, file, writes_of(200 * page)), 0);
  }
  ASSERT_EQ(::dup2(kept, ring), ring);
  ::close(kept);

  EXPECT_EQ(write_durably(*engine, file, writes_of(120 * page)), 0);
  EXPECT_TRUE(file_has_content());
}

TEST_P(Engines, ReportTheErrorBehindTheKernelsShortWrite) {
  const std::vector<Write> writes = writes_of(4 * page);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit lowered{2 * page, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &lowered);
  const int error = write_durably(*engine, file, writes);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(error, EFBIG);
  EXPECT_EQ(std::filesystem::file_size(file), 2 * page);
}

TEST_P(Engines, ReportAFileThatIsNotForWriting) {
  const Descriptor read_only(file, O_RDONLY);
  EXPECT_EQ(write_all(*engine, read_only.number(), writes_of(page)), EBADF);
}

INSTANTIATE_TEST_SUITE_P(
    All, Engines, ::testing::Values(EngineKind::io_uring, EngineKind::aio, EngineKind::threads),
    [](const auto& test) { return std::string(name_in(engine_names, test.param)); });

// A ring needs a descriptor, and the other engines do not.
TEST(AutomaticEngine, PassesOverOneThatTheSystemRefuses) {
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const ChosenEngine chosen = open_engine(EngineKind::automatic);
  const std::string refusal = failure_of([] { open_engine(EngineKind::io_uring); });
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_NE(chosen.kind, EngineKind::io_uring);
  EXPECT_NE(chosen.passed_over.find("io_uring"), std::string::npos);
  EXPECT_TRUE(refusal.starts_with("exit 5")) << refusal;
}

}  // namespace
}  // namespace echelon::testing
