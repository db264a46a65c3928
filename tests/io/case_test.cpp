#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "io/case/case_file.hpp"
#include "options/yaml/numbers.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class CaseFile : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  CaseRequest request(const std::string& text, std::vector<std::string> overrides = {}) const {
    std::ofstream(folder / "job.yaml", std::ios::binary) << text;
    return {folder / "job.yaml", std::move(overrides)};
  }
  Case read(const std::string& text, std::vector<std::string> overrides = {}) const {
    return read_case(request(text, std::move(overrides)));
  }
  std::string refusal(const std::string& text, std::vector<std::string> overrides = {}) const {
    return testing::failure_of([&] { read(text, overrides); });
  }

  const std::string solve = "matrix: a.h5\noperation: solve\nrhs: ones\n";
  const std::string trisolve = "matrix: a.h5\noperation: trisolve\nrhs: ones\n";
  fs::path folder = fs::temp_directory_path() / fmt::format("echelon case é {}", getpid());
};

TEST(Numbers, IntegersAreDecimalAndWhole) {
  EXPECT_EQ(parse_integer("1e4"), 10000);
  EXPECT_EQ(parse_integer("10_000"), 10000);
  EXPECT_EQ(parse_integer("010"), 10);
  EXPECT_EQ(parse_integer("+3.0"), 3);
  EXPECT_EQ(parse_integer("9223372036854775807"), INT64_MAX);
  for (const char* text :
       {"", "1.5", "0x10", "1__0", "_1", "1,000", "9223372036854775808", "+-1"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
}

TEST(Numbers, RealsAreFiniteAndInRange) {
  EXPECT_EQ(parse_real("1.D-8"), 1e-8);
  EXPECT_EQ(parse_real("+.5"), 0.5);
  EXPECT_EQ(parse_real("5e-324"), 5e-324);
  for (const char* text : {".nan", "nan", ".inf", "inf", "1e999", "1e-999", "1,5", "1e", "1 2"}) {
    EXPECT_EQ(parse_real(text), std::nullopt) << text;
  }
}

TEST(Numbers, ComplexPartsMayHaveExponents) {
  EXPECT_EQ(parse_complex("-2j"), (Complex64{0, -2}));
  EXPECT_EQ(parse_complex("1e-2-3e+2i"), (Complex64{1e-2, -3e2}));
  for (const char* text : {"i", "-i", "1+i", "1", "1+2+3i", "1+-2i"}) {
    EXPECT_EQ(parse_complex(text), std::nullopt) << text;
  }
}

TEST_F(CaseFile, FillsInTheDefaults) {
  const Case settings = read(solve);
  EXPECT_EQ(std::get<FileObject>(settings.steps[0].matrix).file, folder / "a.h5");
  EXPECT_EQ(settings.steps[0].solver.method, MethodKind::automatic);
  EXPECT_EQ(settings.steps[0].solver.rtol, 1e-8);
  EXPECT_EQ(settings.steps[0].solver.max_iterations, 10000);
  EXPECT_TRUE(settings.validation.enabled);
  EXPECT_EQ(settings.outputs.result, "job.result.h5");
  EXPECT_EQ(settings.outputs.report, "job.report.json");
  EXPECT_EQ(read(solve + "precision: single").steps[0].solver.rtol, 1e-5);
}

TEST_F(CaseFile, ReadsEveryFormOfInput) {
  const Step step =
      read(
          "{matrix: [[1, 2i], [3, 4]], operation: solve, rhs: {random: 7, columns: 3},"
          " initial_guess: {file: x.h5, path: /g/x}}")
          .steps[0];
  EXPECT_EQ(std::get<Table>(step.matrix).at(0, 1), (Complex64{0, 2}));
  EXPECT_TRUE(std::get<Table>(step.matrix).complex);
  EXPECT_EQ(std::get<RandomVectors>(step.input).seed, 7);
  EXPECT_EQ(std::get<RandomVectors>(step.input).columns, 3);
  EXPECT_EQ(std::get<FileObject>(step.initial_guess.value_or(Table{})).path, "/g/x");
  const auto columns = std::get<Table>(read(solve, {"rhs=[[1,2],[3,4],[5,6]]"}).steps[0].input);
  EXPECT_EQ(std::pair(columns.rows, columns.columns), std::pair(GlobalIndex{3}, GlobalIndex{2}));
}

TEST_F(CaseFile, OrdinaryWaysOfSavingItReadAlike) {
  const std::string expected = resolved_case(read(solve));
  std::string utf16 = "\xff\xfe";
  for (const char letter : solve) utf16 += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "\xef\xbb\xbf" + solve, utf16, "---\n" + solve + "...\n", solve + "---\n",
           solve + "solver:\n  # rtol: 1e-3\n", solve + "validate: Yes  # a comment",
           "matrix: a.h5\r\noperation: solve\r\nrhs: ones\r\n",
           "matrix: a.h5\roperation: solve\rrhs: ones",
           "rhs:\tONES\n\noperation: Solve\nmatrix: 'a.h5'",
           R"({"matrix": "a.h5", "operation": "solve", "rhs": "ones"})"}) {
    EXPECT_EQ(resolved_case(read(text)), expected) << text;
  }
}

TEST_F(CaseFile, AnchorsAndMergeKeysWork) {
  const Step step =
      read(
          "matrix: a.h5\noperation: solve\nrhs: &b [1, 2]\ninitial_guess: *b\n"
          "solver: {atol: 3, <<: [{rtol: 0.5, atol: 1}, {rtol: 0.25, max_iterations: 1e2}]}")
          .steps[0];
  EXPECT_EQ(std::get<Table>(step.initial_guess.value_or(Table{})).rows, 2);
  EXPECT_EQ(step.solver.atol, 3);
  EXPECT_EQ(step.solver.rtol, 0.5);
  EXPECT_EQ(step.solver.max_iterations, 100);
}

TEST_F(CaseFile, RefusesWithThePlaceAndTheCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {solve + "solver:\n  rtoll: 1e-3", "line 5: unknown key `solver.rtoll`", "mean `rtol`?"},
      {solve + "solver: {max_iter: 5}", "line 4", "mean `max_iterations`?"},
      {solve + "Precision: single", "line 4", "mean `precision`?"},
      {solve + "solver: {preconditioner: ic}", "line 4", "mean `ic0`?"},
      {solve + "rhs: zeros", "line 4", "already given on line 3"},
      {solve + "repeat:\n\n\nbackend: cpu", "line 4", "but is empty"},
      {solve + "repeat: 0", "line 4", "at least 1"},
      {solve + "repeat: 2.5", "line 4", "whole number"},
      {solve + "solver:\n  rtol: 0,001", "line 5", "comma"},
      {solve + "solver: {rtol: 1e8}", "line 4", "below 1"},
      {solve + "solver: {atol: -1}", "line 4", "at least 0"},
      {solve + "solver: {rtol: .nan}", "line 4", "finite"},
      {solve + "solver: cg", "line 4", "must be a map"},
      {solve + "solver:\n\trtol: 1e-3", "line 5", "tab"},
      {solve + "output: \"x.h5\nvalidate: false\n", "line 4", "never closed"},
      {solve + "output: results/", "line 4", "not a folder"},
      {solve + "output: \"a\\0b\"", "line 4", "control"},
      {solve + "output: !env OUT", "line 4", "unknown tag"},
      {solve + "---\n" + solve, "line 5", "second YAML document"},
      {solve + "initial_guess: &a [1, *a]", "line 4", "loop"},
      {solve + "initial_guess: *a", "line 4", "anchor"},
      {solve + "initial_guess: " + std::string(900, '['), "line 4", "nested"},
      {solve + "initial_guess: [1, .inf]", "`initial_guess[1]`", "finite"},
      {solve + "initial_guess: []", "line 4", "empty list"},
      {solve + "initial_guess: zeroes", "line 4", "mean `zeros`?"},
      {solve + "initial_guess: {random: 1, file: x.h5}", "line 4", "initial_guess.file"},
      {solve + "triangle: lower", "line 4", "does not apply to `operation: solve`"},
      {solve + "vector: ones", "line 4", "call it `rhs`"},
      {trisolve + "solver: {rtol: 1e-3}", "line 4", "does not apply"},
      {trisolve + "extract: true", "line 4", "which triangle"},
      {"matrix:\n - [1, 2]\n - [3]", "line 3", "first row has 2"},
      {"matrix: {generate: poison3d, size: 4}", "line 1", "mean `poisson3d`?"},
      {"matrix: {generate: poisson3d}", "line 1", "`matrix.size` is missing"},
      {"matrix: a.h5\noperation: spmv", "job.yaml: ", "`vector` is missing"},
      {"matrix:a.h5", "line 1", "space after the colon"},
      {"", "job.yaml: ", "`matrix` is missing"},
      {"```yaml\n" + solve + "```", "line 1", "Markdown fence"},
      {solve + "repeat:\u00a02\nbackend: cpu", "line 4", "no-break space"},
      {",", "line 1", "stray comma"},
      {"%%MatrixMarket matrix", "job.yaml: ", "not a case"},
      {solve + std::string(2'000'000, '#'), "job.yaml: ", "at most 1 MiB"},
  };
  for (const auto& [text, place, cause] : cases) {
    EXPECT_THAT(refusal(text), AllOf(StartsWith("exit 2: "), HasSubstr(place), HasSubstr(cause)));
  }
}

TEST_F(CaseFile, RefusesAliasesThatMultiply) {
  std::string text = "k0: &a0 [1, 1]\n";
  for (int i = 1; i < 30; ++i) text += fmt::format("k{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(refusal(text), HasSubstr("too large with its aliases expanded"));
}

TEST_F(CaseFile, OverridesReplaceAddAndRemove) {
  const Case settings =
      read(solve + "solver: {atol: 2, rtol: 0.5}\nrepeat: 3",
           {"solver.rtol=1e-10", "solver.preconditioner.type=jacobi", "repeat=null", "rhs=b=1.h5",
            "matrix.path=/A", "validate.tolerance=1e-3"});
  EXPECT_EQ(settings.steps[0].solver.rtol, 1e-10);
  EXPECT_EQ(settings.steps[0].solver.atol, 2);
  EXPECT_EQ(settings.steps[0].solver.preconditioner.kind, PreconditionerKind::jacobi);
  EXPECT_EQ(settings.steps[0].repeat, 1);
  EXPECT_EQ(settings.validation.tolerance, 1e-3);
  EXPECT_EQ(std::get<FileObject>(settings.steps[0].matrix).path, "/A");
  // A path on the command line is relative to the working folder.
  EXPECT_THAT(input_files(settings), ElementsAre(folder / "a.h5", "b=1.h5"));
}

TEST_F(CaseFile, AShortFormStaysUnlessTheNewKeyIsOfAnotherForm) {
  const Step step =
      read(solve + "nullspace: n.h5\ninitial_guess: x.h5\nsolver: {preconditioner: amg}",
           {"nullspace.path=/n", "initial_guess.random=4", "solver.preconditioner.sweeps=1"})
          .steps[0];
  EXPECT_EQ(std::get<FileObject>(step.null_vectors.value_or(Table{})).file, folder / "n.h5");
  EXPECT_EQ(std::get<RandomVectors>(step.initial_guess.value_or(Table{})).seed, 4);
  EXPECT_EQ(step.solver.preconditioner.kind, PreconditionerKind::amg);
}

TEST_F(CaseFile, APreconditionerMayHaveAMatrixOfItsOwn) {
  const Case settings = read(solve + "solver: {preconditioner: {type: jacobi, matrix: p.h5}}",
                             {"solver.preconditioner.matrix.path=/P"});
  EXPECT_THAT(input_files(settings), ElementsAre(folder / "a.h5", folder / "p.h5"));
  EXPECT_TRUE(input_files(settings.steps[0]).back().is_matrix);
  const Step again = read(resolved_case(settings)).steps[0];
  EXPECT_EQ(std::get<FileObject>(again.attached.matrices.at(attachment::matrix)).path, "/P");
  EXPECT_THAT(resolved_case(read(solve, {"solver.preconditioner.type=jacobi"})),
              HasSubstr("preconditioner: jacobi,"));
  EXPECT_THAT(refusal(solve + "solver: {preconditioner: {type: none, matrix: p.h5}}"),
              HasSubstr("it has no options"));
}

TEST_F(CaseFile, AnOverrideLeavesOtherUsesOfAnAnchorAlone) {
  const Step step = read("matrix: a.h5\noperation: solve\nrhs: &r {random: 1}\ninitial_guess: *r",
                         {"rhs.random=2"})
                        .steps[0];
  EXPECT_EQ(std::get<RandomVectors>(step.input).seed, 2);
  EXPECT_EQ(std::get<RandomVectors>(step.initial_guess.value_or(Table{})).seed, 1);
}

TEST_F(CaseFile, ABadOverrideIsNamed) {
  for (const char* assignment : {"repeat", "repeat=", "=1", "solver..rtol=1", "solver.rtl=1",
                                 "repeat=[1", "repeat.times=2"}) {
    EXPECT_THAT(refusal(solve, {assignment}),
                StartsWith(fmt::format("exit 2: --set `{}`: ", assignment)));
  }
}

TEST_F(CaseFile, OutputsFollowTheCaseOrTheOutputDirectory) {
  CaseRequest job = request(solve + "output: out/x.h5");
  EXPECT_EQ(read_case(job).outputs.result, folder / "out/x.h5");
  EXPECT_EQ(read_case(job).outputs.report, folder / "out/x.report.json");
  job.output_directory = "gpu";
  EXPECT_EQ(read_case(job).outputs.result, "gpu/x.h5");
  EXPECT_EQ(read_case(job).outputs.report, "gpu/x.report.json");
  EXPECT_EQ(read_case(request(solve)).outputs.report, "job.report.json");
  EXPECT_EQ(read_case(request(solve, {"output=y.result.h5"})).outputs.report, "y.report.json");
  EXPECT_EQ(read_case(request(solve, {"output=run.2"})).outputs.report, "run.2.report.json");
  EXPECT_EQ(intended_outputs(request("report: r.json\nnonsense: 1")).report, folder / "r.json");
  EXPECT_EQ(intended_outputs(request("[", {"bad", "report=s.json"})).report, "s.json");
}

TEST_F(CaseFile, TheResolvedCaseReadsBackAsItself) {
  for (const std::string& text : std::vector<std::string>{
           solve + "solver: {rtol: 0.30000000000000004}\nvalidate: {direct: no, tolerance: 1e-3}",
           trisolve + "triangle: upper\nextract: on\ntranspose: conjugate\nvalidate: off",
           "{matrix: [[1e-300-2i, -0.1]], operation: spmv, vector: {file: 'a: #b.h5', path: "
           "'null'}}",
           "{matrix: {generate: poisson2d, size: 3}, operation: spmv, vector: {random: 1}}"}) {
    const std::string resolved = resolved_case(read(text));
    EXPECT_EQ(resolved_case(read(resolved)), resolved);
  }
  EXPECT_THAT(resolved_case(read(solve + "solver: {rtol: 0.30000000000000004}")),
              AllOf(HasSubstr("rtol: 0.30000000000000004"), HasSubstr("max_iterations: 10000")));
}

TEST_F(CaseFile, StepsInheritTheKeysOfTheirOperation) {
  const Case settings = read(solve +
                             "triangle: upper\nrepeat: 2\nsolver: {rtol: 0.5}\nsteps:\n"
                             "- {name: a, solver: {atol: 3}}\n"
                             "- {operation: trisolve, rhs: previous, repeat: 4}\n");
  ASSERT_EQ(settings.steps.size(), 2);
  const Step& first = settings.steps[0];
  const Step& second = settings.steps[1];
  EXPECT_EQ(first.name, "a");
  EXPECT_EQ(first.solver.rtol, 0.5);
  EXPECT_EQ(first.solver.atol, 3);
  EXPECT_EQ(first.repeat, 2);
  EXPECT_EQ(first.triangle.side, std::nullopt);
  EXPECT_EQ(second.triangle.side, Triangle::upper);
  EXPECT_EQ(second.repeat, 4);
  EXPECT_TRUE(second.uses_previous());
}

TEST_F(CaseFile, RefusesBadSteps) {
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"steps: []", "at least one entry"},
      {"steps: [spmv]", "`steps[0]` must be a map"},
      {"steps: [{nmae: a}]", "did you mean `name`?"},
      {"steps: [{precision: single}]", "unknown key"},
      {"steps: [{name: a}, {name: a}]", "is also that of steps[0]"},
      {"steps: [{name: a/b}]", "without `/`"},
      {"steps: [{name: ..}]", "without `/`"},
      {R"(steps: [{name: "a\tb"}])", "without `/`"},
      {"steps: [{name: ''}]", "must be a name"},
      {"steps: [{rhs: previous}]", "no step comes before"},
      {"initial_guess: previous", "no step comes before"},
      {"steps: [{}, {operation: spmv}]", "the key `vector` is missing"},
      {"steps: [{extract: true}]", "does not apply"},
      {"triangle: lower\nsteps: [{}]", "none of the steps"},
  };
  for (const auto& [text, phrase] : refusals) {
    EXPECT_THAT(refusal(solve + text), HasSubstr(phrase)) << text;
  }
  EXPECT_THAT(refusal(solve + "steps: [{}]", {"steps.1.repeat=2"}), HasSubstr("there is no step"));
  EXPECT_THAT(refusal(solve + "steps: [{}]", {"steps.0=2"}), HasSubstr("name a key"));
}

}  // namespace
}  // namespace echelon
