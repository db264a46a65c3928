#include "api/handle.hpp"

#include <fmt/ranges.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "engine/report/step_json.hpp"
#include "engine/settings/names.hpp"
#include "options/yaml/fields.hpp"
#include "solvers/ordering/graph_partition.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// Whether two sets of options agree on every key that `matters`.
template <class Matters>
bool agree_on(const Value& one, const Value& other, Matters matters) {
  std::array leaves{leaves_of(one), leaves_of(other)};
  for (auto& some : leaves)
    std::erase_if(some, [&](const auto& leaf) { return !matters(leaf.first); });
  return leaves[0] == leaves[1];
}

bool stops_a_solve(const std::string& key) {
  return key == "solver.rtol" || key == "solver.atol" || key == "solver.accuracy" ||
         key == "solver.max_iterations";
}
bool shapes_set_up(const std::string& key) {
  return !stops_a_solve(key) && !key.starts_with("validate") && key != "threads";
}
bool picks_device(const std::string& key) { return key == "backend" || key.starts_with("cuda"); }

}  // namespace

SolverHandle::~SolverHandle() {
  try {
    const CallerMemory::Scope card(around_.memory);
    held_.reset();
    around_.device.reset();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a card that has failed has nothing left to free
  }
}

std::string SolverHandle::agreed(const std::string& own, std::string_view what) const {
  std::string roots = own;
  comm_->broadcast(roots);
  comm_->agree([&] {
    if (own == roots) return;
    throw bad_input("rank {} gives other {} than rank 0\n  give the same on all ranks",
                    comm_->rank(), what);
  });
  return roots;
}

std::string_view SolverHandle::agreed_key(const char* key,
                                          std::span<const std::string_view> known) const {
  const std::string name = agreed(key != nullptr ? key : "", "attachments");
  const auto found = std::ranges::find(known, name);
  if (found == known.end()) {
    throw bad_input("this function attaches nothing named `{}`\n  use `{}`", name,
                    fmt::join(known, "` or `"));
  }
  require_operation("an attachment", around_.options.computation.operation == Operation::solve,
                    "solve");
  return *found;
}

HeldMatrix& SolverHandle::held() {
  if (!held_) throw bad_input("this solver has no matrix\n  call echelon_set_up first");
  return *held_;
}

void SolverHandle::drop_engine() {
  if (held_) held_->drop_engine();
}

void SolverHandle::require_operation(std::string_view function, bool fits,
                                     std::string_view wanted) const {
  if (fits) return;
  throw bad_input("{} does not suit `operation: {}`\n  create the solver with `operation: {}`",
                  function, name_in(operation_names, around_.options.computation.operation),
                  wanted);
}

void SolverHandle::set_options(const char* yaml) {
  const std::string text = agreed(yaml != nullptr ? yaml : "", "options");
  Value merged;
  LibraryOptions options;
  comm_->agree([&] {
    merged = merged_options(options_, text);
    options = read_options(merged);
    if (options.engine.partition == Partition::graph) require_graph_partitioner();
  });
  if (!threads_ || options.engine.threads != around_.options.engine.threads) {
    threads_ = RankThreads(*comm_, options.engine.threads);
    unsaid_warning_ = threads_->warning();
  }
  const Value before = std::exchange(options_, std::move(merged));
  if (!agree_on(before, options_, shapes_set_up)) drop_engine();
  if (!agree_on(before, options_, picks_device)) around_.device.reset();
  around_.options = options;
  if (held_ && !agree_on(before, options_, stops_a_solve)) held_->renew_stopping();
}

void SolverHandle::use_device(int card, void* stream) {
  CallerMemory memory = around_.memory;
  comm_->agree([&] { memory.use(card, stream); });
  if (comm_->any(around_.memory.card() != card)) {
    drop_engine();
    around_.device.reset();
  }
  around_.memory = memory;
}

void SolverHandle::attach_vectors(const char* key, const echelon_vectors* vectors) {
  Words known{"nullspace"};
  known.insert(known.end(), attachment::vector_keys.begin(), attachment::vector_keys.end());
  const std::string_view name = agreed_key(key, known);
  std::optional<AnyVectors> copy;
  if (comm_->any(vectors != nullptr)) {
    const CallerVectors given(*comm_, around_.memory, vectors, std::string(name));
    const Layout layout = Layout::even(*comm_, given.rows());
    if (given.complex() && name != "nullspace") throw complex_attachment(name);
    copy = given.complex() ? AnyVectors(given.read<Complex64>(layout)) : given.read<double>(layout);
  }
  const auto identity = [&](const std::optional<AnyVectors>& any) {
    return any ? std::visit([&](const auto& held) { return hash_of(*comm_, held); }, *any) : 0;
  };
  // Callers tend to attach the same vectors before every update.
  if (name == "nullspace") {
    if (identity(copy) == identity(around_.null_vectors)) return;
    around_.null_vectors = std::move(copy);
  } else {
    auto& held = around_.attached.vectors;
    if (identity(copy) == (held.contains(name) ? hash_of(*comm_, *held[name]) : 0)) return;
    held.erase(name);
    if (copy) held[name] = std::make_shared<HostVectors<double>>(std::get<0>(std::move(*copy)));
  }
  drop_engine();
}

void SolverHandle::attach_matrix(const char* key, const echelon_matrix* matrix) {
  const bool is_outer =
      agreed_key(key, Words{"preconditioner", attachment::second_matrix}) == "preconditioner";
  const std::string_view name = is_outer ? attachment::matrix : attachment::second_matrix;
  if (comm_->all(matrix == nullptr)) {
    around_.attached.matrices.erase(name);
    return;
  }
  SharedMatrix copy =
      copy_matrix(*comm_, {*comm_, around_.memory, matrix,
                           is_outer ? "the preconditioner's matrix" : "`second.matrix`",
                           CallerMatrix::Needs::pattern});
  around_.attached.matrices[name] = std::move(copy);
}

void SolverHandle::set_up(const echelon_matrix* matrix, std::int64_t columns, int flags) {
  agreed(fmt::format("{} {}", columns == 0 ? 1 : columns, flags), "columns or flags");
  if (columns < 0 || columns > std::numeric_limits<int>::max()) {
    throw bad_input("a set-up for {} columns makes no sense\n  give the number of vectors",
                    columns);
  }
  if ((flags & ~(ECHELON_NO_UPDATES | ECHELON_PRECONDITIONER_ONLY)) != 0) {
    throw bad_input("the flags {} are unknown\n  give 0, or echelon_set_up_flags", flags);
  }
  if (!unsaid_warning_.empty()) around_.log.warn(std::exchange(unsaid_warning_, {}));
  held_ = hold_matrix(around_,
                      {*comm_, around_.memory, matrix, "the matrix", CallerMatrix::Needs::pattern},
                      std::max(static_cast<int>(columns), 1), flags);
  held_->set_up();
}

void SolverHandle::update(const echelon_matrix* matrix, int flags) {
  agreed(std::to_string(flags), "flags");
  if ((flags & ~ECHELON_KEEP_PRECONDITIONER) != 0) {
    throw bad_input("the flags {} are unknown\n  give 0, or ECHELON_KEEP_PRECONDITIONER", flags);
  }
  HeldMatrix& matrix_so_far = held();
  matrix_so_far.update({*comm_, around_.memory, matrix, "the matrix", CallerMatrix::Needs::values},
                       flags != 0);
}

std::optional<std::string> SolverHandle::solve(const echelon_vectors* b,
                                               const echelon_vectors* guess,
                                               const echelon_vectors* x) {
  const Operation operation = around_.options.computation.operation;
  require_operation("echelon_solve", operation != Operation::spmv, "solve");
  HeldMatrix& matrix = held();
  const CallerVectors input(*comm_, around_.memory, b, "b");
  const CallerVectors output(*comm_, around_.memory, x, "x");
  std::optional<CallerVectors> start;
  if (comm_->any(guess != nullptr)) {
    require_operation("a guess", operation == Operation::solve, "solve");
    start.emplace(*comm_, around_.memory, guess, "the guess");
  }
  matrix.run(input, start ? &*start : nullptr, output);
  const std::optional<SolveReport>& solve = around_.report.solve;
  if (solve && around_.report.fell_short()) return solve->outcome.message;
  return std::nullopt;
}

void SolverHandle::multiply(const echelon_vectors* x, const echelon_vectors* y) {
  require_operation("echelon_multiply", around_.options.computation.operation == Operation::spmv,
                    "spmv");
  HeldMatrix& matrix = held();
  const CallerVectors input(*comm_, around_.memory, x, "x");
  matrix.run(input, nullptr, {*comm_, around_.memory, y, "y"});
}

void SolverHandle::precondition(const echelon_vectors* r, const echelon_vectors* z) {
  require_operation("echelon_precondition",
                    around_.options.computation.operation == Operation::solve, "solve");
  HeldMatrix& matrix = held();
  const CallerVectors input(*comm_, around_.memory, r, "r");
  matrix.precondition(input, {*comm_, around_.memory, z, "z"});
}

echelon_outcome SolverHandle::outcome() const {
  const std::optional<SolveReport>& solve = around_.report.solve;
  if (!solve) throw bad_input("this solver has no solve to tell of\n  call echelon_solve first");
  return {solve->iterations(), solve->relative_residual(), solve->estimated_error().value_or(-1),
          solve->leading_column().reason.c_str()};
}

const char* SolverHandle::report() {
  const StepReport& step = around_.report;
  if (!step.matrix)
    throw bad_input("this solver has nothing to report\n  call echelon_set_up first");
  Json json;
  json["format_version"] = report_format_version;
  json["ranks"] = comm_->size();
  json["threads"] = threads_ ? threads_->count() : 1;
  if (around_.device) add_device(json, around_.device->info(), {&step, 1});
  json["precision"] = name_in(precision_names, around_.options.engine.precision);
  json.update(step_json(step));
  json["notices"] = around_.set_up_notices;
  if (threads_ && !threads_->warning().empty()) json["notices"].push_back(threads_->warning());
  for (const std::string& notice : around_.log.notices()) json["notices"].push_back(notice);
  report_text_ = json.dump(1, ' ', false, Json::error_handler_t::replace);
  return report_text_.c_str();
}

}  // namespace echelon
