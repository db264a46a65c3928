#include "solvers/structure/row_scaling.hpp"

#include <array>
#include <limits>

#include "solvers/sparse/properties.hpp"
#include "solvers/structure/sampling.hpp"

namespace echelon {
namespace {

// An entry that is smaller, against the rest of its row, may be what a cancellation left.
constexpr double least_telling_entry = 1e-3;
constexpr double most_mismatch = 1e-3;
// One row in so many checks the entries that are not in the tree.
constexpr GlobalIndex checking_period = 8;
// Along a flow the factors grow exponentially, far beyond the sizes that the rows had.
constexpr double most_widening = 0x1p30;

// A search in breadth from the lowest row. Each row takes its factor from the lowest of the rows
// that reach it first, so no layout changes the tree.
template <class T>
class ScaleSearch {
 public:
  ScaleSearch(const Communicator& comm, const HostMatrix<T>& matrix)
      : comm_(comm),
        matrix_(matrix),
        a_(matrix.local),
        largest_(a_.rows(), -1.0),
        scales_(a_.rows(), 0.0),
        parents_(a_.rows(), settled) {}

  std::optional<std::vector<double>> run() {
    // Each layer is a round of messages, and no mesh is that much longer than wide.
    auto layers = 100 + 4 * static_cast<GlobalIndex>(std::sqrt(matrix_.rows()));
    while (plant_root()) {
      for (bool grows = true; grows;) {
        std::array<std::int64_t, 2> state{grow_layer() ? 0 : 1, layer_.empty() ? 0 : 1};
        comm_.combine(Combine::max, state);
        if (state[0] != 0 || --layers == 0) return std::nullopt;
        grows = state[1] != 0;
      }
    }
    if (!keeps_sizes()) return std::nullopt;
    return std::move(scales_);
  }

 private:
  struct Offer {
    GlobalIndex from;
    GlobalIndex to;
    double entry;  // scaled
    bool is_telling;
  };
  static constexpr GlobalIndex settled = -1;

  double largest_coupling(LocalIndex row) {
    double& largest = largest_[row];
    if (largest >= 0) return largest;
    largest = 0;
    for (Offset k = a_.pointers[row]; k < a_.pointers[row + 1]; ++k) {
      if (a_.columns[k] != row) largest = std::max<double>(largest, std::fabs(a_.values[k]));
    }
    return largest;
  }

  // Rows without couplings need no tree. False when all rows have their factors.
  bool plant_root() {
    const auto plant = [this](LocalIndex row) {
      scales_[row] = diagonal_at(matrix_, row) < 0 ? -1 : 1;
    };
    for (; unseen_ < a_.rows(); ++unseen_) {
      if (scales_[unseen_] != 0) continue;
      if (largest_coupling(unseen_) > 0) break;
      plant(unseen_);
    }
    std::optional<GlobalIndex> mine;
    if (unseen_ < a_.rows()) mine = matrix_.row_layout.to_global(unseen_);
    const std::optional<GlobalIndex> root = lowest_row(comm_, mine);
    if (root && root == mine) {
      plant(unseen_);
      layer_.push_back(unseen_);
    }
    return root.has_value();
  }

  // False if an entry has shown that there are no such factors.
  bool grow_layer() {
    Mail<Offer> offers;
    std::vector<Offer>& own = offers[comm_.rank()];
    for (const LocalIndex i : std::exchange(layer_, {})) {
      const GlobalIndex from = matrix_.row_layout.to_global(i);
      const double telling = least_telling_entry * largest_coupling(i);
      for (Offset k = a_.pointers[i]; k < a_.pointers[i + 1]; ++k) {
        const LocalIndex j = a_.columns[k];
        const bool is_known = !a_.is_ghost(j) && scales_[j] != 0;
        if (j == i || a_.values[k] == 0 || (is_known && from % checking_period != 0)) continue;
        const GlobalIndex to = matrix_.global_column(j);
        (a_.is_ghost(j) ? offers[matrix_.row_layout.owner(to)] : own)
            .push_back({from, to, scales_[i] * a_.values[k], std::fabs(a_.values[k]) >= telling});
      }
    }
    bool fits = true;
    for (const auto& letter : comm_.exchange(std::move(offers))) {
      for (const Offer& offer : letter.second) fits = fits && take(offer);
    }
    for (const LocalIndex row : layer_) parents_[row] = settled;
    return fits;
  }

  bool take(const Offer& offer) {
    const LocalIndex row = matrix_.row_layout.to_local(offer.to);
    const bool is_known = scales_[row] != 0 && parents_[row] == settled;
    if (is_known && (!offer.is_telling || offer.from % checking_period != 0)) return true;
    const double image = entry_at(matrix_, row, offer.from);
    if (is_known) {
      return std::fabs(scales_[row] * image - offer.entry) <=
             most_mismatch * std::fabs(offer.entry);
    }
    if (!offer.is_telling && !(std::fabs(image) > least_telling_entry * largest_coupling(row))) {
      return true;
    }
    const double scale = offer.entry / image;
    if (!std::isnormal(scale)) return false;
    if (scales_[row] == 0) {
      layer_.push_back(row);
    } else if (parents_[row] < offer.from) {
      return true;
    }
    parents_[row] = offer.from;
    // Rounding must not add up along the tree where rows were only negated.
    const bool is_unit =
        std::fabs(std::fabs(scale) - 1) <= 0x1p10 * std::numeric_limits<T>::epsilon();
    scales_[row] = is_unit ? std::copysign(1.0, scale) : scale;
    return true;
  }

  bool keeps_sizes() {
    // The largest sizes and the largest reciprocals, as they were and scaled.
    std::array<double, 4> most{};
    for (LocalIndex row = 0; row < a_.rows(); ++row) {
      const double size = largest_coupling(row);
      if (size == 0) continue;
      const double scaled = size * std::fabs(scales_[row]);
      most = {std::max(most[0], size), std::max(most[1], 1 / size), std::max(most[2], scaled),
              std::max(most[3], 1 / scaled)};
    }
    comm_.combine(Combine::max, most);
    return most[2] * most[3] <= most_widening * most[0] * most[1];
  }

  const Communicator& comm_;
  const HostMatrix<T>& matrix_;
  const Csr<T>& a_;
  std::vector<double> largest_;       // negative until it is asked for
  std::vector<double> scales_;        // 0 for a row that has not been reached
  std::vector<GlobalIndex> parents_;  // of the rows that the present layer reaches
  std::vector<LocalIndex> layer_;
  LocalIndex unseen_ = 0;  // all rows before it have their factors
};

}  // namespace

template <class T>
std::optional<std::vector<double>> symmetrising_scales(const Communicator& comm,
                                                       const HostMatrix<T>& matrix) {
  return ScaleSearch<T>(comm, matrix).run();
}

template std::optional<std::vector<double>> symmetrising_scales(const Communicator&,
                                                                const HostMatrix<float>&);
template std::optional<std::vector<double>> symmetrising_scales(const Communicator&,
                                                                const HostMatrix<double>&);

}  // namespace echelon
