#include "solvers/backend/self_test/trials.hpp"

#include <limits>
#include <numeric>

#include "solvers/backend/local_factor.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon {
namespace {

// Over two blocks of threads, with one column's gate closed. The second result is subnormal.
template <class T>
void try_maps(TrialBench& bench) {
  constexpr LocalIndex rows = 300;
  constexpr int columns = 2;
  const Launch launch{.rows = rows,
                      .tasks = columns,
                      .gate = bench.input<std::int32_t>({0, 1}),
                      .gate_count = columns};
  const View<T> x = bench.input_vectors<T>(rows, columns);
  const View<T> y = bench.output_vectors<T>(rows, columns);
  for (const Real<T> factor : {bench.number<Real<T>>(), std::numeric_limits<Real<T>>::min()}) {
    bench.kernels<T>().run(Blend<T>{factor, x, factor, y}, launch);
    bench.record();
  }
}

// Two blocks of threads add to one sum, and the last block of rows is short.
template <class T>
void try_reductions(TrialBench& bench) {
  constexpr LocalIndex rows = 600;
  const Dot<T> dot{bench.input_vectors<T>(rows, 1), bench.input_vectors<T>(rows, 1),
                   bench.output(std::vector<ExactSum>(Dot<T>::sum_count))};
  bench.kernels<T>().run(dot, {.rows = rows, .block = 64});
  bench.record();
}

// Sums are rounded, alone and then by the launch of a rotation of MINRES, which divides and takes
// square roots.
void try_scalar_routines(TrialBench& bench) {
  constexpr int columns = 3;
  std::vector<ExactSum> sums(columns);
  for (ExactSum& sum : sums) {
    for (const double scale : {1e-20, 1e-9, 1.0}) add_to(sum, scale + bench.number<double>(scale));
  }
  double* const values = bench.output(std::vector<double>(columns));
  ExactSum* const totals = bench.input(sums);
  Kernels<double>& kernels = bench.kernels<double>();
  kernels.run(RoundSums{totals, totals, values}, {.tasks = columns});
  bench.record();

  const Control control{.progress = bench.output(std::vector<Progress>(columns)),
                        .stepping = bench.output(std::vector<std::int32_t>(columns, 1))};
  const std::vector<MinresScalars> start(columns, {.beta = 0.7, .cosine = 0.6, .sine = 0.8});
  const double* const alpha = bench.input(bench.numbers<double>(columns));
  MinresScalars* const scalars = bench.output(start);
  ExactSum* const again = bench.input(sums);
  kernels.run(RoundSums{again, again, values}, {.tasks = columns});
  kernels.run(MinresRotate{control, alpha, values, scalars}, {.tasks = columns});
  bench.record();
}

template <class T>
void append_trial_row(Csr<T>& matrix, std::span<const LocalIndex> columns,
                      std::span<const T> values) {
  matrix.columns.insert(matrix.columns.end(), columns.begin(), columns.end());
  matrix.values.insert(matrix.values.end(), values.begin(), values.end());
  matrix.pointers.push_back(std::ssize(matrix.columns));
}

// A product's rows read x in a window at each end, which are too far apart for 16 bits.
struct TrialOperand {
  static constexpr LocalIndex window = row_chunk + 32;
  static constexpr LocalIndex far = 66'048;
  static constexpr LocalIndex own = far + window;
  static constexpr LocalIndex ghosts = lane_count;
};

// Rows for each format, once without a ghost and once with one. Their lengths keep them apart.
template <class T>
Csr<T> trial_matrix(TrialBench& bench) {
  using X = TrialOperand;
  Csr<T> a;
  a.own_columns = X::own;
  for (const bool reads_ghost : {false, true}) {
    // Each entry is up to `gap` columns from the one before.
    const auto add_row = [&](LocalIndex first, LocalIndex length, LocalIndex gap, int ghost) {
      std::vector<LocalIndex> columns(length);
      for (LocalIndex& column : columns) {
        column = std::exchange(first, first + 1 + bench.index_below(gap));
      }
      if (reads_ghost) columns.back() = X::own + ghost;
      append_trial_row<T>(a, columns, bench.numbers<T>(length));
    };
    for (int r = 0; r < lane_count; ++r) add_row(r, 3, 1, r);
    for (int r = 0; r < lane_count; ++r) add_row(r % 2 * X::far + r, 9, 99, r);
    for (int r = 0; r < lane_count + 3; ++r) add_row(bench.index_below(99), 2 + r % 5, 99, r % 7);
    for (int r = 0; r < lane_count; ++r) add_row(r / 3 * 50, 12, 1, r / 3);  // nodes
    add_row(0, longest_chained_row + 1, 5, 0);
    add_row(0, row_chunk + 9, 1, 1);
  }
  return a;
}

// Does by a routine what the product has not taken upon itself.
template <class T>
void multiply_and_end(TrialBench& bench, LocalProduct<T>& product, View<const T> x, const T* ghosts,
                      View<T> y, const Ending<T>& ending, Launch launch) {
  const bool ends = product.set_ending(&ending);
  product.interior(x, y);
  product.boundary(x, ghosts, y);
  if (!ends) bench.kernels<T>().run(EndRows<T>{ending, y, 0}, launch);
}

template <class T, int columns>
void try_products(TrialBench& bench) {
  using X = TrialOperand;
  const Csr<T> a = trial_matrix<T>(bench);
  // The columns of x overlap, which saves megabytes.
  constexpr LocalIndex stride = 16;
  Buffer<T> operand(bench.device(), X::own + stride * columns);
  for (const LocalIndex first : {0, X::far}) {
    operand.upload(bench.numbers<T>(X::window + stride * columns), first);
  }
  const View<const T> x{operand.data(), stride};
  const View<T> y = bench.output_vectors<T>(a.rows(), columns);
  const T* const ghosts = bench.input(bench.numbers<T>(X::ghosts * columns));
  const auto product = bench.kernels<T>().make_product(a, columns);
  product->interior(x, y);
  product->boundary(x, ghosts, y);
  bench.record();
  if (is_complex<T>) return;
  const View<T> z = bench.input_vectors<T>(a.rows(), columns + 2);
  multiply_and_end<T>(bench, *product, x, ghosts, y, {z, 0.7F, z[columns + 1], z.from(1)},
                      {.rows = a.rows(), .tasks = columns});
  bench.record();
}

// A small level of multigrid, whose matrix the device has rounded itself. It is its own neighbour.
template <bool joined>
void try_small_level(TrialBench& bench) {
  constexpr LocalIndex rows = 300;
  constexpr LocalIndex ghost_count = 40;
  Csr<double> a;
  a.own_columns = rows;
  for (LocalIndex row = 0; row < rows; ++row) {
    append_trial_row<double>(a, std::vector{bench.index_below(rows + ghost_count)},
                             bench.numbers<double>(1));
  }
  const auto exact = bench.kernels<double>().make_product(a, 1);
  const Rounding how{0.7, 1e-3};
  std::unique_ptr<LocalProduct<float>> rounded = exact->rounded(how);
  if (!rounded) {
    Csr<float> copy{a, HostArray<float>(a.values.size())};
    round_entries<float>(how, a.values, copy.values.data());
    rounded = bench.kernels<float>().make_product(copy, 1);
  }
  const Launch launch{.rows = rows};
  const View<float> given = bench.input_vectors<float>(rows, 2);
  const View<float> z = bench.output_vectors<float>(rows, 2);
  const View<double> wide = bench.output_vectors<double>(rows, 2);
  const View<float> entries = bench.output_vectors<float>(rows, 1);
  rounded->interior({bench.input(std::vector(rows, 1.0F)), rows}, entries);
  std::vector<LocalIndex> exported(ghost_count);
  for (LocalIndex& row : exported) row = bench.index_below(rows);
  const Pack<float> pack{bench.input(exported), z, bench.output(bench.numbers<float>(ghost_count)),
                         1};
  const auto steps = [&] {
    bench.kernels<float>().run(ChebyshevFirst<float>{0.7F, given[1], given, z, z}, launch);
    bench.kernels<float>().run(pack, {.rows = ghost_count});
    multiply_and_end<float>(bench, *rounded, z, pack.packed, z.from(1), {z, 0.6F, given[1], given},
                            launch);
    bench.kernels<double>().run(Recast<float, double>{1, z.from(1), wide}, launch);
    exact->interior(wide, wide.from(1));
    bench.kernels<double>().run(Recast<double, float>{0.3, wide.from(1), z}, launch);
  };
  joined ? bench.device().joined(steps) : steps();
  bench.record();
}

// Levels that take several warps, and levels of a few long rows. The second stage reads ghosts.
template <class T, bool in_blocks, int columns = 1, class Stored = T>
void try_triangles(TrialBench& bench) {
  constexpr LocalIndex level_sizes[] = {70, 70, 70, 70, 5, 1, 33, 2};
  constexpr int first_stage_levels = 6;
  constexpr LocalIndex ghosts = 3;
  Csr<T> a;
  a.own_columns = std::accumulate(std::begin(level_sizes), std::end(level_sizes), 0);
  StagedRows order{.ghost_slots = {2, 0, 1}};
  if (in_blocks) order.block_starts = {0, 170};
  for (int level = 0; level < std::ssize(level_sizes); ++level) {
    const LocalIndex solved = a.rows();
    if (level == first_stage_levels) order.stage_starts.push_back(solved);
    const LocalIndex gap = level_sizes[level] < lane_count ? 1 : 60;
    for (LocalIndex row = solved; row < solved + level_sizes[level]; ++row) {
      std::vector<LocalIndex> needs;
      if (level >= first_stage_levels) needs.push_back(a.own_columns + row % ghosts);
      for (LocalIndex j = row % gap; j < solved; j += 1 + bench.index_below(gap)) {
        needs.push_back(j);
      }
      needs.push_back(row);
      std::vector<T> values(needs.size());
      for (T& value : values) value = convert<T>(bench.number<Stored>(0.25));
      values.back() = convert<T>(2.0) + bench.number<T>();
      append_trial_row<T>(a, needs, values);
      order.rows.push_back(row);
    }
  }
  order.stage_starts.push_back(a.rows());
  const View<T> b = bench.input_vectors<T>(a.rows(), columns);
  const View<T> x = bench.output_vectors<T>(a.rows(), columns);
  const T* const arrived = bench.input(bench.numbers<T>(ghosts * columns));
  const auto triangle = bench.kernels<T>().make_triangle(a, order, columns);
  for (int stage = 0; stage < order.stage_count(); ++stage) {
    triangle->solve_stage(stage, b, arrived, x);
  }
  bench.record();
}

// Two fronts and their parent, with made-up entries. With enough rows `below`, the first front's
// rectangle is shared by several blocks of threads.
template <class T, class Stored, FactorSymmetry symmetry, LocalIndex below = 24>
void try_fronts(TrialBench& bench) {
  constexpr LocalIndex pivots = 40;
  constexpr LocalIndex second = pivots + below;
  constexpr LocalIndex parent = second + 8;
  auto factor = std::make_shared<LocalFactor>();
  factor->symmetry = symmetry;
  factor->single_precision = !std::is_same_v<T, Stored>;
  factor->panels = {{nullptr, 0, pivots, below, symmetry != FactorSymmetry::general},
                    {nullptr, second, 3, 5, false},
                    {nullptr, parent, 7, below - 7, false}};
  factor->tasks = {
      {0, 0, 0, 0, 0, 0, 1}, {second, 0, 0, 0, 0, 1, 2}, {parent, below, 1, 0, 2, 2, 3}};
  factor->stage_starts = {0, 3};
  factor->links = {{pivots, below, 0, 0}, {second + 3, 5, 2, 2}};
  for (LocalIndex i = below - 1; i >= 0; --i) factor->places.push_back(i);
  const auto entries = bench.numbers<Stored>(factor->panels[0].size(symmetry), 0.25);
  for (FactorPanel& panel : factor->panels) panel.entries = entries.data();

  const View<T> w = bench.output_vectors<T>(parent + below + dot_lanes, 1);
  const auto fronts = bench.kernels<T>().make_fronts(factor, 1);
  fronts->forward(0, w);
  bench.record();
  fronts->backward(0, w);
  bench.record();
}

template <class T>
constexpr std::string_view trial_scalar = std::is_same_v<Real<T>, double>
                                              ? (is_complex<T> ? "complex double" : "double")
                                              : (is_complex<T> ? "complex single" : "single");

template <class T>
void add_trials(std::vector<KernelTrial>& trials) {
  using enum FactorSymmetry;
  const auto add = [&](std::string_view kernels, void (*run)(TrialBench&), bool replaced = false) {
    trials.push_back({kernels, trial_scalar<T>, run, replaced});
  };
  add("vector updates", try_maps<T>);
  add("sums", try_reductions<T>);
  add("products", try_products<T, 1>, true);
  add("products with several vectors", try_products<T, 5>, true);
  add("triangular solves", try_triangles<T, false>, true);
  add("triangular solves in blocks", try_triangles<T, true>, true);
  add("direct solves", try_fronts<T, T, general>);
  if constexpr (std::is_same_v<T, double>) {
    add("scalar updates", try_scalar_routines);
    add("triangular solves with single-precision entries", try_triangles<T, false, 2, float>, true);
    add("triangular solves in blocks with single-precision entries",
        try_triangles<T, true, 2, float>, true);
    add("products rounded to single precision", try_small_level<false>, true);
    add("small levels of multigrid", try_small_level<true>, true);
    add("direct solves with a single-precision factor", try_fronts<T, float, symmetric, 420>);
  } else if constexpr (std::is_same_v<T, Complex64>) {
    add("direct solves with a single-precision factor", try_fronts<T, Complex32, hermitian>);
  }
}

}  // namespace

std::vector<KernelTrial> kernel_trials() {
  std::vector<KernelTrial> trials;
  add_trials<double>(trials);
  add_trials<float>(trials);
  add_trials<Complex64>(trials);
  add_trials<Complex32>(trials);
  return trials;
}

}  // namespace echelon
