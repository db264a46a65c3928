// MKL is opened at run time, so nothing needs it to build.

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <stdexcept>

#include "benchmarks/direct/entrants.hpp"

namespace echelon::benchmark {
namespace {

using Pardiso = void(void** handle, const int* factors, const int* factor, const int* type,
                     const int* phase, const int* n, const double* values, const int* pointers,
                     const int* columns, int* permutation, const int* right_hand_sides, int* iparm,
                     const int* verbosity, double* b, double* x, int* error);

Pardiso* load_pardiso() {
  const char* const file = std::getenv("MKL_LIBRARY");
  void* const library = file == nullptr ? nullptr : dlopen(file, RTLD_NOW | RTLD_LOCAL);
  void* const symbol = library == nullptr ? nullptr : dlsym(library, "pardiso");
  if (symbol == nullptr) throw std::runtime_error("MKL_LIBRARY does not name a libmkl_rt");
  return reinterpret_cast<Pardiso*>(symbol);
}

// PARDISO wants every diagonal entry of a triangle stored.
Rows with_whole_diagonal(Rows upper) {
  Rows whole{.kind = upper.kind, .b = std::move(upper.b)};
  for (int i = 0; i < whole.count(); ++i) {
    const int first = upper.pointers[i];
    if (first == upper.pointers[i + 1] || upper.columns[first] != i) {
      whole.columns.push_back(i);
      whole.values.push_back(0);
    }
    for (int k = first; k < upper.pointers[i + 1]; ++k) {
      whole.columns.push_back(upper.columns[k]);
      whole.values.push_back(upper.values[k]);
    }
    whole.pointers.push_back(static_cast<int>(whole.columns.size()));
  }
  return whole;
}

}  // namespace

std::vector<double> run_pardiso(Rows a, const Settings& settings, Stopwatch& watch) {
  a.drop_mirror_image();
  if (a.kind == Kind::symmetric) a = with_whole_diagonal(std::move(a));
  const int type =
      std::map<Kind, int>{{Kind::definite, 2}, {Kind::symmetric, -2}, {Kind::general, 11}}.at(
          a.kind);
  std::array<int, 64> iparm{};
  iparm[0] = 1;  // the rest is given
  iparm[1] = std::map<std::string, int>{{"amd", 0}, {"metis", 2}}.at(settings.ordering);
  iparm[7] = a.kind == Kind::definite || settings.matching ? 0 : 2;  // most steps of refinement
  iparm[9] = 13;  // pivots below 1e-13 are perturbed
  iparm[10] = iparm[12] = settings.matching ? 1 : 0;
  iparm[20] = 1;  // 2 x 2 pivots
  iparm[34] = 1;  // indices count from 0

  Pardiso* const pardiso = load_pardiso();
  std::array<void*, 64> handle{};
  std::vector<double> x(a.count());
  const auto run = [&](int phase) {
    const int n = a.count();
    const int one = 1;
    const int quiet = 0;
    int error = 0;
    pardiso(handle.data(), &one, &one, &type, &phase, &n, a.values.data(), a.pointers.data(),
            a.columns.data(), nullptr, &one, iparm.data(), &quiet, a.b.data(), x.data(), &error);
    if (error != 0) throw std::runtime_error(fmt::format("PARDISO gave {}", error));
  };
  watch.start();
  run(11);
  watch.lap("analysis");
  run(22);
  watch.lap("factorisation");
  run(33);
  watch.lap("solve");
  watch.note_peak("peak");
  run(-1);
  return x;
}

}  // namespace echelon::benchmark
