// Prints the hash of each of many products, triangular solves and solves, for scripts/arm-check.sh
// to compare between processors. It exits 1 if any SIMD target or rank count gives another.
// usage: kernel_hashes [KERNELS], where KERNELS must be the best that the processor has
#include <cstdlib>
#include <functional>
#include <optional>

#include "benchmarks/model/simulated_mpi.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/cpu/panel_matrix.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/solver.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

struct ModelProblem {
  const char* kind;
  GlobalIndex size;
};

// Between them they reach slices, mirrored slices, nodes, bundles, tiles and long rows.
constexpr ModelProblem model_problems[] = {
    {"diffusion27", 17}, {"blocks3", 6}, {"mesh", 12}, {"powerlaw", 12}};

using Computation = std::function<std::uint64_t(Device&)>;

std::uint64_t hash_on(SimdTarget target, int ranks, const Computation& compute) {
  std::uint64_t hash = 0;
  run_simulated_ranks(ranks, [&] {
    try {
      const Communicator comm;
      hash = compute(*make_cpu_device(comm, target));
    } catch (...) {
      print_error(current_error());
      std::_Exit(EXIT_FAILURE);
    }
  });
  return hash;
}

// The plain loops on one rank give the hash, and the tuned kernels on one and on three must match.
void print_hash(const std::string& name, const Computation& compute) {
  const std::uint64_t expected = hash_on(SimdTarget::scalar, 1, compute);
  fmt::print("{:016x} {}\n", expected, name);
  std::fflush(stdout);
  for (const SimdTarget target : available_simd_targets()) {
    for (const int ranks : {1, 3}) {
      if (target == SimdTarget::scalar || hash_on(target, ranks, compute) == expected) continue;
      fmt::print(stderr, "error: {} differs with {} on {} ranks\n", name, name_of(target), ranks);
      std::_Exit(EXIT_FAILURE);
    }
  }
}

template <class T>
T number_from(double re, double im) {
  if constexpr (is_complex<T>) {
    return convert<T>(Complex64{re, im});
  } else {
    return convert<T>(re);
  }
}

// A complex one is Hermitian where the real one is symmetric.
template <class T>
HostMatrix<T> matrix_in(const HostMatrix<double>& real) {
  HostMatrix<T> matrix{real.row_layout, real.column_layout, {real.local}, real.ghosts};
  real.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
    for (Offset k = real.local.pointers[row]; k < real.local.pointers[row + 1]; ++k) {
      const GlobalIndex j = real.global_column(real.local.columns[k]);
      const double value = real.local.values[k];
      matrix.local.values.push_back(number_from<T>(value, i == j ? 0 : value / (i < j ? 64 : -64)));
    }
  });
  return matrix;
}

template <class T>
HostVectors<T> random_operand(const Layout& layout, int columns) {
  HostVectors<T> vectors(layout, columns);
  for (int c = 0; c < columns; ++c) {
    layout.for_each([&](LocalIndex i, GlobalIndex row) {
      vectors.column(c)[i] = number_from<T>(random_fraction(c, row), random_fraction(row, c));
    });
  }
  return vectors;
}

// With one column, and with a group of four and one more.
template <class T>
std::uint64_t hash_of_applying(Device& device, HostMatrix<T> a, std::optional<Triangle> side) {
  if (side) a = triangle_of(a, *side);
  std::uint64_t hash = 0;
  for (const int columns : {1, 5}) {
    const auto op =
        side ? make_triangular_solve(device, a, *side, columns) : make_product(device, a, columns);
    const Vectors<T> x(device, random_operand<T>(a.column_layout, columns));
    const Vectors<T> y(device, a.row_layout, columns);
    op->apply(x, y);
    hash = random_bits(hash, hash_of(device.comm(), y.download()));
  }
  return hash;
}

// Wide and random, so that it goes into panels.
HostMatrix<double> scattered_matrix(const Communicator& comm) {
  constexpr GlobalIndex columns = 400'000;
  constexpr GlobalIndex length = 4;
  const Layout rows = Layout::even(comm, 34'000);
  MatrixBuilder<double> builder(rows, Layout::even(comm, columns), 0);
  rows.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    GlobalIndex places[length];
    double values[length];
    for (GlobalIndex k = 0; k < length; ++k) {
      places[k] = random_bits(k, row) % columns;
      values[k] = random_fraction(row, k);
    }
    builder.add_row(places, values);
  });
  HostMatrix<double> matrix = builder.finish();
  if (comm.size() == 1 && !is_scattered(matrix.local)) throw std::logic_error("it has no panels");
  return matrix;
}

template <class T>
void print_kernels(std::string_view scalar) {
  for (const ModelProblem& problem : model_problems) {
    const auto print = [&](std::string_view operation, std::optional<Triangle> side) {
      print_hash(fmt::format("{} {} {}", scalar, problem.kind, operation), [&](Device& device) {
        const auto a = generate(device.comm(), problem.kind, problem.size);
        return hash_of_applying(device, matrix_in<T>(a), side);
      });
    };
    print("product", std::nullopt);
    if (problem.kind == std::string_view("powerlaw")) continue;  // it has no diagonal
    print("lower solve", Triangle::lower);
    print("upper solve", Triangle::upper);
  }
}

template <class T>
void print_solves(std::string_view scalar) {
  using Kind = PreconditionerKind;
  const SolverOptions settings[] = {
      {MethodKind::cg, {Kind::ic0}},
      {MethodKind::cg, {is_complex<T> ? Kind::jacobi : Kind::amg}},
      {MethodKind::minres, {Kind::chebyshev}},
      {MethodKind::bicgstab, {.kind = Kind::ilu0, .ordering = Ordering::multicolor}},
      {MethodKind::gmres, {.kind = Kind::sgs, .ordering = Ordering::rcm}},
      {MethodKind::fgmres, {.kind = Kind::ilut, .ordering = Ordering::amd, .matching = true}}};
  for (SolverOptions options : settings) {
    options.rtol = sizeof(Real<T>) == 4 ? 1e-4 : 1e-9;
    print_hash(fmt::format("{} {}", scalar, describe(options)), [&](Device& device) {
      const HostMatrix<T> a = matrix_in<T>(generate(device.comm(), "diffusion7", 9));
      Log log;
      SolveObserver nobody;
      Solver<T> solver(device, a, options, 1, log);
      const auto outcome = solver.solve(random_operand<T>(a.row_layout, 1), nullptr, nobody);
      if (outcome.status != SolveStatus::converged) throw numerical_error("{}", outcome.message);
      return random_bits(hash_of(device.comm(), solver.solution()), outcome.columns[0].iterations);
    });
  }
}

template <class T>
void print_all_in(std::string_view scalar) {
  print_kernels<T>(scalar);
  print_solves<T>(scalar);
}

}  // namespace
}  // namespace echelon

// NOLINTNEXTLINE(bugprone-exception-escape): a test may end so
int main(int count, char** arguments) {
  using namespace echelon;
  const std::string_view best = name_of(available_simd_targets().front());
  if (count > 1 && best != arguments[1]) {
    fmt::print(stderr, "error: the best kernels here are {}, not {}\n", best, arguments[1]);
    return EXIT_FAILURE;
  }
  print_all_in<double>("double");
  print_all_in<float>("single");
  print_all_in<Complex64>("complex double");
  print_all_in<Complex32>("complex single");
  print_hash("double scattered product", [](Device& device) {
    return hash_of_applying(device, scattered_matrix(device.comm()), std::nullopt);
  });
}
