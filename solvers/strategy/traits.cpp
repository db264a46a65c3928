#include "solvers/strategy/traits.hpp"

#include <array>
#include <numeric>

#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/reach.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/structure/nodes.hpp"
#include "solvers/structure/skew.hpp"
#include "solvers/system/scales.hpp"

namespace echelon {
namespace {

// A diagonal entry is weak when another in its row is this many times larger.
constexpr double weak_diagonal_ratio = 1e3;
// The 1-norm of a row over its diagonal entry: in a dominant row, and in one of a stiffness matrix.
// That is 2 for linear elements of good shape, and grows with the order.
constexpr double dominant_norm = 1.9;
constexpr double barely_dominant_norm = 2.001;
constexpr double stiffness_norm = 6;
// With convection, larger norms show oscillations that no Jacobi step smooths.
constexpr double convective_norm = 3;
// Up to this skew part, multigrid does as well as on the symmetric part alone.
constexpr double mild_skew = 0.15;
// A larger shift leaves nothing for a coarse level to do.
constexpr double most_elliptic_shift = 1.0 / 16;
// A smaller matrix does not run on the many cores that blocks are for.
constexpr GlobalIndex fewest_rows_for_blocks = 200'000;
// Curl-curl problems and their kin take half as many iterations again, which only more cores repay.
constexpr GlobalIndex fewest_hard_rows_for_blocks = 2'000'000;
// In a narrower band, and along a flow, factors in the natural order are nearly exact.
constexpr GlobalIndex narrowest_band_for_blocks = 64;
constexpr int least_shift_exponent = -40;

// Counts of rows.
struct RowCensus {
  static constexpr int middle = -least_shift_exponent;

  std::int64_t not_positive = 0;
  std::int64_t not_negative = 0;
  std::int64_t weak = 0;
  std::int64_t not_dominant = 0;
  std::int64_t not_even_barely = 0;
  // These are of the rows that have couplings.
  std::int64_t stiff = 0;
  std::int64_t convective = 0;
  std::array<std::int64_t, 2 * middle + 1> by_shift{};  // by its sign and exponent

  static int bin_of(double shift) {
    const int size = std::clamp(exponent_of(shift) - least_shift_exponent, 0, middle);
    return shift < 0 ? middle - size : middle + size;
  }
  std::int64_t coupled() const { return std::reduce(by_shift.begin(), by_shift.end()); }
  // That which one row in so many falls short of.
  double shift_at(int one_in) const {
    std::int64_t above = coupled() / one_in;
    int bin = 0;
    while (bin < 2 * middle && (above -= by_shift[bin]) >= 0) ++bin;
    if (bin == middle) return 0;
    return std::ldexp(bin < middle ? -1.0 : 1.0, std::abs(bin - middle) + least_shift_exponent);
  }
};

template <class T>
RowCensus census_between(const Csr<T>& a, LocalIndex first, LocalIndex end) {
  RowCensus census;
  for (LocalIndex row = first; row < end; ++row) {
    read_ahead(a, row);
    Offset place = -1;
    double sum = 0;
    double norm = 0;
    double largest = 0;
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      place = a.columns[k] == row ? k : place;
      sum += real_part(a.values[k]);
      norm += sum_of_parts(a.values[k]);
      largest = std::max(largest, sum_of_parts(a.values[k]));
    }
    const T diagonal = place < 0 ? T{} : a.values[place];
    const double size = sum_of_parts(diagonal);
    census.not_positive += real_part(diagonal) > 0 ? 0 : 1;
    census.not_negative += real_part(diagonal) < 0 ? 0 : 1;
    census.weak += size > 0 && largest <= weak_diagonal_ratio * size ? 0 : 1;
    census.not_dominant += norm <= dominant_norm * size ? 0 : 1;
    census.not_even_barely += norm <= barely_dominant_norm * size ? 0 : 1;
    if (norm == size || size == 0) continue;
    census.stiff += norm <= stiffness_norm * size ? 1 : 0;
    census.convective += norm <= convective_norm * size ? 1 : 0;
    ++census.by_shift[RowCensus::bin_of(real_part(diagonal) < 0 ? -sum / size : sum / size)];
  }
  return census;
}

template <class T>
RowCensus census_of(const Communicator& comm, const Csr<T>& a) {
  using Counts = std::array<std::int64_t, sizeof(RowCensus) / sizeof(std::int64_t)>;
  Counts counts = split_rows(a).reduce(
      [&](LocalIndex first, LocalIndex end) {
        return std::bit_cast<Counts>(census_between(a, first, end));
      },
      [](Counts one, const Counts& other) {
        std::ranges::transform(one, other, one.begin(), std::plus<>());
        return one;
      });
  comm.combine(Combine::sum, counts);
  return std::bit_cast<RowCensus>(counts);
}

// Whether most rows sum to little.
bool rows_balance(const RowCensus& census) {
  const auto* const bins = census.by_shift.data();
  return 2 * std::reduce(bins + RowCensus::bin_of(-most_elliptic_shift) + 1,
                         bins + RowCensus::bin_of(most_elliptic_shift)) >
         census.coupled();
}

Family family_of(const Traits& traits, const RowCensus& census) {
  if (traits.saddle && traits.saddle->suits_schur) return Family::saddle_point;
  if (census.not_dominant == 0 || traits.nonzeros <= 3 * traits.rows) return Family::easy;
  if (traits.complex || !traits.has_one_sign() || traits.weak_diagonal) return Family::other;
  if (!traits.convects && (traits.has_modes || traits.node_unknowns > 1)) return Family::structure;
  // As in a network with leaks, whose analysis for a direct factor can take very long.
  if (!rows_balance(census) && census.not_even_barely == 0) return Family::easy;
  const std::int64_t smooth = traits.convects ? census.convective : census.stiff;
  if (!rows_balance(census) || 10 * smooth < 9 * census.coupled()) return Family::other;
  // The lowest eigenvalue of a solid mesh is about 5 n^(-2/3) of the diagonal, and less in a plate.
  const auto rows = static_cast<double>(traits.rows);
  const double depth = -census.shift_at(2) / 5;
  return depth * depth * depth * rows * rows > 1 ? Family::waves : Family::diffusion;
}

std::string_view kind_of_problem(const Traits& traits) {
  if (traits.saddle && traits.family == Family::saddle_point) {
    constexpr std::array names{"Stokes flow", "mixed Darcy flow",
                               "unsteady Stokes or Brinkman flow", "Oseen flow"};
    return names[static_cast<std::size_t>(traits.saddle->first_block)];
  }
  if (traits.saddle) return "a saddle point";
  if (traits.family == Family::waves) return "a wave problem";
  if (traits.family != Family::diffusion) return "";
  return traits.hermitian ? "diffusion" : "convection and diffusion";
}

}  // namespace

template <class T>
Traits traits_of(const Communicator& comm, const HostMatrix<T>& matrix,
                 const PreconditionerOptions& options, std::optional<bool> hermitian) {
  const RowCensus census = census_of(comm, matrix.local);
  Traits traits{.rows = matrix.rows(),
                .nonzeros = comm.sum(matrix.local.nonzeros()),
                .complex = is_complex<T>,
                .hermitian = hermitian ? *hermitian : is_nearly_hermitian(comm, matrix),
                .positive_diagonal = census.not_positive == 0,
                .negative_diagonal = census.not_negative == 0,
                .shift = std::max(census.shift_at(5), 0.0),
                .has_modes = options.multigrid.near_nullspace != nullptr};
  traits.weak_diagonal = !traits.looks_definite() && census.weak > 0;
  if (options.kind != PreconditionerKind::automatic) return traits;
  traits.symmetric_pattern = traits.hermitian || has_nearly_symmetric_pattern(comm, matrix);
  if (!traits.has_one_sign()) traits.saddle = find_saddle_point(comm, matrix);
  if constexpr (!is_complex<T>) {
    traits.convects =
        !traits.hermitian && (!traits.symmetric_pattern || skew_share(comm, matrix) > mild_skew);
  }
  if (traits.has_one_sign() && !traits.convects && !traits.complex) {
    const Nodes nodes = find_nodes(comm, matrix);
    traits.node_unknowns = nodes.annihilates_constants ? nodes.unknowns : 1;
  }
  traits.family = family_of(traits, census);
  const bool is_hard = traits.family == Family::other || traits.family == Family::waves;
  traits.suits_blocks =
      traits.rows >= (is_hard ? fewest_hard_rows_for_blocks : fewest_rows_for_blocks) &&
      !traits.convects && Reach(comm, matrix).of_most_rows() >= narrowest_band_for_blocks;
  return traits;
}

std::string describe(const Traits& traits) {
  const std::string_view symmetric = traits.complex ? "Hermitian" : "symmetric";
  std::string text =
      traits.looks_definite()
          ? fmt::format("is {} with a {} diagonal", symmetric,
                        traits.positive_diagonal ? "positive" : "negative")
          : fmt::format("is {}{}{}, and its diagonal {}", traits.hermitian ? "" : "not ", symmetric,
                        traits.hermitian ? " but indefinite" : "",
                        traits.weak_diagonal ? "has zero or weak entries" : "is strong");
  if (traits.family == Family::structure) {
    text += traits.node_unknowns > 1
                ? fmt::format(", and looks elliptic with {} unknowns a node", traits.node_unknowns)
                : ", and has a near-null space";
  } else if (const std::string_view kind = kind_of_problem(traits); !kind.empty()) {
    text += fmt::format("{} looks like {}", traits.looks_definite() ? ", and" : "; it", kind);
  }
  return text;
}

#define INSTANTIATE(T)                                                 \
  template Traits traits_of(const Communicator&, const HostMatrix<T>&, \
                            const PreconditionerOptions&, std::optional<bool>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
