#include "tests/support/eigen_answers.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/SparseCore>

namespace echelon::testing {
namespace {

using Sparse = Eigen::SparseMatrix<Number, Eigen::RowMajor>;

Sparse to_eigen(const WholeMatrix& whole) {
  Sparse a(whole.size(), whole.columns);
  for (GlobalIndex i = 0; i < whole.size(); ++i) {
    a.startVec(i);
    for (const auto& [j, value] : whole.rows[i]) a.insertBack(i, j) = value;
  }
  a.finalize();
  return a;
}

Eigen::VectorXcd to_eigen(const WholeVector& vector) {
  return Eigen::Map<const Eigen::VectorXcd>(vector.data(), std::ssize(vector));
}

WholeVector from_eigen(const Eigen::VectorXcd& vector) { return {vector.begin(), vector.end()}; }

}  // namespace

WholeVector eigen_product(const WholeMatrix& a, const WholeVector& x) {
  return from_eigen(to_eigen(a) * to_eigen(x));
}

WholeVector eigen_adjoint_product(const WholeMatrix& a, const WholeVector& x) {
  return from_eigen(to_eigen(a).adjoint() * to_eigen(x));
}

WholeVector eigen_triangular_solve(const WholeMatrix& a, Triangle side, const WholeVector& b) {
  const Sparse triangle = to_eigen(a);
  Eigen::VectorXcd x = to_eigen(b);
  if (side == Triangle::lower) {
    triangle.triangularView<Eigen::Lower>().solveInPlace(x);
  } else {
    triangle.triangularView<Eigen::Upper>().solveInPlace(x);
  }
  return from_eigen(x);
}

// A complex matrix has the eigenvalues of its real form, which has each twice.
std::array<std::int64_t, 3> eigen_inertia(const WholeMatrix& a) {
  const auto is_complex_entry = [](const auto& entry) { return entry.second.imag() != 0; };
  const bool complex = std::ranges::any_of(
      a.rows, [&](const auto& row) { return std::ranges::any_of(row, is_complex_entry); });
  const int copies = complex ? 2 : 1;
  const GlobalIndex n = a.size();
  Eigen::MatrixXd lower = Eigen::MatrixXd::Zero(copies * n, copies * n);
  for (GlobalIndex i = 0; i < n; ++i) {
    for (const auto& [j, value] : a.rows[i]) {
      lower(i, j) = value.real();
      if (!complex) continue;
      lower(n + i, n + j) = value.real();
      lower(n + i, j) = value.imag();
    }
  }
  const Eigen::ArrayXd values =
      Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(lower, Eigen::EigenvaluesOnly).eigenvalues();
  return {(values > 0).count() / copies, (values < 0).count() / copies,
          (values == 0).count() / copies};
}

double relative_difference(const WholeVector& found, const WholeVector& expected) {
  const double size = to_eigen(expected).norm();
  return (to_eigen(found) - to_eigen(expected)).norm() / (size > 0 ? size : 1);
}

}  // namespace echelon::testing
