#include "solvers/preconditioners/multigrid/dilation.hpp"

#include <array>

#include "solvers/preconditioners/multigrid/couplings.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon::multigrid {
namespace {

// A row is fixed, or penalised, if its diagonal entry is this many times the sum of the rest.
constexpr double fixing_dominance = 5;
// Against the diagonal block: what rounding may leave of a sum of blocks, in a file of six digits.
constexpr double least_lost_share = 1e-4;
// About so many nodes give the second moments.
constexpr GlobalIndex moment_samples = 2000;

template <class Work>
void with_dimension(int dimension, Work work) {
  if (dimension == 2) {
    work.template operator()<2>();
  } else {
    work.template operator()<3>();
  }
}

}  // namespace

DilationEquations::DilationEquations(const Communicator& comm, BlockMatrix stiffness)
    : comm_(comm),
      k_(std::move(stiffness)),
      halo_(plan_halo(comm, k_.graph.column_layout, k_.graph.ghosts)),
      is_fixed_(layout().local_size() + k_.graph.ghosts.size()),
      is_cut_(layout().local_size()),
      weights_(layout().local_size()) {
  find_fixed_nodes();
  weigh_nodes();
}

void DilationEquations::find_fixed_nodes() {
  with_dimension(dimension(), [&]<Offset d>() {
    for (LocalIndex i = 0; i < layout().local_size(); ++i) {
      const BlockRow row = row_of(k_, i);
      std::array<double, d> norms{};
      std::array<double, d> diagonal{};
      for (Offset k = 0; k < row.length; ++k) {
        const double* const block = row.blocks + k * d * d;
#pragma GCC unroll 9
        for (Offset e = 0; e < d * d; ++e) norms[e / d] += std::fabs(block[e]);
        if (row.columns[k] != i) continue;
        for (Offset c = 0; c < d; ++c) diagonal[c] = std::fabs(block[c * d + c]);
      }
      for (Offset c = 0; c < d; ++c) {
        if (diagonal[c] >= fixing_dominance * (norms[c] - diagonal[c])) is_fixed_[i] = 1;
      }
    }
  });
  update_ghosts(comm_, halo_, is_fixed_);
}

void DilationEquations::weigh_nodes() {
  Csr<double>& graph = k_.graph.local;
  double extremes[] = {0, 0};
  with_dimension(dimension(), [&]<Offset d>() {
    for (LocalIndex i = 0; i < graph.rows(); ++i) {
      std::array<double, d * d> sum{};
      for (Offset k = graph.pointers[i]; k < graph.pointers[i + 1]; ++k) {
        const double* const block = &k_.blocks[k * d * d];
        graph.values[k] = 0;
        if (is_fixed_[graph.columns[k]] != 0) continue;
#pragma GCC unroll 9
        for (Offset e = 0; e < d * d; ++e) sum[e] += block[e];
        if (graph.columns[k] == i) continue;
        for (Offset c = 0; c < d; ++c) graph.values[k] += block[c * d + c];
        weights_[i] -= graph.values[k];
      }
      // A mass term leaves a multiple of the identity.
      double lost = 0;
      for (Offset e = 0; e < d * d; ++e)
        lost += std::fabs(sum[e] - (e % (d + 1) == 0 ? sum[0] : 0));
      is_cut_[i] = lost > least_lost_share * std::fabs(weights_[i]) ? 1 : 0;
      if (is_fixed_[i] != 0) weights_[i] = 0;
      extremes[0] = std::max(extremes[0], weights_[i]);
      extremes[1] = std::max(extremes[1], -weights_[i]);
    }
  });
  comm_.combine(Combine::max, extremes);
  const double largest = extremes[0] >= extremes[1] ? extremes[0] : -extremes[1];
  scale_ = largest == 0 ? 0 : 1 / largest;
  for (double& weight : weights_) weight = std::max(scale_ * weight, 0.0);
}

Matrix DilationEquations::laplacian() const {
  Matrix l = k_.graph;
  Csr<double>& local = l.local;
  for (LocalIndex i = 0; i < local.rows(); ++i) {
    const bool is_left_out = weights_[i] == 0;
    for (Offset k = local.pointers[i]; k < local.pointers[i + 1]; ++k) {
      local.values[k] *= is_left_out ? 0 : scale_;
      if (local.columns[k] == i) local.values[k] = is_left_out ? 1 : weights_[i];
    }
  }
  return l;
}

NodeField DilationEquations::with_ghost_nodes(const NodeField& x) const {
  NodeField all = x;
  with_dimension(dimension(), [&]<Offset d>() {
    using Point = std::array<double, d>;
    for (const Point& point :
         fetch_ghosts(comm_, halo_, reinterpret_cast<const Point*>(x.data()))) {
      all.insert(all.end(), point.begin(), point.end());
    }
  });
  return all;
}

NodeField DilationEquations::apply(const NodeField& x, double leak) const {
  const NodeField all = with_ghost_nodes(x);
  const Csr<double>& graph = k_.graph.local;
  NodeField y(x.size(), 0.0);
  with_dimension(dimension(), [&]<Offset d>() {
    for (LocalIndex i = 0; i < graph.rows(); ++i) {
      if (weights_[i] == 0) continue;
      const double kept = is_cut_[i] != 0 ? 1 - leak : 1;
      std::array<double, d> sum{};
      for (Offset k = graph.pointers[i]; k < graph.pointers[i + 1]; ++k) {
        const LocalIndex j = graph.columns[k];
        if (is_fixed_[j] != 0) continue;
        const double* const block = &k_.blocks[k * d * d];
        std::array<double, d> edge;
#pragma GCC unroll 3
        for (Offset c = 0; c < d; ++c) edge[c] = all[j * d + c] - all[i * d + c];
#pragma GCC unroll 3
        for (Offset c = 0; c < d; ++c) {
          double term = kept * graph.values[k] * edge[c];
#pragma GCC unroll 3
          for (Offset r = 0; r < d; ++r) term -= block[r * d + c] * edge[r];
          sum[c] += term;
        }
      }
      for (Offset c = 0; c < d; ++c) y[i * d + c] = scale_ * sum[c];
    }
  });
  return y;
}

double DilationEquations::leak_for(const NodeField& x) const {
  const NodeField all = with_ghost_nodes(x);
  const Csr<double>& graph = k_.graph.local;
  const Offset d = dimension();
  const GlobalIndex one_in = layout().global_size() / moment_samples + 1;
  const auto add_moments = [&](LocalIndex i, std::span<double> moments) {
    for (Offset k = graph.pointers[i]; k < graph.pointers[i + 1]; ++k) {
      const LocalIndex j = graph.columns[k];
      if (is_fixed_[j] != 0) continue;
      const auto edge = [&](Offset c) { return all[j * d + c] - all[i * d + c]; };
      for (Offset e = 0; e < d * d; ++e) {
        moments[0] += scale_ * k_.blocks[k * d * d + e] * edge(e / d) * edge(e % d);
      }
      for (Offset c = 0; c < d; ++c) moments[1] += scale_ * graph.values[k] * edge(c) * edge(c);
    }
  };
  const std::vector<double> moments = sum_over_nodes(
      comm_, layout(), 2, [&](LocalIndex first, LocalIndex end, std::span<double> totals) {
        for (LocalIndex i = first; i < end; ++i) {
          if (weights_[i] == 0 || random_bits(0, layout().to_global(i)) % one_in != 0) continue;
          add_moments(i, totals);
        }
      });
  return moments[1] == 0 ? 0 : 1 - moments[0] / moments[1];
}

void DilationEquations::place_fixed_nodes(NodeField& x) const {
  const NodeField all = with_ghost_nodes(x);
  const Csr<double>& graph = k_.graph.local;
  const Offset d = dimension();
  for (LocalIndex i = 0; i < graph.rows(); ++i) {
    if (weights_[i] != 0) continue;
    double total = 0;
    std::array<double, 3> sum{};
    for (Offset k = graph.pointers[i]; k < graph.pointers[i + 1]; ++k) {
      const double pull = std::fabs(scale_ * graph.values[k]);
      total += pull;
      for (Offset c = 0; c < d; ++c) sum[c] += pull * all[graph.columns[k] * d + c];
    }
    for (Offset c = 0; c < d && total > 0; ++c) x[i * d + c] = sum[c] / total;
  }
}

}  // namespace echelon::multigrid
