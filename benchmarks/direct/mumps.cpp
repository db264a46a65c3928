#include <dmumps_c.h>
#include <fmt/format.h>
#include <metis.h>
#include <mpi.h>
#include <zmumps_c.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <stdexcept>

#include "benchmarks/direct/entrants.hpp"

namespace echelon::benchmark {
namespace {

// Each unknown's place. It and the columns count from 1. Debian's MUMPS is built without METIS.
std::vector<int> metis_places(const Rows& a) {
  int n = a.count();
  const auto for_each_edge = [&](auto visit) {
    for (int i = 0; i < n; ++i) {
      for (int k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
        const int j = a.columns[k] - 1;
        const auto has_mirror_image = [&] {
          return std::binary_search(a.columns.begin() + a.pointers[j],
                                    a.columns.begin() + a.pointers[j + 1], i + 1);
        };
        if (j > i || (j < i && !has_mirror_image())) {
          visit(i, j);
          visit(j, i);
        }
      }
    }
  };
  std::vector<idx_t> starts(n + 2);
  for_each_edge([&](int i, int) { ++starts[i + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<idx_t> neighbours(starts.back());
  for_each_edge([&](int i, int j) { neighbours[starts[i + 1]++] = j; });

  std::vector<idx_t> order(n);
  std::vector<idx_t> places(n);
  if (METIS_NodeND(&n, starts.data(), neighbours.data(), nullptr, nullptr, order.data(),
                   places.data()) != METIS_OK) {
    throw std::runtime_error("METIS failed");
  }
  for (int& place : places) ++place;
  return places;
}

template <class Instance>
std::vector<double> run_with(void (*call)(Instance*), Rows a, const Settings& settings,
                             Stopwatch& watch) {
  a.drop_mirror_image();
  std::vector<int> rows(a.columns.size());
  for (int i = 0; i < a.count(); ++i) {
    std::fill(rows.begin() + a.pointers[i], rows.begin() + a.pointers[i + 1], i + 1);
  }
  for (int& column : a.columns) ++column;

  Instance mumps{};
  const auto icntl = [&](int number) -> int& { return mumps.icntl[number - 1]; };
  const auto run = [&](int job) {
    mumps.job = job;
    call(&mumps);
    if (mumps.infog[0] < 0) throw std::runtime_error(fmt::format("MUMPS gave {}", mumps.infog[0]));
  };
  watch.start();
  mumps.comm_fortran = MPI_Comm_c2f(MPI_COMM_WORLD);
  mumps.par = 1;  // rank 0 works too
  mumps.sym = a.kind == Kind::definite ? 1 : 2;
  if (a.kind == Kind::general) mumps.sym = 0;
  run(-1);
  icntl(3) = icntl(4) = 0;  // quiet
  icntl(7) = std::map<std::string, int>{{"amd", 0}, {"metis", 1}, {"amf", 2}, {"pord", 4}}.at(
      settings.ordering);
  if (!settings.matching) {
    icntl(6) = 0;
    icntl(12) = 1;
  }
  if (a.kind != Kind::definite) icntl(14) = 50;  // per cent of room for delayed pivots
  icntl(58) = 2;                                 // the faster symbolic factorisation
  mumps.n = a.count();
  mumps.nnz = std::ssize(rows);
  mumps.irn = rows.data();
  mumps.jcn = a.columns.data();
  mumps.a = reinterpret_cast<decltype(mumps.a)>(a.values.data());
  mumps.rhs = reinterpret_cast<decltype(mumps.rhs)>(a.b.data());
  std::vector<int> places;
  if (settings.ordering == "metis" && a.count() > 0) places = metis_places(a);
  mumps.perm_in = places.data();
  run(1);
  watch.lap("analysis");
  run(2);
  watch.lap("factorisation");
  run(3);
  watch.lap("solve");
  watch.note_peak("peak");
  while (settings.serve && std::fread(a.b.data(), sizeof(double), a.b.size(), stdin) > 0) {
    run(3);
    std::fwrite(a.b.data(), sizeof(double), a.b.size(), stdout);
    std::fflush(stdout);
  }
  run(-2);
  return std::move(a.b);
}

}  // namespace

std::vector<double> run_mumps(Rows a, const Settings& settings, Stopwatch& watch) {
  if (a.kind == Kind::complex_symmetric) return run_with(zmumps_c, std::move(a), settings, watch);
  return run_with(dmumps_c, std::move(a), settings, watch);
}

}  // namespace echelon::benchmark
