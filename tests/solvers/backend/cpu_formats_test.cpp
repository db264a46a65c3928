// The tuned kernels' storage forms, which only matrices of some size and regularity reach.

#include "solvers/cpu/cpu_device.hpp"
#include "solvers/cpu/panel_matrix.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summation_order.hpp"
#include "tests/solvers/backend/suite.hpp"

namespace echelon::testing {
namespace {

constexpr std::pair<const char*, GlobalIndex> model_problems[] = {
    {"diffusion7", 37}, {"diffusion27", 23}, {"blocks3", 16}, {"mesh", 14}, {"poisson2d", 211}};

template <class T>
std::unique_ptr<MatrixOperator<T>> operator_of(Device& device, const HostMatrix<T>& a,
                                               std::optional<Triangle> side, int columns) {
  return side ? make_triangular_solve(device, a, *side, columns) : make_product(device, a, columns);
}

// The hash of Op(x), in place where that is allowed. With `before`, the operator is made of those
// values and then updated.
template <class T>
std::uint64_t hash_after(Device& device, const HostMatrix<T>& a, std::optional<Triangle> side,
                         int columns, const HostMatrix<T>* before = nullptr) {
  const auto op = operator_of(device, before ? *before : a, side, columns);
  if (before) op->update(a);
  HostVectors<T> input(a.column_layout, columns);
  for (int c = 0; c < columns; ++c) {
    a.column_layout.for_each([&](LocalIndex i, GlobalIndex row) {
      input.column(c)[i] = static_cast<T>(random_fraction(c, row));
    });
  }
  const Vectors<T> x(device, input);
  const Vectors<T> y(device, a.square() ? input : HostVectors<T>(a.row_layout, columns));
  // A sequel must see each row once, and only when it is final.
  HostVectors<T> seen(a.row_layout, columns);
  op->apply_then(op->works_in_place() ? y : x, y, [&](Stretch rows) {
    for (LocalIndex i = 0; i < std::min(rows.count, a.local.rows()); ++i) {
      for (int c = 0; c < columns; ++c) {
        seen.column(c)[rows.first + i] += y.view()[c][rows.first + i];
      }
    }
  });
  EXPECT_TRUE(seen.values == y.download().values);
  return hash_of(world(), y.download());
}

template <class T>
void expect_reference_bits(const HostMatrix<T>& a, std::optional<Triangle> side) {
  for (const int columns : {1, 5}) {
    const auto reference = make_cpu_device(world(), SimdTarget::scalar);
    const std::uint64_t expected = hash_after(*reference, a, side, columns);
    for (const SimdTarget target : available_simd_targets()) {
      if (target == SimdTarget::scalar) continue;
      EXPECT_EQ(hash_after(*make_cpu_device(world(), target), a, side, columns), expected)
          << name_of(target) << ", " << columns << " columns";
    }
    // Every value differs, and the same formats suit them.
    HostMatrix<T> before = a;
    for (T& value : before.local.values) value = -2 * value;
    const auto best = make_cpu_device(world(), available_simd_targets().front());
    EXPECT_EQ(hash_after(*best, a, side, columns, &before), expected) << "after an update";
  }
}

TEST(CpuFormats, GiveTheBitsOfThePlainLoops) {
  for (const auto& [kind, size] : model_problems) {
    const auto even = generate(world(), kind, size);
    for (const Spread spread : two_spreads) {
      SCOPED_TRACE(fmt::format("{}, spread {}", kind, static_cast<int>(spread)));
      auto a = redistribute(world(), even, make_layout(world(), even.rows(), spread));
      expect_reference_bits(a, std::nullopt);
      for (const Triangle side : {Triangle::lower, Triangle::upper}) {
        expect_reference_bits(triangle_of(a, side), side);
      }
      // Symmetric but for a few last bits, and then exact in single precision.
      for (std::size_t k = 0; k < a.local.values.size(); k += 997) {
        a.local.values[k] = std::nextafter(a.local.values[k], 0.0);
      }
      expect_reference_bits(a, std::nullopt);
      for (double& value : a.local.values) value = static_cast<float>(value);
      expect_reference_bits(triangle_of(a, Triangle::upper), Triangle::upper);
    }
  }
}

TEST(CpuFormats, FollowValuesThatGainOrLoseSymmetryAndSinglePrecision) {
  const auto device = make_cpu_device(world(), available_simd_targets().front());
  const auto expect_both_ways = [&](const HostMatrix<double>& one, const HostMatrix<double>& other,
                                    std::optional<Triangle> side) {
    for (const auto& [before, after] : {std::pair(&one, &other), std::pair(&other, &one)}) {
      EXPECT_EQ(hash_after(*device, *after, side, 1, before), hash_after(*device, *after, side, 1));
      const auto op = operator_of(*device, *before, side, 1);
      op->update(*after);
      EXPECT_EQ(op->bytes_moved(), operator_of(*device, *after, side, 1)->bytes_moved());
    }
  };
  const auto symmetric = generate(world(), "diffusion27", 30);
  auto skewed = symmetric;
  for (std::size_t k = 0; k < skewed.local.values.size(); ++k) {
    skewed.local.values[k] *= 1 + random_fraction(0, k);
  }
  expect_both_ways(symmetric, skewed, std::nullopt);
  skewed = symmetric;
  skewed.local.values[skewed.local.values.size() / 2 + 3] *= 2;
  EXPECT_EQ(hash_after(*device, skewed, std::nullopt, 1, &symmetric),
            hash_after(*device, skewed, std::nullopt, 1));

  auto exact = triangle_of(symmetric, Triangle::lower);
  for (double& value : exact.local.values) value = static_cast<float>(value);
  auto inexact = exact;
  if (world().is_root()) inexact.local.values[1] *= 1 + 0x1p-40;
  expect_both_ways(exact, inexact, Triangle::lower);
  const auto solve = operator_of(*device, exact, Triangle::lower, 1);
  if (world().is_root()) exact.local.values[0] = 0;
  EXPECT_THROW(solve->update(exact), Error);
}

// Nodes of 1 to 10 unknowns, each tied to a few others, of which some lack entries.
template <class T>
HostMatrix<T> ragged_nodes(Spread spread) {
  std::vector<GlobalIndex> starts{0};
  for (int node = 0; node < 900; ++node)
    starts.push_back(starts.back() + 1 + random_bits(1, node) % 10);
  const Layout layout = make_layout(world(), starts.back(), spread);
  MatrixBuilder<T> builder(layout, layout, 0);
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    const GlobalIndex node = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
    std::vector<GlobalIndex> columns;
    std::vector<T> values;
    for (const GlobalIndex step : {-23, -9, -2, -1, 0, 1, 3, 11, 19}) {
      const GlobalIndex other = node + step;
      if (other < 0 || other + 1 >= std::ssize(starts)) continue;
      for (GlobalIndex column = starts[other]; column < starts[other + 1]; ++column) {
        if (column != row && node % 2 == 0 && random_bits(column, row) % 12 == 0) continue;
        columns.push_back(column);
        values.push_back(static_cast<T>(random_fraction(row, column) + (column == row ? 50 : 0)));
      }
    }
    builder.add_row(columns, values);
  });
  return builder.finish();
}

template <class T>
void expect_reference_bits_on_ragged_nodes() {
  for (const Spread spread : two_spreads) {
    HostMatrix<T> a = ragged_nodes<T>(spread);
    expect_reference_bits(a, std::nullopt);
    for (const Triangle side : {Triangle::lower, Triangle::upper}) {
      expect_reference_bits(triangle_of(a, side), side);
    }
  }
}

TEST(CpuFormats, GiveThoseBitsOnRaggedNodes) {
  expect_reference_bits_on_ragged_nodes<double>();
  expect_reference_bits_on_ragged_nodes<float>();
}

// Every length up to beyond one chain, in bundles of every remainder, both near and far.
template <class T>
void expect_reference_bits_on_bundles() {
  constexpr GlobalIndex columns = 90'000;
  for (const Spread spread : two_spreads) {
    const Layout layout = Layout::even(world(), GlobalIndex{3000} * world().size());
    MatrixBuilder<T> builder(layout, make_layout(world(), columns, spread), 0);
    layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
      const GlobalIndex length = random_bits(2, row) % (longest_chained_row + 4);
      const GlobalIndex span = std::array<GlobalIndex, 3>{2000, 65'000, columns}[row % 3];
      std::vector<GlobalIndex> places(length);
      std::vector<T> values(length);
      for (GlobalIndex k = 0; k < length; ++k) {
        values[k] = static_cast<T>(random_fraction(k, row));
        places[k] = k * (span / length) + random_bits(k, row) % (span / length);
      }
      builder.add_row(places, values);
    });
    expect_reference_bits(builder.finish(), std::nullopt);
  }
}

TEST(CpuFormats, GiveThoseBitsOnBundlesOfEveryShape) {
  expect_reference_bits_on_bundles<double>();
  expect_reference_bits_on_bundles<float>();
}

// Runs of 1 to 10 rows with the same columns, which are near or far, and few, many, or more than
// are gathered at once. In some runs, each row lacks a column.
template <class T>
void expect_reference_bits_on_shared_columns() {
  constexpr GlobalIndex columns = 90'000;
  for (const Spread spread : two_spreads) {
    const Layout layout = Layout::even(world(), GlobalIndex{700} * world().size());
    MatrixBuilder<T> builder(layout, make_layout(world(), columns, spread), 0);
    layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
      const GlobalIndex ten = row / 10;
      const GlobalIndex run = 2 * ten + (row % 10 > ten % 10 ? 1 : 0);
      const GlobalIndex length = 8 + random_bits(3, run) % (run % 7 == 0 ? 2500 : 200);
      const GlobalIndex gap = (ten % 3 == 0 ? 9000 : columns) / length;
      std::vector<GlobalIndex> places;
      std::vector<T> values;
      for (GlobalIndex k = 0; k < length; ++k) {
        if (run % 5 == 0 && k == row % length) continue;
        values.push_back(static_cast<T>(random_fraction(k, row)));
        places.push_back(k * gap + random_bits(k, run) % gap);
      }
      builder.add_row(places, values);
    });
    expect_reference_bits(builder.finish(), std::nullopt);
  }
}

TEST(CpuFormats, GiveThoseBitsOnFarAndLongRowsThatShareColumns) {
  expect_reference_bits_on_shared_columns<double>();
  expect_reference_bits_on_shared_columns<float>();
}

// Zero times infinity is NaN, so padding that took part would show.
TEST(CpuFormats, KeepAnInfiniteOperandFromRowsThatDoNotReadIt) {
  const auto a = ragged_nodes<double>(two_spreads[0]);
  HostVectors<double> input(a.column_layout, 1);
  a.column_layout.for_each([&](LocalIndex i, GlobalIndex row) {
    input.values[i] = row % 97 == 0 ? std::numeric_limits<double>::infinity() : 1;
  });
  for (const SimdTarget target : available_simd_targets()) {
    const auto device = make_cpu_device(world(), target);
    const Vectors<double> x(*device, input);
    const Vectors<double> y(*device, a.row_layout, 1);
    make_product(*device, a, 1)->apply(x, y);
    EXPECT_TRUE(std::ranges::all_of(y.download().values, [](double sum) { return sum > 0; }))
        << name_of(target);
  }
}

// Short and long rows of a wide matrix, more of them than one tile holds.
TEST(CpuFormats, GiveThoseBitsOnAScatteredMatrix) {
  constexpr GlobalIndex columns = 400'000;
  const GlobalIndex rows = 34'000 * world().size();
  for (const Spread spread : two_spreads) {
    const Layout layout = Layout::even(world(), rows);
    MatrixBuilder<double> builder(layout, make_layout(world(), columns, spread), 0);
    layout.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
      const GlobalIndex length = row % 1000 == 0 ? 200 + row % 3 * row_chunk : row % 8;
      std::vector<GlobalIndex> places(length);
      std::vector<double> values(length);
      for (GlobalIndex k = 0; k < length; ++k) {
        values[k] = random_fraction(k, row);
        places[k] = k * (columns / length) + random_bits(k, row) % (columns / length);
      }
      builder.add_row(places, values);
    });
    const HostMatrix<double> a = builder.finish();
    EXPECT_TRUE(world().any(is_scattered(a.local)));
    expect_reference_bits(a, std::nullopt);
  }
  EXPECT_FALSE(is_scattered(generate(world(), "poisson2d", 330).local));
}

TEST(CpuFormats, SaveBytesOnSymmetrySinglePrecisionAndNodes) {
  const SimdTarget target = available_simd_targets().front();
  if (world().size() > 1 || target == SimdTarget::scalar) GTEST_SKIP() << "needs one tuned rank";
  const auto device = make_cpu_device(world(), target);
  auto a = generate(world(), "diffusion27", 48);
  const auto bytes_an_entry = [](const HostMatrix<double>& of, const auto& op) {
    return static_cast<double>(op->bytes_moved() - 16 * of.rows()) / of.local.nonzeros();
  };
  EXPECT_LT(bytes_an_entry(a, make_product(*device, a, 1)), 5.5);
  a = triangle_of(a, Triangle::lower);
  EXPECT_LT(bytes_an_entry(a, make_triangular_solve(*device, a, Triangle::lower, 1)), 8.6);
  for (double& value : a.local.values) value = static_cast<float>(value);
  EXPECT_LT(bytes_an_entry(a, make_triangular_solve(*device, a, Triangle::lower, 1)), 4.8);

  // Row by row, an entry would take 10 bytes or more.
  for (const auto& nodes :
       {generate(world(), "blocks3", 12), ragged_nodes<double>(two_spreads[0])}) {
    EXPECT_LT(bytes_an_entry(nodes, make_product(*device, nodes, 1)), 9.5);
    for (const Triangle side : {Triangle::lower, Triangle::upper}) {
      a = triangle_of(nodes, side);
      EXPECT_LT(bytes_an_entry(a, make_triangular_solve(*device, a, side, 1)), 9.5);
    }
  }
}

}  // namespace
}  // namespace echelon::testing
