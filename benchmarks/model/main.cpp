// Runs Echelon's own code on simulated ranks. docs/scaling.md has the method.
#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "benchmarks/model/sweeps.hpp"
#include "benchmarks/model/whole_solves.hpp"

namespace echelon {
namespace {

int run_model(int count, char** arguments) {
  CLI::App app("Models a product and a triangular solve, or a whole solve, on many ranks.",
               "scaling_model");
  const CLI::Range positive(1, std::numeric_limits<int>::max());
  WeakScaling study;
  GlobalIndex size = 0;
  app.add_option("KIND", study.kind, "A generated matrix, such as diffusion7")->required();
  app.add_option("SIZE", size, "Its points along a side, or with --solve the rows of a rank")
      ->required()
      ->check(positive);
  app.add_option("RANKS", study.rank_counts, "Rank counts")->required()->check(positive);
  bool solves = false;
  CLI::Option* const solve = app.add_flag("--solve", solves, "The default solve, with its set-up");
  app.add_flag("--cells", study.in_cells, "Renumber, as `reorder: auto` does a larger matrix")
      ->needs(solve);
  app.add_option("--estimate", study.estimated_counts, "Larger rank counts, from runs of few rows")
      ->needs(solve)
      ->check(positive);
  app.add_option("--few-rows", study.few_rows_per_rank, "The rows of a rank in those runs")
      ->needs(solve)
      ->check(positive)
      ->capture_default_str();
  app.add_option("--runs", study.runs, "Work counts with its shortest time in so many runs")
      ->needs(solve)
      ->check(positive)
      ->capture_default_str();
  app.add_flag("--profile", study.profiles, "Show where the critical path goes")->needs(solve);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : static_cast<int>(ExitCode::bad_input);
  }
  if (solves) {
    study.rows_per_rank = size;
    print_whole_solves(study);
  } else {
    print_sweeps(study.kind, size, study.rank_counts);
  }
  return 0;
}

}  // namespace
}  // namespace echelon

int main(int count, char** arguments) {
  try {
    return echelon::run_model(count, arguments);
  } catch (...) {
    const echelon::Error error = echelon::current_error();
    echelon::print_error(error);
    return static_cast<int>(error.code());
  }
}
