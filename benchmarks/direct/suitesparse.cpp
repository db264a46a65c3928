// SuiteSparse stores columns, so it takes our rows for those of the transpose.

#include <cholmod.h>
#include <fmt/format.h>
#include <umfpack.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "benchmarks/direct/entrants.hpp"

namespace echelon::benchmark {

std::vector<double> run_cholmod(Rows a, const Settings& settings, Stopwatch& watch) {
  a.drop_mirror_image();
  const std::size_t n = a.count();
  cholmod_sparse lower{.nrow = n,
                       .ncol = n,
                       .nzmax = a.values.size(),
                       .p = a.pointers.data(),
                       .i = a.columns.data(),
                       .x = a.values.data(),
                       .stype = -1,
                       .itype = CHOLMOD_INT,
                       .xtype = CHOLMOD_REAL,
                       .sorted = 1,
                       .packed = 1};
  cholmod_dense b{.nrow = n, .ncol = 1, .nzmax = n, .d = n, .x = a.b.data(), .xtype = CHOLMOD_REAL};
  cholmod_common common;
  const auto finish = [&](const std::string& phase) {
    if (common.status != CHOLMOD_OK) {
      throw std::runtime_error(fmt::format("CHOLMOD gave {}", common.status));
    }
    watch.lap(phase);
  };
  watch.start();
  cholmod_start(&common);
  common.nmethods = 1;
  common.method[0].ordering = std::map<std::string, int>{
      {"amd", CHOLMOD_AMD},
      {"metis", CHOLMOD_METIS},
      {"nesdis", CHOLMOD_NESDIS}}.at(settings.ordering);
  cholmod_factor* factor = cholmod_analyze(&lower, &common);
  finish("analysis");
  cholmod_factorize(&lower, factor, &common);
  finish("factorisation");
  cholmod_dense* solution = cholmod_solve(CHOLMOD_A, factor, &b, &common);
  finish("solve");
  watch.note_peak("peak");

  std::copy_n(static_cast<const double*>(solution->x), n, a.b.begin());
  cholmod_free_dense(&solution, &common);
  cholmod_free_factor(&factor, &common);
  cholmod_finish(&common);
  return std::move(a.b);
}

std::vector<double> run_umfpack(Rows a, const Settings& settings, Stopwatch& watch) {
  std::array<double, UMFPACK_CONTROL> control{};
  umfpack_di_defaults(control.data());
  control[UMFPACK_STRATEGY] =
      settings.ordering == "colamd" ? UMFPACK_STRATEGY_UNSYMMETRIC : UMFPACK_STRATEGY_SYMMETRIC;
  control[UMFPACK_ORDERING] =
      settings.ordering == "metis" ? UMFPACK_ORDERING_METIS : UMFPACK_ORDERING_AMD;
  control[UMFPACK_IRSTEP] = 0;  // no refinement
  const auto finish = [&](const std::string& phase, int status) {
    if (status < 0) throw std::runtime_error(fmt::format("UMFPACK gave {}", status));
    watch.lap(phase);
  };
  const int* const p = a.pointers.data();
  const int* const i = a.columns.data();
  const double* const v = a.values.data();
  std::vector<double> x(a.count());
  void* symbolic = nullptr;
  void* numeric = nullptr;
  watch.start();
  finish("analysis",
         umfpack_di_symbolic(a.count(), a.count(), p, i, v, &symbolic, control.data(), nullptr));
  finish("factorisation", umfpack_di_numeric(p, i, v, symbolic, &numeric, control.data(), nullptr));
  finish("solve", umfpack_di_solve(UMFPACK_At, p, i, v, x.data(), a.b.data(), numeric,
                                   control.data(), nullptr));
  watch.note_peak("peak");
  umfpack_di_free_numeric(&numeric);
  umfpack_di_free_symbolic(&symbolic);
  return x;
}

}  // namespace echelon::benchmark
