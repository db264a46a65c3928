#include "options/library_options.hpp"

#include <gmock/gmock.h>

#include "tests/support/mpi_main.hpp"

namespace echelon {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

LibraryOptions options_after(std::initializer_list<std::string_view> texts) {
  Value options;
  for (const std::string_view text : texts) options = merged_options(std::move(options), text);
  return read_options(options);
}

PreconditionerOptions preconditioner_after(std::string_view first, std::string_view second) {
  constexpr std::string_view text = "solver: {{preconditioner: {}}}";
  return options_after({fmt::format(text, first), fmt::format(text, second)})
      .computation.solver.preconditioner;
}

std::string library_refusal(std::string_view text) {
  return testing::failure_of([&] { options_after({text}); });
}

TEST(LibraryOptions, HaveACasesDefaultsAndSolve) {
  for (const LibraryOptions& options :
       {options_after({}), options_after({"", "# nothing", "{}"})}) {
    EXPECT_EQ(options.computation.operation, Operation::solve);
    EXPECT_EQ(options.computation.solver.accuracy, 1e-6);
    EXPECT_FALSE(options.computation.solver.tolerance_given);
    EXPECT_TRUE(options.engine.validation.enabled);
    EXPECT_FALSE(options.block_size_given || options.null_space_given);
  }
  const SolverOptions single = options_after({"precision: single"}).computation.solver;
  EXPECT_EQ(single.rtol, 1e-5);
  EXPECT_EQ(single.accuracy, 1e-3);
}

TEST(LibraryOptions, TakeJson) {
  const LibraryOptions options = options_after(
      {R"({"solver":{"rtol":1e-08,"preconditioner":{"type":"amg","block_size":3},"restart":null},)"
       R"( "nullspace": "constant", "validate": false})"});
  EXPECT_EQ(options.computation.solver.accuracy, std::nullopt);
  EXPECT_EQ(options.computation.solver.preconditioner.multigrid.block_size, 3);
  EXPECT_EQ(options.computation.solver.null_space, NullSpaceKind::constant);
  EXPECT_FALSE(options.engine.validation.enabled);
  EXPECT_TRUE(options.block_size_given && options.null_space_given);
}

TEST(LibraryOptions, MergeKeyByKey) {
  const LibraryOptions options =
      options_after({"solver: {method: cg, rtol: 0.5, max_iterations: 7}\nvalidate: off",
                     "solver: {rtol: null, max_iterations: 8}\nvalidate: {tolerance: 1}"});
  EXPECT_EQ(options.computation.solver.method, MethodKind::cg);
  EXPECT_EQ(options.computation.solver.max_iterations, 8);
  EXPECT_EQ(options.computation.solver.rtol, 1e-8);
  EXPECT_EQ(options.computation.solver.accuracy, 1e-6);
  EXPECT_TRUE(options.engine.validation.enabled);
}

TEST(LibraryOptions, APreconditionerKeepsItsOptionsUntilItsTypeChanges) {
  const PreconditionerOptions one_sweep{.kind = PreconditionerKind::amg,
                                        .multigrid = {.sweeps = 1}};
  EXPECT_EQ(preconditioner_after("amg", "{sweeps: 1}"), one_sweep);
  EXPECT_EQ(preconditioner_after("{sweeps: 1}", "amg"), one_sweep);
  EXPECT_EQ(preconditioner_after("{type: amg, sweeps: 1}", "AMG"), one_sweep);
  const PreconditionerOptions ic0{.kind = PreconditionerKind::ic0};
  EXPECT_EQ(preconditioner_after("{type: amg, sweeps: 1}", "ic0"), ic0);
  EXPECT_EQ(preconditioner_after("{type: amg, sweeps: 1}", "{type: ic0}"), ic0);
  EXPECT_EQ(preconditioner_after("amg", "null"), PreconditionerOptions{});
}

TEST(LibraryOptions, AreRefusedWithWhatToDoInstead) {
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"matrix: a.h5", "echelon_set_up"},
      {"rhs: ones", "echelon_solve"},
      {"vector: ones", "echelon_multiply"},
      {"initial_guess: zeros", "echelon_solve"},
      {"nullspace: modes.h5", "echelon_attach_vectors"},
      {"nullspace: [1, 1]", "echelon_attach_vectors"},
      {"nullspace: constnat", "did you mean `constant`?"},
      {"solver: {preconditioner: {type: amg, near_nullspace: m.h5}}", "echelon_attach_vectors"},
      {"solver: {preconditioner: {type: ic0, matrix: p.h5}}", "echelon_attach_matrix"},
      {"steps: [{}]", "one solver for each"},
      {"repeat: 2", "not an option of the library"},
      {"output: x.h5", "writes no file"},
      {"report: x.json", "echelon_get_report"},
      {"checkpoint: on", "no checkpoints"},
      {"restart: 50", "`solver.restart`"},
      {"stop_after: 1s", "echelon_set_progress"},
      {"ucx: {tls: sm}", "environment"},
      {"solver: {rtoll: 1e-3}", "did you mean `rtol`?"},
      {"solver: {preconditioner: {type: amg, sweeps: 7}}", "from 1 to 6"},
      {"triangle: lower", "does not apply to `operation: solve`"},
      {"solver:{rtol:1}", "space after"},
      {"[cg]", "expected keys"},
      {"reorder: rcm\nsolver: {", "line"},
  };
  for (const auto& [text, phrase] : refusals) {
    EXPECT_THAT(library_refusal(text), AllOf(StartsWith("exit 2: options"), HasSubstr(phrase)))
        << text;
  }
}

TEST(LibraryOptions, MessagesOfferOnlyTheLibrarysKeys) {
  EXPECT_THAT(library_refusal("zz: 1"),
              AllOf(HasSubstr("precision"), Not(HasSubstr("checkpoint"))));
  EXPECT_THAT(library_refusal("solver: {preconditioner: {type: ic0, drop: 0.1}}"),
              HasSubstr("it takes scope or ordering"));
}

}  // namespace
}  // namespace echelon
