#include "base/library.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>

#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// Gives every source of the search a folder of the test's own.
class Discovery : public ::testing::Test {
 protected:
  void SetUp() override {
    set("ECHELON_VENDOR_PATH", fmt::format(":{}::{}", at("first"), at("second")));
    set("CUDA_HOME", at("cuda"));
    set("CONDA_PREFIX", at("conda"));
    set("NVHPC_ROOT", at("sdk"));
    set("VIRTUAL_ENV", at("venv"));
    set("SAMPLE_PATH", "");
  }
  void TearDown() override {
    for (const auto& [name, value] : before_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
    for (const fs::path& file : planted_) fs::remove(file);
    fs::remove_all(root_);
  }

  void set(const std::string& name, const std::string& value) {
    const char* old = std::getenv(name.c_str());
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    setenv(name.c_str(), value.c_str(), 1);
  }
  std::string at(const std::string& folder) const { return root_ / folder; }
  fs::path plant(const fs::path& folder) {
    fs::create_directories(folder);
    fs::copy_file(SAMPLE_LIBRARY, folder / spec.file);
    return planted_.emplace_back(folder / spec.file);
  }
  std::string failure() const {
    return failure_of([this] { Library{spec}; });
  }

 private:
  // The loader remembers names, so each test has its own.
  std::string name_ = fmt::format("{}_{}", getpid(),
                                  ::testing::UnitTest::GetInstance()->current_test_info()->name());
  // A wildcard in a user's folder is plain text.
  fs::path root_ = fs::temp_directory_path() / ("echelon [*] " + name_);
  std::map<std::string, std::optional<std::string>> before_;
  std::vector<fs::path> planted_;

 protected:
  LibrarySpec spec{.name = "Sample",
                   .file = "libsample_" + name_ + ".so",
                   .variable = "SAMPLE_PATH",
                   .install = "install the sample",
                   .sdk_folders = {"comm_libs/*/lib"},
                   .wheel_folders = {"sample/lib"}};
  fs::path beside_binary = fs::read_symlink("/proc/self/exe").parent_path();
};

TEST_F(Discovery, TakesThePlacesInOrder) {
  // CTest puts LOADER_FOLDER on LD_LIBRARY_PATH.
  const std::pair<fs::path, std::string> last_to_first[] = {
      {at("venv/lib/python3.12/site-packages/sample/lib"), "pip's wheels"},
      {at("sdk/comm_libs/12.9/lib"), "the HPC SDK"},
      {at("sdk/comm_libs/12.10/lib"), "the HPC SDK"},
      {at("conda/lib"), "the conda prefix"},
      {at("cuda/lib64"), "the CUDA toolkit"},
      {LOADER_FOLDER, "the loader's path"},
      {beside_binary, "beside the binary"},
      {at("second"), "ECHELON_VENDOR_PATH"},
      {at("first"), "ECHELON_VENDOR_PATH"}};
  for (const auto& [folder, source] : last_to_first) {
    const fs::path file = plant(folder);
    const Library library(spec);
    EXPECT_EQ(library.path(), file);
    EXPECT_THAT(library.found_by(), StartsWith(source));
    EXPECT_EQ(library.function<int()>("sample_answer")(), 42);
  }
  const fs::path chosen = plant(at("chosen"));
  for (const fs::path& choice : {chosen, chosen.parent_path()}) {
    set("SAMPLE_PATH", choice);
    EXPECT_EQ(Library(spec).path(), chosen);
    EXPECT_EQ(Library(spec).found_by(), "SAMPLE_PATH");
  }
}

TEST_F(Discovery, DoesNotLookPastAWrongVariable) {
  plant(at("first"));
  set("SAMPLE_PATH", at("nowhere"));
  EXPECT_THAT(failure(), AllOf(StartsWith("exit 5: SAMPLE_PATH is set, but Sample cannot"),
                               HasSubstr(at("nowhere") + ": not there")));
}

TEST_F(Discovery, ListsEveryPlaceTriedAndHowToInstall) {
  fs::create_directories(at("venv/lib/python3.9/site-packages"));
  fs::create_directories(at("sdk/comm_libs/13.0"));
  const std::string message = failure();
  EXPECT_THAT(message, StartsWith("exit 5: Sample (" + spec.file + ") was not found\n"));
  std::size_t place = 0;
  for (const std::string& next :
       {at("first"), at("second"), beside_binary.string(), std::string("the loader's path"),
        at("cuda/lib64"), at("conda/lib"), at("sdk/comm_libs/13.0/lib"),
        at("venv/lib/python3.9/site-packages/sample/lib"), spec.install, spec.variable}) {
    place = message.find(next, place);
    ASSERT_NE(place, std::string::npos) << next << " is missing or out of order in\n" << message;
  }
}

TEST_F(Discovery, PassesOverABrokenFileAndSaysWhy) {
  std::ofstream(plant(at("first"))) << "not a library";
  EXPECT_THAT(failure(), HasSubstr("file too short"));
  const fs::path sound = plant(at("conda/lib"));
  EXPECT_EQ(Library(spec).path(), sound);
}

TEST_F(Discovery, NeverLooksInTheWorkingFolder) {
  const fs::path before = fs::current_path();
  fs::current_path(plant(at("work")).parent_path());
  EXPECT_THAT(failure(), HasSubstr("was not found"));
  fs::current_path(before);
}

TEST_F(Discovery, FindsEchelonsOwnLibrariesOnlyBesideTheBinary) {
  spec.own = true;
  plant(at("first"));
  EXPECT_THAT(failure(), AllOf(HasSubstr("was not found"), Not(HasSubstr(at("first")))));
  const fs::path file = plant(beside_binary);
  EXPECT_EQ(Library(spec).path(), file);
}

TEST_F(Discovery, NamesAMissingFunction) {
  const fs::path file = plant(at("first"));
  const Library library(spec);
  int (*function)() = nullptr;
  library.bind(function, "sample_answer");
  EXPECT_NE(function, nullptr);
  library.bind_if_present(function, "newer");
  EXPECT_EQ(function, nullptr);
  EXPECT_THAT(failure_of([&] { library.bind(function, "newer"); }),
              StartsWith("exit 5: Sample at " + file.string() + " has no function newer"));
}

TEST_F(Discovery, SaysHowToGetEachVendorLibrary) {
  const std::string absent_file = spec.file;
  for (const auto& [vendor, variable] : {std::pair{nccl_library(), "ECHELON_NCCL_PATH"},
                                         {cusparse_library(), "ECHELON_CUSPARSE_PATH"},
                                         {ucx_library(), "ECHELON_UCX_PATH"}}) {
    spec = vendor;
    spec.file = absent_file;
    set(variable, "");
    EXPECT_THAT(failure(), AllOf(StartsWith("exit 5: " + vendor.name), HasSubstr(variable),
                                 HasSubstr("apt"), HasSubstr("dnf"), HasSubstr("pacman"),
                                 HasSubstr("conda:"), HasSubstr("pip:")));
  }
}

}  // namespace
}  // namespace echelon::testing
