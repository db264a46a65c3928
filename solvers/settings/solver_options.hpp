#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace echelon {

// Checkpoints store the numbers of these two, so new kinds go at the end.
enum class MethodKind { automatic, cg, minres, gmres, fgmres, bicgstab, direct };
enum class PreconditionerKind {
  automatic,
  none,
  jacobi,
  ic0,
  sgs,
  chebyshev,
  ilu0,
  iluk,
  ilut,
  amg,
  direct,
  schur
};
enum class Scope { global, rank };
enum class Ordering { natural, multicolor, rcm, amd, blocks };
enum class Aggregation { automatic, smoothed, plain };
enum class CycleShape { automatic, v, w };
enum class NullSpaceKind { automatic, none, constant, given };

// The names that cases, logs and reports use.
template <class Kind>
using Named = std::pair<std::string_view, Kind>;

inline constexpr auto method_names = std::to_array<Named<MethodKind>>({
    {"auto", MethodKind::automatic},
    {"cg", MethodKind::cg},
    {"minres", MethodKind::minres},
    {"gmres", MethodKind::gmres},
    {"fgmres", MethodKind::fgmres},
    {"bicgstab", MethodKind::bicgstab},
    {"direct", MethodKind::direct},
});
inline constexpr auto preconditioner_names = std::to_array<Named<PreconditionerKind>>({
    {"auto", PreconditionerKind::automatic},
    {"none", PreconditionerKind::none},
    {"jacobi", PreconditionerKind::jacobi},
    {"sgs", PreconditionerKind::sgs},
    {"chebyshev", PreconditionerKind::chebyshev},
    {"ic0", PreconditionerKind::ic0},
    {"ilu0", PreconditionerKind::ilu0},
    {"iluk", PreconditionerKind::iluk},
    {"ilut", PreconditionerKind::ilut},
    {"amg", PreconditionerKind::amg},
    {"direct", PreconditionerKind::direct},
    {"schur", PreconditionerKind::schur},
});
inline constexpr auto scope_names =
    std::to_array<Named<Scope>>({{"global", Scope::global}, {"rank", Scope::rank}});
inline constexpr auto ordering_names = std::to_array<Named<Ordering>>({
    {"natural", Ordering::natural},
    {"blocks", Ordering::blocks},
    {"multicolor", Ordering::multicolor},
    {"rcm", Ordering::rcm},
    {"amd", Ordering::amd},
});
inline constexpr auto aggregation_names = std::to_array<Named<Aggregation>>({
    {"auto", Aggregation::automatic},
    {"smoothed", Aggregation::smoothed},
    {"plain", Aggregation::plain},
});
inline constexpr auto cycle_names = std::to_array<Named<CycleShape>>(
    {{"auto", CycleShape::automatic}, {"v", CycleShape::v}, {"w", CycleShape::w}});
inline constexpr auto null_space_names = std::to_array<Named<NullSpaceKind>>({
    {"auto", NullSpaceKind::automatic},
    {"none", NullSpaceKind::none},
    {"constant", NullSpaceKind::constant},
});

template <class Kind, std::size_t count>
constexpr std::string_view name_in(const std::array<Named<Kind>, count>& names, Kind kind) {
  for (const auto& [name, named] : names) {
    if (named == kind) return name;
  }
  return {};
}

constexpr bool has_fill(PreconditionerKind kind) {
  return kind == PreconditionerKind::iluk || kind == PreconditionerKind::ilut;
}
// Whether it is incomplete, and applied as two triangular solves.
constexpr bool is_factorisation(PreconditionerKind kind) {
  return has_fill(kind) || kind == PreconditionerKind::ilu0 || kind == PreconditionerKind::ic0 ||
         kind == PreconditionerKind::sgs;
}
constexpr bool needs_symmetry(MethodKind method) {
  return method == MethodKind::cg || method == MethodKind::minres;
}
constexpr bool has_basis(MethodKind method) {
  return method == MethodKind::gmres || method == MethodKind::fgmres;
}

template <class T>
struct HostMatrix;
template <class T>
struct HostVectors;

struct MultigridOptions {
  // The unknowns of a node, which are consecutive rows. Empty to find the nodes in the matrix.
  std::optional<int> block_size;
  // Vectors that the matrix nearly annihilates, in any layout, which must outlive the solver. Null
  // for a constant in each unknown, and the rotations of an elastic body.
  const HostVectors<double>* near_nullspace = nullptr;
  Aggregation aggregation = Aggregation::automatic;
  CycleShape cycle = CycleShape::automatic;
  int sweeps = 2;                // of the smoother, before and after each coarse correction
  bool mixed_precision = true;   // the cycle may run in single precision
  bool known_symmetric = false;  // the strategy sets it, which saves a test

  bool operator==(const MultigridOptions&) const = default;
};

struct DirectOptions {
  bool mixed_precision = true;  // the factor is in single precision
  // Only the strategy sets the rest.
  bool finds_rank = false;       // a singular matrix gets a generalised inverse
  bool positive = false;         // the inverse of a negative definite matrix is negated
  bool supersedes_kept = false;  // it is made afresh where the factor of earlier values falls short
  double most_flops = std::numeric_limits<double>::infinity();
  std::int64_t most_nonzeros = std::numeric_limits<std::int64_t>::max();

  bool has_budget() const { return most_flops < std::numeric_limits<double>::infinity(); }
  bool operator==(const DirectOptions&) const = default;
};

struct PreconditionerOptions;

// What it points to has the system's rows, in any layout, and must outlive the solver. The outer
// `multigrid` gives the first block its near-null space, and can forbid both their mixed precision.
struct SchurOptions {
  const HostVectors<double>* fields = nullptr;  // 0 or 1 in each row; null to go by the diagonal
  // Its block in the second field stands in for the Schur complement. It may be null, and an update
  // reads it again.
  const HostMatrix<double>* complement = nullptr;
  std::vector<PreconditionerOptions> blocks;  // `first` and `second`, or empty if both are `auto`
  bool definite = false;  // block diagonal, and not triangular. Only the strategy sets it.

  PreconditionerOptions block(int field) const;
  bool operator==(const SchurOptions& other) const;
};

struct PreconditionerOptions {
  PreconditionerKind kind = PreconditionerKind::automatic;
  Scope scope = Scope::global;
  Ordering ordering = Ordering::natural;
  bool system_in_blocks = false;  // the whole system has that ordering. Only placing sets it.
  // For iluk the highest level. For ilut the most entries, as a multiple of the matrix's.
  std::optional<double> fill;
  double drop = 1e-3;               // for ilut, relative to the largest entry of the matrix's row
  std::optional<bool> equilibrate;  // if absent, for ilut of a badly scaled matrix
  bool matching = false;
  int degree = 3;  // for chebyshev: the products in one application
  // The multiplications after which ilut gives up. Only `auto` sets it.
  std::int64_t work_limit = std::numeric_limits<std::int64_t>::max();
  MultigridOptions multigrid;
  DirectOptions direct;
  SchurOptions schur;

  double fill_or_default() const {
    return fill.value_or(kind == PreconditionerKind::iluk ? 1 : 10);
  }
  bool operator==(const PreconditionerOptions&) const = default;
};

inline PreconditionerOptions SchurOptions::block(int field) const {
  return blocks.empty() ? PreconditionerOptions() : blocks[field];
}
inline bool SchurOptions::operator==(const SchurOptions& other) const = default;

constexpr int default_restart = 30;
constexpr double usual_accuracy(bool single_precision) { return single_precision ? 1e-3 : 1e-6; }

// A solve ends when |b - Ax| <= max(rtol |b|, atol) in the 2-norm, the same holds with the rows
// weighted, and the estimated error is within `accuracy`, for every column.
struct SolverOptions {
  MethodKind method = MethodKind::automatic;
  PreconditionerOptions preconditioner;
  double rtol = 1e-8;
  double atol = 0;
  std::int64_t max_iterations = 10000;
  std::optional<int> restart;      // the length of a GMRES cycle
  std::optional<double> accuracy;  // relative to the answer's largest entry
  // Without it, and with an accuracy, a residual that rounding forbids is not asked for.
  bool tolerance_given = true;
  NullSpaceKind null_space = NullSpaceKind::automatic;
  // Iterations are cheap beside the rest of the run, so corrections go further. Only `auto` sets
  // it.
  bool thorough = false;
  // The caller runs an outer method of its own, so `auto` picks a preconditioner that needs no
  // fallback. `method` names that outer method, or is `auto` for one that is unknown.
  bool preconditioner_only = false;
  // Only the solver sets these. The preconditioner was built from another matrix than the system's;
  // the direct method's factor has null pivots.
  bool foreign_preconditioner = false;
  bool singular_factor = false;

  bool excuses_rounding() const { return accuracy && !tolerance_given; }
  // Whether the part of b that no x can meet is left out, and not refused.
  bool projects() const {
    return null_space == NullSpaceKind::constant || null_space == NullSpaceKind::given;
  }
};

}  // namespace echelon
