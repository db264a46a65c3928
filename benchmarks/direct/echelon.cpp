#include <echelon/echelon.hpp>
#include <nlohmann/json.hpp>

#include "benchmarks/direct/entrants.hpp"

namespace echelon::benchmark {

// Echelon is not told what kind of matrix it has.
std::vector<double> run_echelon(Rows a, const Settings& /*settings*/, Stopwatch& watch) {
  std::vector<double> x(a.count());
  watch.start();
  Solver solver(MPI_COMM_WORLD, "{solver: {method: direct}, backend: cpu, validate: false}");
  solver.set_up({a.pointers, a.columns, a.values});
  watch.lap("factorisation");
  solver.solve(a.b, x);
  watch.lap("solve");
  watch.note_peak("peak");

  std::vector<double> again(a.count());
  solver.set_options("validate: true");
  solver.solve(a.b, again);
  watch.figures["validation"] = nlohmann::json::parse(solver.report()).at("seconds").at("validate");
  watch.note_peak("validated_peak");
  return x;
}

}  // namespace echelon::benchmark
