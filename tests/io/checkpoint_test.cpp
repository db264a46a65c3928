#include <gmock/gmock.h>
#include <sys/resource.h>

#include <fstream>

#include "io/checkpoint/directory.hpp"
#include "io/checkpoint/writer.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "tests/io/samples.hpp"
#include "tests/support/problems.hpp"

namespace echelon::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The CPU back end's memory is the host's.
template <class T>
StateVectors view_of(const std::string& name, HostVectors<T>& vectors) {
  return {name,
          &vectors.layout,
          vectors.columns,
          sizeof(T),
          reinterpret_cast<std::byte*>(vectors.values.data()),
          vectors.rows() * sizeof(T)};
}

template <class T>
HostVectors<T> sample(GlobalIndex length, int columns, Spread spread) {
  return own_part<T>(random_vectors({.complex = is_complex<T>}, length, columns),
                     make_layout(world(), length, spread));
}

class Checkpoints : public ::testing::Test {
 protected:
  void write(const fs::path& name, const CheckpointContent& content,
             std::vector<fs::path> outdated = {}) {
    writer.begin(name, content, std::move(outdated));
    writer.finish();
  }

  template <class T>
  void expect_round_trip(GlobalIndex length, Spread from, Spread to) {
    HostVectors<T> x = sample<T>(length, 3, from);
    HostVectors<T> result = sample<T>(length + 5, 1, from);
    const StateNumbers numbers{
        {"none", {}}, {"cg/rz", {0.5, -2}}, {"long", std::vector(1500, 7.0)}};
    writer.begin(file,
                 {{},
                  {numbers, {view_of("x", x)}},
                  is_complex<T>,
                  {{view_of(result_path(0), result), is_complex<T>}}},
                 {});
    std::ranges::fill(x.values, T{});
    std::ranges::fill(result.values, T{});
    while (writer.busy()) writer.advance();

    const CheckpointReader reader(world(), file);
    const SavedState saved = reader.state(*device);
    EXPECT_EQ(saved.numbers, numbers);
    x = HostVectors<T>(make_layout(world(), length, to), 3);
    result = HostVectors<T>(make_layout(world(), length + 5, to), 1);
    saved.load(view_of("x", x));
    reader.load_result(view_of(result_path(0), result));
    EXPECT_TRUE(x.values == sample<T>(length, 3, to).values) << length;
    EXPECT_TRUE(result.values == sample<T>(length + 5, 1, to).values) << length;
  }

  void save_in(CheckpointDirectory& directory, std::int64_t series, std::int64_t iteration) {
    CheckpointDirectory::Slot slot = directory.next({series}, iteration, 2);
    write(slot.file, {{.series = {series}, .iteration = iteration}}, std::move(slot.outdated));
    directory.filled();
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& item : fs::directory_iterator(folder / ".")) {
      if (item.path().filename() != ".echelon-lock") found.push_back(item.path().filename());
    }
    std::ranges::sort(found);
    world().barrier();
    return found;
  }

  void on_root(const std::function<void()>& work) {
    world().barrier();
    if (world().is_root()) work();
    world().barrier();
  }

  void flip_bit(const fs::path& name, std::int64_t offset) {
    on_root([&] {
      std::fstream stream(name, std::ios::in | std::ios::out | std::ios::binary);
      const int byte = stream.seekg(offset).get();
      stream.seekp(offset).put(static_cast<char>(byte ^ (1 << (offset % 8))));
    });
  }

  ScratchFolder folder;
  fs::path file = folder / "checkpoint.h5";
  Log log;
  std::unique_ptr<Device> device = make_cpu_device(world(), SimdTarget::scalar);
  std::unique_ptr<WriteEngine> engine = open_engine(EngineKind::automatic).engine;
  CheckpointWriter writer{*device, *engine};
};

TEST_F(Checkpoints, CarryVectorsFromAnyLayoutToAnother) {
  for (const Spread from : every_spread) {
    const Spread to = from == Spread::dealt ? Spread::backwards : Spread::dealt;
    expect_round_trip<double>(9000, from, to);
    expect_round_trip<double>(1, from, to);
    expect_round_trip<float>(70'001, from, to);
    expect_round_trip<Complex32>(512, from, to);
    expect_round_trip<Complex64>(1300, from, to);
  }
}

TEST_F(Checkpoints, KeepTheirHeader) {
  const Fingerprint fingerprint{{"matrix", "a: b"}, {"solver.method", "cg"}};
  write(file, {{{7, 9}, {{fingerprint, "{}"}, {{}, ""}}, 2, 150, "case", "1.0"}});
  const CheckpointHeader header = CheckpointReader(world(), file).header();
  ASSERT_EQ(header.steps.size(), 2U);
  EXPECT_EQ(header.steps[0].fingerprint, fingerprint);
  EXPECT_EQ(header.steps[0].report, "{}");
  EXPECT_EQ(header.steps[1].report, "");
  EXPECT_EQ(std::tuple(header.series, header.repeat, header.iteration),
            std::tuple(Series{7, 9}, 2, 150));
}

TEST_F(Checkpoints, ShowAFlippedBitAnywhere) {
  HostVectors<double> x = sample<double>(700, 1, Spread::even);
  write(file, {{.resolved_case = "some text"}, {{{"rz", {1.0}}}, {view_of("x", x)}}});
  const auto length = static_cast<std::int64_t>(fs::file_size(file));
  for (std::int64_t offset = 0; offset < length; offset += world().size() == 1 ? 13 : 499) {
    flip_bit(file, offset);
    EXPECT_NE(failure_of([&] { CheckpointReader(world(), file); }), "no error") << offset;
    flip_bit(file, offset);
  }
  EXPECT_EQ(failure_of([&] { CheckpointReader(world(), file); }), "no error");
}

TEST_F(Checkpoints, RefuseVectorsThatTheyDoNotHold) {
  HostVectors<double> x = sample<double>(700, 1, Spread::even);
  write(file, {{}, {{}, {view_of("x", x)}}});
  const CheckpointReader reader(world(), file);
  HostVectors<double> wider = sample<double>(700, 2, Spread::even);
  EXPECT_THAT(failure_of([&] { reader.state(*device).load(view_of("p", x)); }),
              HasSubstr("/vectors/p"));
  EXPECT_THAT(failure_of([&] { reader.state(*device).load(view_of("x", wider)); }),
              HasSubstr("exit 2"));
}

// The last rank's disk fails.
TEST_F(Checkpoints, TakeNoNameAndRemoveNothingUnlessEveryRankHasWritten) {
  struct Failing final : WriteEngine {
    int submit(int /*descriptor*/, const Write& /*write*/, int /*ticket*/) override { return EIO; }
    Completion reap() override { throw std::logic_error("nothing is under way"); }
  } failing;
  HostVectors<double> x = sample<double>(700, 1, Spread::last_rank_only);
  write(folder / "old", {});
  CheckpointWriter unlucky(*device, world().rank() == world().size() - 1 ? failing : *engine);
  unlucky.begin(file, {{}, {{}, {view_of("x", x)}}}, {folder / "old"});
  EXPECT_THAT(failure_of([&] { unlucky.finish(); }), HasSubstr("exit 5"));
  EXPECT_FALSE(unlucky.busy());
  world().barrier();
  EXPECT_THAT(names(), ElementsAre("old"));
}

TEST_F(Checkpoints, ReplaceOnlyTheirOwnSeries) {
  on_root([&] {
    for (const char* name :
         {"checkpoint-00000001.h5", "checkpoint-00000030.h5", ".echelon-0123456789abcdef.partial",
          ".echelon-checkpoint-0123456789abcdef.partial"}) {
      std::ofstream(folder / name) << "someone's";
    }
  });
  {
    CheckpointDirectory directory(world(), folder / ".", log);
    save_in(directory, 1, 5);
    for (const std::int64_t iteration : {2, 10, 20}) save_in(directory, 2, iteration);
  }
  CheckpointDirectory directory(world(), folder / ".", log);
  save_in(directory, 2, 30);
  EXPECT_THAT(names(), ElementsAre(".echelon-0123456789abcdef.partial", "checkpoint-00000001.h5",
                                   "checkpoint-00000005.h5", "checkpoint-00000020.h5",
                                   "checkpoint-00000030.h5", "checkpoint-00000031.h5"));
}

TEST_F(Checkpoints, ThatAreDamagedDoNotCountAsKept) {
  {
    CheckpointDirectory directory(world(), folder / ".", log);
    for (const std::int64_t iteration : {10, 20}) save_in(directory, 1, iteration);
  }
  const fs::path newest = folder / "checkpoint-00000020.h5";
  flip_bit(newest, static_cast<std::int64_t>(fs::file_size(newest)) - 1);
  CheckpointDirectory directory(world(), folder / ".", log);
  EXPECT_EQ(directory.open_newest()->header().iteration, 10);
  EXPECT_THAT(log.notices(), ElementsAre(HasSubstr("checkpoint-00000020.h5 is damaged")));
  save_in(directory, 1, 20);
  EXPECT_THAT(names(), ElementsAre("checkpoint-00000010.h5", "checkpoint-00000020.h5",
                                   "checkpoint-00000021.h5"));
}

TEST_F(Checkpoints, ThatTheSystemCannotOpenAreNotTakenForDamaged) {
  CheckpointDirectory directory(world(), folder / ".", log);
  save_in(directory, 1, 5);
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit no_more{static_cast<rlim_t>(Descriptor("/dev/null", O_RDONLY).number()),
                       usual.rlim_max};
  if (world().rank() == world().size() - 1) ::setrlimit(RLIMIT_NOFILE, &no_more);
  const std::string failure = failure_of([&] { directory.open_newest(); });
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(failure, ::testing::AllOf(HasSubstr("exit 5"), HasSubstr("try again")));
  EXPECT_EQ(directory.open_newest()->header().iteration, 5);
}

TEST(Fingerprints, CoverEveryEntryOfAMatrixUnderAnyLayout) {
  WholeMatrix whole = random_dominant({}, 900);
  const auto digest = [&](Spread spread) {
    return digest_of(world(), own_part<double>(world(), whole, spread));
  };
  const std::string first = digest_of(alone(), own_part<double>(alone(), whole, Spread::even));
  for (const Spread spread : every_spread) EXPECT_EQ(digest(spread), first);
  whole.rows[899][899] += 1;
  EXPECT_NE(digest(Spread::even), first);
  whole.rows[899][899] -= 1;
  std::swap(whole.rows[3], whole.rows[4]);
  EXPECT_NE(digest(Spread::even), first);
}

TEST(Fingerprints, AcceptANewKeyOnlyAtItsDefault) {
  const Fingerprint old{{"method", "cg"}};
  const Fingerprint defaults{{"method", "auto"}, {"fill", "0"}};
  EXPECT_THAT(differences(old, {{"method", "cg"}, {"fill", "0"}}, defaults), IsEmpty());
  EXPECT_THAT(differences(old, {{"method", "cg"}, {"fill", "2"}}, defaults),
              ElementsAre("`fill` was 0, and is now 2"));
  EXPECT_THAT(differences({{"drop", "1"}}, {}, {}),
              ElementsAre("`drop` was 1, and is now not set"));
}

}  // namespace
}  // namespace echelon::testing
