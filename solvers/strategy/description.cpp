#include "solvers/strategy/description.hpp"

#include <fmt/format.h>

namespace echelon {

std::string describe(const SolverOptions& rung) {
  const PreconditionerOptions& m = rung.preconditioner;
  std::string details;
  const auto add = [&details](bool applies, const std::string& detail) {
    if (applies) details += (details.empty() ? " (" : ", ") + detail;
  };
  add(m.kind == PreconditionerKind::chebyshev, fmt::format("degree {}", m.degree));
  add(m.kind == PreconditionerKind::ilut, fmt::format("drop {:g}", m.drop));
  add(has_fill(m.kind), fmt::format("fill {:g}", m.fill_or_default()));
  if (m.kind == PreconditionerKind::amg) {
    const MultigridOptions& amg = m.multigrid;
    add(amg.block_size > 1, fmt::format("blocks of {}", amg.block_size.value_or(1)));
    add(amg.aggregation != Aggregation::automatic,
        fmt::format("{} aggregation", name_in(aggregation_names, amg.aggregation)));
    add(amg.cycle != CycleShape::automatic,
        fmt::format("{}-cycle", name_in(cycle_names, amg.cycle)));
    add(amg.sweeps != MultigridOptions().sweeps, fmt::format("sweeps {}", amg.sweeps));
  }
  for (const int field : {0, 1}) {
    const PreconditionerKind kind = m.schur.block(field).kind;
    add(kind != PreconditionerKind::automatic,
        fmt::format("{} {}", field == 0 ? "first" : "second", name_in(preconditioner_names, kind)));
  }
  add(m.kind == PreconditionerKind::direct && m.direct.mixed_precision, "single precision");
  add(m.matching, "matching");
  add(m.equilibrate == true && !m.matching, "equilibrated");
  add(m.ordering != Ordering::natural,
      fmt::format("{} ordering", name_in(ordering_names, m.ordering)));
  add(m.scope == Scope::rank, "by rank");
  if (!details.empty()) details += ")";
  if (rung.method == MethodKind::direct) return "direct" + details;
  return fmt::format(
      "{}{} with {}{}", name_in(method_names, rung.method),
      has_basis(rung.method) ? fmt::format("({})", rung.restart.value_or(default_restart)) : "",
      m.kind == PreconditionerKind::none ? "no preconditioner"
                                         : name_in(preconditioner_names, m.kind),
      details);
}

std::int64_t solver_bytes(const SolverOptions& options, GlobalIndex rows, Offset nonzeros,
                          int columns, std::size_t entry_bytes) {
  const PreconditionerOptions& m = options.preconditioner;
  std::int64_t vectors = options.method == MethodKind::cg ? 8 : 12;
  if (options.method == MethodKind::direct) vectors = 9;
  if (options.accuracy) vectors += 2;
  if (has_basis(options.method)) {
    vectors +=
        options.restart.value_or(default_restart) * (options.method == MethodKind::fgmres ? 2 : 1);
  }
  // The product, and for factors their solves and the copies held while those are made.
  double matrices = 1;
  if (has_fill(m.kind)) {
    matrices +=
        3 * (m.kind == PreconditionerKind::iluk ? 1 + m.fill_or_default() : m.fill_or_default());
  } else if (m.kind == PreconditionerKind::amg || m.kind == PreconditionerKind::schur) {
    matrices += 2;
    vectors += 12;
  } else if (is_factorisation(m.kind) || m.kind == PreconditionerKind::automatic) {
    matrices += m.ordering == Ordering::blocks ? 2.4 : 1.2;
  }
  return static_cast<std::int64_t>(matrices * static_cast<double>(nonzeros * (entry_bytes + 2))) +
         vectors * rows * columns * static_cast<std::int64_t>(entry_bytes);
}

}  // namespace echelon
