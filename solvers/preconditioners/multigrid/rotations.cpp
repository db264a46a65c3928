#include "solvers/preconditioners/multigrid/rotations.hpp"

#include <numeric>

#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/multigrid/amg.hpp"
#include "solvers/preconditioners/multigrid/dilation.hpp"
#include "solvers/sparse/random.hpp"

// The coordinates are the lowest eigenvector of G x = rho L x, where rho is the share of the
// gradient of x that is no dilation. Arnoldi's method finds it, with a multigrid cycle for L^-1.
namespace echelon::multigrid {
namespace {

// Inverse iteration with L gives a start that rises along the body, as its coordinates do.
constexpr int starting_cycles = 2;
constexpr std::size_t least_arnoldi_steps = 4;
// These three are for a compressible material. The other eigenvalues come down with 1 + leak as it
// becomes less so, and the solver's own iterations grow as the search does.
constexpr double usual_arnoldi_steps = 24;
constexpr double arnoldi_tolerance = 0.004;
constexpr double leak_tolerance = 0.05;
constexpr double least_spectral_gap = 0.25;
// From this residual on, the vector tells the material.
constexpr double telling_residual = 0.03;
constexpr double usual_leak = -0.1;  // for a Poisson's ratio near 0.3
constexpr int most_leak_changes = 4;
// Waves within a compressible body have a larger rho.
constexpr double most_dilation_rho = 0.1;
// No eigenvalue is larger.
constexpr double rho_ceiling = 1.5;

// A vector z = B r, where B stands for L^-1. So r is what gives inner products with z.
struct Direction {
  NodeField z;
  NodeField r;
};

using SmallMatrix = std::vector<std::vector<double>>;

void add_multiple(NodeField& to, double factor, const NodeField& from) {
  for (std::size_t e = 0; e < to.size(); ++e) to[e] += factor * from[e];
}

// The unit eigenvector for the lowest eigenvalue of H, by squaring rho_ceiling I - H.
std::vector<double> lowest_eigenvector(const SmallMatrix& h) {
  const std::size_t n = h.size();
  SmallMatrix power(n, std::vector<double>(n));
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j) power[i][j] = (i == j ? rho_ceiling : 0) - h[i][j];
  }
  for (int squaring = 0; squaring < 14; ++squaring) {
    SmallMatrix square(n, std::vector<double>(n, 0.0));
    double norm = 0;
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t k = 0; k < n; ++k) add_multiple(square[i], power[i][k], power[k]);
      norm += std::inner_product(square[i].begin(), square[i].end(), square[i].begin(), 0.0);
    }
    for (std::vector<double>& row : square) {
      for (double& entry : row) entry /= std::sqrt(norm);
    }
    power = std::move(square);
  }
  // H is held column after column.
  std::vector<double> y = power[0];
  const double length = std::sqrt(std::inner_product(y.begin(), y.end(), y.begin(), 0.0));
  for (double& entry : y) entry /= length;
  return y;
}

double quadratic_form(const SmallMatrix& h, std::span<const double> y) {
  double sum = 0;
  for (std::size_t j = 0; j < y.size(); ++j) {
    sum += y[j] * std::inner_product(y.begin(), y.end(), h[j].begin(), 0.0);
  }
  return sum;
}

class CoordinateFinder {
 public:
  CoordinateFinder(Device& device, const DilationEquations& g)
      : comm_(device.comm()),
        g_(g),
        d_(g.dimension()),
        host_(g.layout(), g.dimension()),
        in_(device, host_),
        out_(device, host_) {
    const Matrix l = g.laplacian();
    const auto product = [&]() -> Operator<double>& {
      if (!product_) product_ = make_product(device, l, g.dimension());
      return *product_;
    };
    const PreconditionerOptions options{.kind = PreconditionerKind::amg,
                                        .multigrid = {.block_size = 1, .known_symmetric = true}};
    Log silent;
    cycle_ = make_amg<double>({device, l, product, options, g.dimension(), silent});
  }

  // Nothing if the lowest eigenvector is no dilation.
  std::optional<NodeField> run() {
    double leak = usual_leak;
    int changes_left = most_leak_changes;
    Direction next = start();
    while (true) {
      basis_.push_back(std::move(next));
      const double beyond = extend_basis(leak, next);
      if (!(beyond > 0)) return std::nullopt;
      if (basis_.size() < least_arnoldi_steps) continue;
      const std::vector<double> y = lowest_eigenvector(h_);
      const double rho = quadratic_form(h_, y);
      const double residual = beyond * std::fabs(y.back());
      const double gap = std::clamp(1 + leak, least_spectral_gap, 1.0);
      const bool is_last =
          static_cast<double>(basis_.size()) >= usual_arnoldi_steps / std::sqrt(gap);
      // Only a wrong leak makes rho negative.
      if (residual > telling_residual && rho > -most_dilation_rho && !is_last) continue;
      if (!(rho < 2 * most_dilation_rho)) return std::nullopt;
      if (changes_left > 0) {
        NodeField x = combination(y, &Direction::z);
        const double seen = g_.leak_for(x);
        if (std::fabs(seen - leak) > leak_tolerance * gap) {
          leak = seen;
          --changes_left;
          next = {std::move(x), combination(y, &Direction::r)};
          basis_.clear();
          h_.clear();
          continue;
        }
      }
      if (residual > arnoldi_tolerance * gap && !is_last) continue;
      if (std::fabs(rho) > most_dilation_rho) return std::nullopt;
      return combination(y, &Direction::z);
    }
  }

 private:
  // One step of Arnoldi's. Returns the length that `next` had before it was made 1.
  double extend_basis(double leak, Direction& next) {
    NodeField r = g_.apply(basis_.back().z, leak);
    const std::vector<double> column = dots(basis_, r);
    for (std::size_t k = 0; k < basis_.size(); ++k) add_multiple(r, -column[k], basis_[k].r);
    for (std::vector<double>& earlier : h_) earlier.push_back(0);
    if (!h_.empty()) h_.back().back() = last_length_;
    h_.push_back(column);
    next = precondition(std::move(r));
    return last_length_ = normalise(next);
  }

  Direction start() {
    NodeField r(host_.values.size());
    g_.layout().for_each([&](LocalIndex i, GlobalIndex node) {
      for (Offset c = 0; c < d_; ++c) {
        r[i * d_ + c] = std::sqrt(g_.weights()[i]) * (random_fraction(2, node * d_ + c) - 0.5);
      }
    });
    for (int cycle = 0;; ++cycle) {
      Direction smoother = precondition(std::move(r));
      normalise(smoother);
      if (cycle == starting_cycles) return smoother;
      r = std::move(smoother.z);
      for (Offset i = 0; i < std::ssize(g_.weights()); ++i) {
        for (Offset c = 0; c < d_; ++c) r[i * d_ + c] *= g_.weights()[i];
      }
    }
  }

  // Shifts solve the equations too, and are kept out on both sides of the cycle.
  Direction precondition(NodeField r) {
    const std::span<const double> weights = g_.weights();
    const std::vector<double> load = means([&](Offset i, Offset c) { return r[i * d_ + c]; });
    for (int c = 0; c < d_; ++c) {
      const std::span<double> column = host_.column(c);
      for (Offset i = 0; i < std::ssize(column); ++i)
        column[i] = r[i * d_ + c] -= weights[i] * load[c];
    }
    in_.upload(host_);
    cycle_->apply(in_, out_);
    out_.download(host_);
    const std::vector<double> shift = means(
        [&](Offset i, Offset c) { return weights[i] * host_.values[c * weights.size() + i]; });
    NodeField z(r.size());
    for (int c = 0; c < d_; ++c) {
      const std::span<double> column = host_.column(c);
      for (Offset i = 0; i < std::ssize(column); ++i) z[i * d_ + c] = column[i] - shift[c];
    }
    return {std::move(z), std::move(r)};
  }

  // For each component, the sum of term(node, component) over that of the weights.
  template <class Term>
  std::vector<double> means(Term term) const {
    std::vector<double> sums =
        sum_over_nodes(comm_, g_.layout(), d_ + 1,
                       [&](LocalIndex first, LocalIndex end, std::span<double> totals) {
                         for (LocalIndex i = first; i < end; ++i) {
                           for (Offset c = 0; c < d_; ++c) totals[c] += term(i, c);
                           totals[d_] += g_.weights()[i];
                         }
                       });
    for (Offset c = 0; c < d_; ++c) sums[c] /= sums[d_];
    return sums;
  }

  std::vector<double> dots(std::span<const Direction> with, const NodeField& r) const {
    return sum_over_nodes(comm_, g_.layout(), with.size(),
                          [&](LocalIndex first, LocalIndex end, std::span<double> totals) {
                            for (std::size_t k = 0; k < with.size(); ++k) {
                              totals[k] =
                                  std::inner_product(r.begin() + first * d_, r.begin() + end * d_,
                                                     with[k].z.begin() + first * d_, 0.0);
                            }
                          });
  }

  double normalise(Direction& v) const {
    const double length = std::sqrt(dots({&v, 1}, v.r)[0]);
    const double inverse = 1 / length;
    for (double& entry : v.z) entry *= inverse;
    for (double& entry : v.r) entry *= inverse;
    return length;
  }

  NodeField combination(std::span<const double> y, NodeField Direction::*side) const {
    NodeField sum(host_.values.size(), 0.0);
    for (std::size_t k = 0; k < y.size(); ++k) add_multiple(sum, y[k], basis_[k].*side);
    return sum;
  }

  const Communicator& comm_;
  const DilationEquations& g_;
  Offset d_;
  HostVectors<double> host_;
  Vectors<double> in_;
  Vectors<double> out_;
  std::unique_ptr<MatrixOperator<double>> product_;  // with L, if the cycle wants it
  std::unique_ptr<Preconditioner<double>> cycle_;
  std::vector<Direction> basis_;
  SmallMatrix h_;  // G in the basis, column after column
  double last_length_ = 0;
};

// One for each pair of axes.
HostVectors<double> rotations_of(const Communicator& comm, const NodeField& x, const Layout& nodes,
                                 const Layout& rows, int d) {
  const std::vector<GlobalIndex> wanted = nodes_of_rows(rows, d);
  HostVectors<double> turns(rows, d * (d - 1) / 2);
  std::vector<double> along(nodes.local_size());
  for (int axis = 0; axis < d; ++axis) {
    for (Offset i = 0; i < std::ssize(along); ++i) along[i] = x[i * d + axis];
    const std::vector<double> coordinate = entries_at(comm, nodes, along.data(), wanted);
    rows.for_each([&](LocalIndex i, GlobalIndex row) {
      const auto c = static_cast<int>(row % d);
      if (c != axis) turns.column(c + axis - 1)[i] = c < axis ? -coordinate[i] : coordinate[i];
    });
  }
  return turns;
}

}  // namespace

HostVectors<double> find_rotations(Device& device, const Matrix& a, int dimension) {
  if (dimension != 2 && dimension != 3) return {};
  const Communicator& comm = device.comm();
  const Layout nodes = node_layout(comm, a.row_layout, dimension);
  const DilationEquations g(comm, in_blocks(comm, a, nodes, nodes));
  const auto left_out = comm.sum<GlobalIndex>(std::ranges::count(g.weights(), 0.0));
  if (2 * left_out > nodes.global_size()) return {};
  std::optional<NodeField> x;
  try {
    x = CoordinateFinder(device, g).run();
  } catch (const Error& error) {
    // The traces of an elastic body's blocks would have suited multigrid.
    if (error.code() != ExitCode::numerical) throw;
  }
  if (!x) return {};
  g.place_fixed_nodes(*x);
  return rotations_of(comm, *x, nodes, a.row_layout, dimension);
}

}  // namespace echelon::multigrid
