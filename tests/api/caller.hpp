#pragma once

#include <echelon/echelon.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/mpi_main.hpp"

// A program that calls the library, with matrices and products of its own.
namespace echelon::testing {

// One rank's rows, from `first` to `end`.
struct Part {
  std::int64_t first;
  std::int64_t end;
};

// An uneven split that ignores the library's blocks. With three ranks or more, rank 1 has no rows.
inline Part odd_part(std::int64_t rows, MPI_Comm comm = MPI_COMM_WORLD, int variant = 0) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const auto start = [&](int of) -> std::int64_t {
    if (of == 0 || of == size) return of == 0 ? 0 : rows;
    if (of == 2) of = 1;
    return rows * (of * of + variant) / (size * size + variant) + 1;
  };
  return {start(rank), start(rank + 1)};
}

template <class T>
constexpr echelon_scalar scalar_of() {
  if (std::is_same_v<T, double>) return ECHELON_FLOAT64;
  if (std::is_same_v<T, float>) return ECHELON_FLOAT32;
  return std::is_same_v<T, std::complex<double>> ? ECHELON_COMPLEX128 : ECHELON_COMPLEX64;
}

template <class T = double, class Index = std::int32_t>
struct Rows {
  std::vector<Index> pointers;
  std::vector<Index> indices;
  std::vector<T> values;
  int base = 0;
  std::int64_t columns = 0;

  echelon_matrix matrix() const {
    const int type = sizeof(Index) == 4 ? ECHELON_INT32 : ECHELON_INT64;
    return {std::ssize(pointers) - 1,
            columns,
            std::ssize(values),
            pointers.data(),
            indices.data(),
            values.data(),
            type,
            type,
            base,
            scalar_of<T>()};
  }
};

template <class T>
using Row = std::vector<std::pair<std::int64_t, T>>;
template <class T>
using RowRule = std::function<Row<T>(std::int64_t)>;

template <class T, class Index = std::int32_t>
Rows<T, Index> rows_of(const RowRule<T>& rule, Part part, int base = 0) {
  Rows<T, Index> rows{.pointers = {static_cast<Index>(base)}, .base = base};
  for (std::int64_t row = part.first; row < part.end; ++row) {
    for (const auto& [column, value] : rule(row)) {
      rows.indices.push_back(static_cast<Index>(column + base));
      rows.values.push_back(value);
    }
    rows.pointers.push_back(static_cast<Index>(rows.values.size() + base));
  }
  return rows;
}

// The five-point Laplacian on a square grid, plus a diagonal that varies with the row.
template <class T = double>
RowRule<T> grid(std::int64_t side, T reaction = T(0.125)) {
  return [=](std::int64_t row) {
    Row<T> entries;
    if (row >= side) entries.emplace_back(row - side, T(-1));
    if (row % side > 0) entries.emplace_back(row - 1, T(-1));
    entries.emplace_back(row, T(4) + reaction * T(row % 3));
    if (row % side + 1 < side) entries.emplace_back(row + 1, T(-1));
    if (row + side < side * side) entries.emplace_back(row + side, T(-1));
    return entries;
  };
}

// Small multiples of 1/8, so that products with them are exact.
inline double known(std::int64_t row, int column = 0) {
  return 1 + static_cast<double>((row + std::int64_t{3} * column) % 7) / 8;
}

// One column after another.
template <class T = double>
std::vector<T> known_on(Part part, int columns = 1) {
  std::vector<T> x;
  for (int c = 0; c < columns; ++c) {
    for (std::int64_t row = part.first; row < part.end; ++row) x.push_back(T(known(row, c)));
  }
  return x;
}

template <class T>
std::vector<T> times_known(const RowRule<T>& rule, Part part, int columns = 1) {
  std::vector<T> b;
  for (int c = 0; c < columns; ++c) {
    for (std::int64_t row = part.first; row < part.end; ++row) {
      T& sum = b.emplace_back();
      for (const auto& [column, value] : rule(row)) sum += value * T(known(column, c));
    }
  }
  return b;
}

template <class T>
echelon_vectors vectors_in(const std::vector<T>& values, int columns = 1) {
  return {
      std::ssize(values) / columns, columns, const_cast<T*>(values.data()), 0, 0, scalar_of<T>()};
}

template <class T>
double largest_difference(const std::vector<T>& one, const std::vector<T>& other) {
  double largest = one.size() == other.size() ? 0 : HUGE_VAL;
  for (std::size_t i = 0; i < std::min(one.size(), other.size()); ++i) {
    const double difference = std::abs(one[i] - other[i]);
    if (!(difference <= largest)) largest = difference;
  }
  return largest;
}

// "0", or the status and the message.
inline std::string told(int status) {
  return status == ECHELON_OK ? "0" : std::to_string(status) + ": " + echelon_message();
}

class Caller {
 public:
  explicit Caller(const char* options = nullptr, MPI_Comm comm = MPI_COMM_WORLD) {
    EXPECT_EQ(told(comm == MPI_COMM_NULL ? echelon_create_serial(options, &solver_)
                                         : echelon_create(comm, options, &solver_)),
              "0");
  }
  ~Caller() { echelon_destroy(solver_); }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  echelon_solver* get() const { return solver_; }

  std::string set_up(const echelon_matrix& a, int columns = 1, int flags = 0) const {
    return told(echelon_set_up(solver_, &a, columns, flags));
  }
  std::string update(const echelon_matrix& a, int flags = 0) const {
    return told(echelon_update(solver_, &a, flags));
  }
  std::string solve(const echelon_vectors& b, const echelon_vectors& x,
                    const echelon_vectors* guess = nullptr) const {
    return told(echelon_solve(solver_, &b, guess, &x));
  }
  template <class T>
  std::vector<T> solution(const std::vector<T>& b, int columns = 1) const {
    std::vector<T> x(b.size());
    EXPECT_EQ(solve(vectors_in(b, columns), vectors_in(x, columns)), "0");
    return x;
  }
  std::string report() const {
    const char* json = "";
    EXPECT_EQ(told(echelon_get_report(solver_, &json)), "0");
    return json;
  }
  echelon_outcome outcome() const {
    echelon_outcome outcome{};
    EXPECT_EQ(told(echelon_get_outcome(solver_, &outcome)), "0");
    return outcome;
  }

 private:
  echelon_solver* solver_ = nullptr;
};

template <class T>
std::vector<T> part_of(const std::vector<T>& whole, Part part) {
  return {whole.begin() + part.first, whole.begin() + part.end};
}

inline bool is_last_rank() { return world().rank() + 1 == world().size(); }

}  // namespace echelon::testing
