#include "tests/support/problems.hpp"

#include <algorithm>

#include "solvers/sparse/random.hpp"

namespace echelon::testing {
namespace {

class Dice {
 public:
  explicit Dice(Recipe recipe) : recipe_(recipe) {}

  GlobalIndex below(GlobalIndex bound) {
    return static_cast<GlobalIndex>(random_bits(recipe_.seed, thrown_++) % bound);
  }
  Number value() {
    const double re = part();
    return {re, recipe_.complex ? part() : 0};
  }

 private:
  double part() { return static_cast<float>(2 * random_fraction(recipe_.seed, thrown_++) - 1); }

  Recipe recipe_;
  std::uint64_t thrown_ = 0;
};

enum class Stretch { empty, anywhere, nearby, banded, ragged_band, long_rows, count };

std::vector<GlobalIndex> columns_for(Stretch kind, GlobalIndex row, GlobalIndex columns,
                                     std::span<const GlobalIndex> band, Dice& dice) {
  std::vector<GlobalIndex> chosen;
  if (kind == Stretch::banded || kind == Stretch::ragged_band) {
    for (const GlobalIndex offset : band) {
      if (kind == Stretch::banded || dice.below(8) > 0) chosen.push_back(row + offset);
    }
  } else if (kind == Stretch::nearby) {
    for (GlobalIndex k = dice.below(40); k > 0; --k) chosen.push_back(row - 40 + dice.below(81));
  } else if (kind != Stretch::empty) {
    const bool is_long = kind == Stretch::long_rows && dice.below(12) == 0;
    for (GlobalIndex k = is_long ? 120 + dice.below(200) : dice.below(5); k > 0; --k) {
      chosen.push_back(dice.below(columns));
    }
  }
  std::erase_if(chosen, [&](GlobalIndex column) { return column < 0 || column >= columns; });
  return chosen;
}

void make_dominant(WholeMatrix& matrix, double margin) {
  for (GlobalIndex i = 0; i < matrix.size(); ++i) {
    matrix.rows[i].erase(i);
    double others = 0;
    for (const auto& [j, value] : matrix.rows[i]) others += std::abs(value);
    matrix.rows[i][i] = static_cast<float>(others * (1 + margin) + margin);
  }
}

template <class T>
T from_number(Number value) {
  if constexpr (is_complex<T>) {
    return convert<T>(Complex64{value.real(), value.imag()});
  } else {
    return static_cast<T>(value.real());
  }
}

}  // namespace

WholeMatrix random_matrix(Recipe recipe, GlobalIndex rows, GlobalIndex columns) {
  Dice dice(recipe);
  WholeMatrix matrix{columns, {}};
  matrix.rows.resize(rows);
  for (GlobalIndex row = 0; row < rows;) {
    const auto kind = static_cast<Stretch>(dice.below(static_cast<int>(Stretch::count)));
    std::vector<GlobalIndex> band(1 + dice.below(12));
    for (GlobalIndex& offset : band) offset = dice.below(61) - 30;
    const GlobalIndex end = std::min(rows, row + 1 + dice.below(std::min<GlobalIndex>(rows, 60)));
    for (; row < end; ++row) {
      for (const GlobalIndex column : columns_for(kind, row, columns, band, dice)) {
        matrix.rows[row][column] = dice.value();
      }
    }
  }
  return matrix;
}

WholeMatrix random_triangle(Recipe recipe, GlobalIndex rows, Triangle side) {
  WholeMatrix matrix = random_matrix(recipe, rows, rows);
  for (GlobalIndex i = 0; i < rows; ++i) {
    std::erase_if(matrix.rows[i], [&](const auto& entry) {
      return (entry.first < i) != (side == Triangle::lower);
    });
  }
  make_dominant(matrix, 0.5);
  if (recipe.complex) {
    for (GlobalIndex i = 0; i < rows; ++i) matrix.rows[i][i].imag(static_cast<double>(i % 9 - 4));
  }
  return matrix;
}

WholeMatrix random_definite(Recipe recipe, GlobalIndex rows) {
  WholeMatrix matrix = random_triangle(recipe, rows, Triangle::lower);
  for (GlobalIndex i = 0; i < rows; ++i) {
    for (const auto& [j, value] : matrix.rows[i]) {
      if (j < i) matrix.rows[j][i] = std::conj(value);
    }
  }
  make_dominant(matrix, 0.25);
  return matrix;
}

WholeMatrix random_dominant(Recipe recipe, GlobalIndex rows) {
  WholeMatrix matrix = random_matrix(recipe, rows, rows);
  make_dominant(matrix, 0.25);
  return matrix;
}

WholeMatrix random_grid(Recipe recipe, GlobalIndex side) {
  Dice dice(recipe);
  WholeMatrix matrix{side * side * side, {}};
  matrix.rows.resize(matrix.columns);
  for (GlobalIndex i = 0; i < matrix.size(); ++i) {
    for (const GlobalIndex step : {GlobalIndex{1}, side, side * side}) {
      if (i / step % side == 0) continue;
      matrix.rows[i][i - step] = dice.value();
      matrix.rows[i - step][i] = std::conj(matrix.rows[i][i - step]);
    }
  }
  make_dominant(matrix, 0.01);
  return matrix;
}

WholeMatrix from_dense(const std::vector<std::vector<double>>& rows) {
  WholeMatrix matrix{std::ssize(rows.front()), {}};
  for (const std::vector<double>& row : rows) {
    auto& entries = matrix.rows.emplace_back();
    for (GlobalIndex j = 0; j < matrix.columns; ++j) {
      if (row[j] != 0) entries[j] = row[j];
    }
  }
  return matrix;
}

std::vector<WholeVector> random_vectors(Recipe recipe, GlobalIndex rows, int columns) {
  Dice dice({~recipe.seed, recipe.complex});
  std::vector<WholeVector> vectors(columns, WholeVector(rows));
  for (WholeVector& vector : vectors) std::ranges::generate(vector, [&] { return dice.value(); });
  return vectors;
}

Layout make_layout(const Communicator& comm, GlobalIndex length, Spread spread) {
  if (spread == Spread::even) return Layout::even(comm, length);
  Dice dice({static_cast<std::uint64_t>(length)});
  const int last = comm.size() - 1;
  std::vector<Layout::Share> shares;
  for (GlobalIndex begin = 0; begin < length;
       begin += (1 + dice.below(4)) * sum_block_for(length)) {
    GlobalIndex owner = last;
    if (spread == Spread::dealt) owner = dice.below(comm.size());
    if (spread == Spread::backwards) owner = last - begin * comm.size() / length;
    shares.push_back({begin, static_cast<int>(owner)});
  }
  return {length, shares, comm.rank()};
}

template <class T>
HostMatrix<T> own_part(const Communicator& comm, const WholeMatrix& whole, Spread spread) {
  const Layout rows = make_layout(comm, whole.size(), spread);
  MatrixBuilder<T> builder(rows, make_layout(comm, whole.columns, spread), 0);
  rows.for_each([&](LocalIndex /*local*/, GlobalIndex row) {
    std::vector<GlobalIndex> columns;
    std::vector<T> values;
    for (const auto& [column, value] : whole.rows[row]) {
      columns.push_back(column);
      values.push_back(from_number<T>(value));
    }
    builder.add_row(columns, values);
  });
  return builder.finish();
}

template <class T>
HostVectors<T> own_part(const std::vector<WholeVector>& whole, const Layout& layout) {
  HostVectors<T> part(layout, static_cast<int>(whole.size()));
  for (int c = 0; c < part.columns; ++c) {
    layout.for_each([&](LocalIndex local, GlobalIndex row) {
      part.column(c)[local] = from_number<T>(whole[c][row]);
    });
  }
  return part;
}

template <class T>
std::vector<WholeVector> gather(const Communicator& comm, const HostVectors<T>& vectors) {
  std::vector<WholeVector> whole(vectors.columns, WholeVector(vectors.layout.global_size()));
  for (int c = 0; c < vectors.columns; ++c) {
    vectors.layout.for_each([&](LocalIndex local, GlobalIndex row) {
      whole[c][row] = {real_part(vectors.column(c)[local]),
                       imaginary_part(vectors.column(c)[local])};
    });
    comm.combine(Combine::sum,
                 std::span(reinterpret_cast<double*>(whole[c].data()), 2 * whole[c].size()));
  }
  return whole;
}

#define INSTANTIATE(T)                                                                 \
  template HostMatrix<T> own_part<T>(const Communicator&, const WholeMatrix&, Spread); \
  template HostVectors<T> own_part<T>(const std::vector<WholeVector>&, const Layout&); \
  template std::vector<WholeVector> gather(const Communicator&, const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::testing
