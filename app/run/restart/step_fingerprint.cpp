#include "app/run/restart/step_fingerprint.hpp"

#include <random>

#include "io/case/case_file.hpp"
#include "io/files/file_lock.hpp"
#include "options/settings/names.hpp"
#include "options/yaml/numbers.hpp"
#include "options/yaml/value.hpp"

namespace echelon {
namespace {

Fingerprint stated_in(const Step& step) { return leaves_of(parse_yaml(resolved_step(step), {})); }

// From the resolved case, so a new setting counts as soon as that states it.
Fingerprint settings_of(Step step) {
  step.name.clear();
  step.matrix = GeneratedMatrix{};
  step.input = NamedVector::ones;
  step.initial_guess.reset();
  step.attached = {};
  // Stated as format version 1 states them, so that its checkpoints are of the same problem.
  std::optional<bool>& equilibrate = step.solver.preconditioner.equilibrate;
  equilibrate = equilibrate.value_or(false);
  std::optional<int>& block_size = step.solver.preconditioner.multigrid.block_size;
  block_size = block_size.value_or(1);
  step.null_vectors.reset();
  Fingerprint fingerprint = stated_in(step);
  for (const char* key : {"matrix.generate", "matrix.size", "rhs", "vector", "initial_guess",
                          "repeat", "solver.max_iterations"}) {
    fingerprint.erase(key);
  }
  if (step.solver.null_space == NullSpaceKind::automatic) fingerprint.erase("nullspace");
  return fingerprint;
}

// `previous` needs no digest, since the steps before have their own fingerprints.
std::string describe(const Communicator& comm, const VectorSource& source,
                     const std::optional<AnyVectors>& loaded) {
  if (const auto* name = std::get_if<NamedVector>(&source)) {
    return std::string(name_in(vector_names, *name));
  }
  if (const auto* random = std::get_if<RandomVectors>(&source)) {
    return fmt::format("{{random: {}, columns: {}}}", random->seed, random->columns);
  }
  if (!loaded) throw std::logic_error("a vector was not loaded");
  return std::visit([&](const auto& vectors) { return digest_of(comm, vectors); }, *loaded);
}

std::string describe(const ValidationOptions& validation) {
  if (!validation.enabled) return "false";
  return validation.tolerance ? fmt::format("{}", *validation.tolerance) : "true";
}

Fingerprint without_demands(Fingerprint fingerprint) {
  for (const char* key : {"solver.accuracy", "solver.rtol", "solver.atol", "validate"})
    fingerprint.erase(key);
  return fingerprint;
}

// What the case says of a step. Files go by name without their folder, which may be a launch's own.
Fingerprint plan_of(Step step) {
  step.name.clear();
  // As format version 1 states it.
  std::optional<int>& block_size = step.solver.preconditioner.multigrid.block_size;
  block_size = block_size.value_or(1);
  Fingerprint plan = stated_in(step);
  for (const char* key : {"repeat", "solver.max_iterations"}) plan.erase(key);
  for (const InputFile& input : input_files(step)) {
    const std::filesystem::path& file = input.object.file;
    for (auto& [key, value] : plan) {
      if (value == std::filesystem::absolute(file).string()) value = file.filename().string();
    }
  }
  return without_demands(plan);
}

// A file that gives no stamp is taken to have changed.
std::string stamps_of(const Step& step) {
  std::string stamps;
  for (const InputFile& input : input_files(step)) {
    const std::string stamp = stamp_of(input.object.file);
    stamps += (stamp.empty() ? std::to_string(std::random_device()()) : stamp) + ';';
  }
  return stamps;
}

}  // namespace

Fingerprint fingerprint_of(const Communicator& comm, const Case& settings, const Step& step,
                           const Inputs& inputs) {
  Fingerprint fingerprint = settings_of(step);
  fingerprint["matrix"] =
      std::visit([&](const auto& matrix) { return digest_of(comm, *matrix); }, inputs.matrix);
  fingerprint[std::string(input_key(step.operation))] = describe(comm, step.input, inputs.input);
  if (step.operation == Operation::solve) {
    fingerprint["initial_guess"] =
        describe(comm, step.initial_guess.value_or(NamedVector::zeros), inputs.guess);
  }
  if (step.null_vectors) {
    fingerprint["nullspace"] = describe(comm, *step.null_vectors, inputs.null_vectors);
  }
  const auto name_of = [](std::string_view key) {
    return fmt::format("solver.preconditioner.{}", key);
  };
  for (const auto& [key, vectors] : inputs.attached.vectors) {
    fingerprint[name_of(key)] = digest_of(comm, *vectors);
  }
  for (const auto& [key, attached] : inputs.attached.matrices) {
    fingerprint[name_of(key)] =
        std::visit([&](const auto& matrix) { return digest_of(comm, *matrix); }, attached);
  }
  // A generator sets it for any preconditioner, and a renumbering keeps such blocks together.
  const int block_size = step.solver.preconditioner.multigrid.block_size.value_or(1);
  // What `auto` does follows from the matrix, and a state is saved in the input's order.
  const Reorder reorder = settings.reorder == Reorder::automatic ? Reorder::none : settings.reorder;
  if (step.operation == Operation::solve && reorder != Reorder::none && block_size > 1) {
    fingerprint["solver.preconditioner.block_size"] = std::to_string(block_size);
  }
  fingerprint["precision"] = name_in(precision_names, settings.precision);
  fingerprint["reorder"] = name_in(reorder_names, reorder);
  fingerprint["validate"] = describe(settings.validation);
  return fingerprint;
}

std::vector<std::string> problem_differences(const Fingerprint& saved, const Fingerprint& now,
                                             const Step& step) {
  Step plain;
  plain.operation = step.operation;
  plain.solver.method = step.solver.method;
  plain.solver.preconditioner.kind = step.solver.preconditioner.kind;
  return differences(without_demands(saved), without_demands(now), settings_of(plain));
}

Series series_for(const Communicator& comm, const Case& settings, const Fingerprint& first_step) {
  Series series;
  comm.agree([&] {
    if (!comm.is_root()) return;
    Fingerprint problem = without_demands(first_step);
    Fingerprint stamps;
    for (std::size_t k = 1; k < settings.steps.size(); ++k) {
      const std::string key = fmt::format("steps.{}", k);
      problem[key] = std::to_string(series_of(plan_of(settings.steps[k])));
      stamps[key] = stamps_of(settings.steps[k]);
    }
    series = {series_of(problem), stamps.empty() ? 0 : series_of(stamps)};
  });
  comm.broadcast(series);
  return series;
}

bool meets_demands(const Fingerprint& saved, const Case& settings, const Step& step) {
  const SolverOptions& solver = step.solver;
  const auto at_most = [&](const char* key, double wanted) {
    const auto found = saved.find(key);
    const auto asked = found == saved.end() ? std::nullopt : parse_real(found->second);
    return asked && *asked <= wanted;
  };
  const bool solved =
      step.operation != Operation::solve ||
      ((!solver.accuracy || at_most("solver.accuracy", *solver.accuracy)) &&
       ((solver.excuses_rounding() && !saved.contains("solver.rtol")) ||
        (at_most("solver.rtol", solver.rtol) && at_most("solver.atol", solver.atol))));
  const auto validated = saved.find("validate");
  return solved &&
         (!settings.validation.enabled ||
          (validated != saved.end() && validated->second == describe(settings.validation)));
}

}  // namespace echelon
