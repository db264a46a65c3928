// Eigen's solvers compile slowly, so there is only a real one of each kind. A complex problem
// becomes a real one of twice the size, in which a + bi is the block [a -b; b a].
#include "engine/validation/direct.hpp"

#include <Eigen/SparseCore>
#include <Eigen/SparseLU>
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "engine/validation/entries.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

using Entry = Eigen::Triplet<double>;
using Sparse = Eigen::SparseMatrix<double>;
using Dense = Eigen::MatrixXd;

// The entries of one real matrix, which may be spread over the ranks.
struct Entries {
  Eigen::Index rows;
  Eigen::Index columns;
  std::vector<Entry> list;

  void add(GlobalIndex row, GlobalIndex column, double value) {
    if (value != 0) list.emplace_back(static_cast<int>(row), static_cast<int>(column), value);
  }
  void gather(const Communicator& comm) {
    Mail<Entry> mail;
    mail[0].swap(list);
    for (const auto& [sender, part] : comm.exchange(std::move(mail))) {
      list.insert(list.end(), part.begin(), part.end());
    }
  }
  Dense dense() const {
    Dense matrix = Dense::Zero(rows, columns);
    for (const Entry& entry : list) matrix(entry.row(), entry.col()) = entry.value();
    return matrix;
  }
};

template <class W>
Entries operator_entries(const HostMatrix<W>& matrix, const Computation& computation) {
  constexpr int parts = parts_of<W>;
  const bool transposed = computation.transpose != Transpose::no;
  Entries entries{parts * matrix.rows(), parts * matrix.columns()};
  if (transposed) std::swap(entries.rows, entries.columns);
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
    for_each_entry(matrix, computation, row, [&](LocalIndex column, W value) {
      GlobalIndex i = parts * global_row;
      GlobalIndex j = parts * matrix.global_column(column);
      if (transposed) std::swap(i, j);
      entries.add(i, j, real_part(value));
      if constexpr (is_complex<W>) {
        entries.add(i, j + 1, -value.im);
        entries.add(i + 1, j, value.im);
        entries.add(i + 1, j + 1, value.re);
      }
    });
  });
  return entries;
}

template <class W>
Entries vector_entries(const HostVectors<W>& vectors) {
  Entries entries{parts_of<W> * vectors.layout.global_size(), vectors.columns};
  for (int c = 0; c < vectors.columns; ++c) {
    vectors.layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
      const W value = vectors.column(c)[row];
      entries.add(parts_of<W> * global_row, c, real_part(value));
      if constexpr (is_complex<W>) entries.add(2 * global_row + 1, c, value.im);
    });
  }
  return entries;
}

enum class Method { product, lower, upper, lu };

Method method_for(Operation operation, const Entries& a) {
  if (operation == Operation::spmv) return Method::product;
  // Eigen's triangular solves take the diagonal on trust.
  if (std::ranges::count_if(a.list, [](auto& e) { return e.row() == e.col(); }) < a.rows) {
    return Method::lu;
  }
  if (std::ranges::all_of(a.list, [](auto& e) { return e.row() >= e.col(); })) return Method::lower;
  if (std::ranges::all_of(a.list, [](auto& e) { return e.row() <= e.col(); })) return Method::upper;
  return Method::lu;
}

// The largest gap in any column, over that column's largest entry.
double difference(const Dense& one, const Dense& other) {
  double worst = 0;
  for (Eigen::Index c = 0; c < one.cols() && one.rows() > 0; ++c) {
    const double gap = (one.col(c) - other.col(c)).lpNorm<Eigen::Infinity>();
    const double size =
        std::max(one.col(c).lpNorm<Eigen::Infinity>(), other.col(c).lpNorm<Eigen::Infinity>());
    if (gap > 0) worst = std::max(worst, gap / size);
  }
  return worst;
}

struct Answer {
  Dense values;
  double uncertainty = 0;
};

// Two parts of at most 27 bits, whose products are exact in long double.
std::array<long double, 2> halves_of(double value) {
  const auto high = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) >> 27U << 27U);
  return {high, value - high};
}

// With exact products and compensated sums. Plain long double would let the refinement settle on a
// wrong answer from a condition number of about 1e13 on, and then blame a right one.
Dense precise_residual(const Entries& a, const Dense& x, const Dense& b) {
  using Sums = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic>;
  Sums r = b.cast<long double>();
  Sums lost = Sums::Zero(b.rows(), b.cols());
  for (Eigen::Index c = 0; c < b.cols(); ++c) {
    for (const Entry& e : a.list) {
      long double& sum = r(e.row(), c);
      for (const long double left : halves_of(-e.value())) {
        for (const long double right : halves_of(x(e.col(), c))) {
          const long double before = std::exchange(sum, sum + left * right);
          const long double added = sum - before;
          lost(e.row(), c) += (before - (sum - added)) + (left * right - added);
        }
      }
    }
  }
  return (r + lost).cast<double>();
}

// LU with scaled rows, refined by those residuals. One more column, of random numbers, keeps
// changing if the matrix is singular.
std::optional<Answer> refined_answer(const Entries& entries, Sparse a, const Dense& input) {
  constexpr int most_refinements = 8;
  if (a.nonZeros() < a.rows()) return std::nullopt;
  Eigen::VectorXd sizes = Eigen::VectorXd::Constant(a.rows(), std::numeric_limits<double>::min());
  for (const Entry& e : entries.list)
    sizes[e.row()] = std::max(sizes[e.row()], std::fabs(e.value()));
  Dense b(input.rows(), input.cols() + 1);
  b.leftCols(input.cols()) = input;
  for (Eigen::Index i = 0; i < a.rows(); ++i) {
    sizes[i] = std::ldexp(1.0, std::ilogb(sizes[i]));
    b(i, input.cols()) = sizes[i] * (random_fraction(0, i) - 0.5);
  }
  for (Eigen::Index k = 0; k < a.nonZeros(); ++k) a.valuePtr()[k] /= sizes[a.innerIndexPtr()[k]];
  const Eigen::SparseLU<Sparse> lu(a);
  if (lu.info() != Eigen::Success) return std::nullopt;

  Answer answer{Dense::Zero(b.rows(), b.cols()), 4};
  for (int pass = 0; pass <= most_refinements; ++pass) {
    Dense r = precise_residual(entries, answer.values, b);
    r.array().colwise() /= sizes.array();
    const Dense next = answer.values + Dense(lu.solve(r));
    const double before = std::exchange(answer.uncertainty, difference(answer.values, next));
    answer.values = next;
    if (answer.uncertainty < 1e-13 || 2 * answer.uncertainty > before) break;
  }
  answer.values.conservativeResize(Eigen::NoChange, input.cols());
  return answer;
}

std::optional<Answer> eigens_answer(Method method, const Entries& entries, Dense input) {
  Sparse a(entries.rows, entries.columns);
  a.setFromTriplets(entries.list.begin(), entries.list.end());
  switch (method) {
    case Method::product:
      return Answer{a * input};
    case Method::lower:
      a.triangularView<Eigen::Lower>().solveInPlace(input);
      return Answer{input};
    case Method::upper:
      a.triangularView<Eigen::Upper>().solveInPlace(input);
      return Answer{input};
    case Method::lu:
      break;
  }
  return refined_answer(entries, a, input);
}

DirectComparison compare(const Communicator& comm, Operation operation, Entries a, Entries input,
                         Entries result) {
  for (Entries* entries : {&a, &input, &result}) entries->gather(comm);
  Method method{};
  std::optional<double> gap;
  double uncertainty = 0;
  comm.agree([&] {
    if (!comm.is_root()) return;
    method = method_for(operation, a);
    const std::optional<Answer> answer =
        eigens_answer(operation == Operation::solve ? Method::lu : method, a, input.dense());
    const Dense ours = result.dense();
    if (!answer || !answer->values.allFinite() || !ours.allFinite()) return;
    gap = difference(answer->values, ours);
    uncertainty = answer->uncertainty;
  });
  comm.broadcast(method);
  comm.broadcast(gap);
  comm.broadcast(uncertainty);
  if (method == Method::product) return {"product", gap};
  return {method == Method::lu ? "lu" : "triangular", gap, uncertainty};
}

}  // namespace

template <class W>
DirectComparison compare_with_eigen(const Communicator& comm, const Computation& computation,
                                    const HostMatrix<W>& as_read, const HostVectors<W>& input,
                                    const HostVectors<W>& result) {
  return compare(comm, computation.operation, operator_entries(as_read, computation),
                 vector_entries(input), vector_entries(result));
}

#define INSTANTIATE(W)                                                                      \
  template DirectComparison compare_with_eigen(const Communicator&, const Computation&,     \
                                               const HostMatrix<W>&, const HostVectors<W>&, \
                                               const HostVectors<W>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
