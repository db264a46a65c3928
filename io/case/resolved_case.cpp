#include <algorithm>
#include <utility>

#include "io/case/case_file.hpp"
#include "io/case/checkpoint_keys.hpp"
#include "options/keys/solver_keys.hpp"
#include "options/keys/ucx_keys.hpp"
#include "options/settings/names.hpp"
#include "options/yaml/value.hpp"

namespace echelon {
namespace {

// Numbers get the shortest digits that read back exactly.
template <class T>
Value scalar(const T& content) {
  return {.kind = Value::Kind::scalar, .text = fmt::format("{}", content)};
}

Value file_name(const std::filesystem::path& file) {
  return scalar(std::filesystem::absolute(file).string());
}

struct Map {
  Map& add(std::string_view key, Value member) {
    member.key = key;
    value.items.push_back(std::move(member));
    return *this;
  }
  Value value{.kind = Value::Kind::map};
};

Value describe(const FileObject& object) {
  Map map;
  map.add("file", file_name(object.file));
  if (!object.path.empty()) map.add("path", scalar(object.path));
  if (object.scalar) map.add("scalar", scalar(scalar_name(*object.scalar)));
  if (object.symmetry)
    map.add("symmetry", scalar(name_in(stated_symmetry_names, *object.symmetry)));
  if (!object.arrays) return map.value.items.size() == 1 ? file_name(object.file) : map.value;
  const NamedArrays& arrays = *object.arrays;
  if (!arrays.pointers.empty()) {
    map.add("pointers", scalar(arrays.pointers))
        .add("indices", scalar(arrays.indices))
        .add("values", scalar(arrays.values));
  }
  if (arrays.by_columns) map.add("format", scalar(*arrays.by_columns ? "csc" : "csr"));
  if (!arrays.shape.empty()) {
    map.add("shape", {.kind = Value::Kind::list,
                      .items = {scalar(arrays.shape[0]), scalar(arrays.shape[1])}});
  }
  return map.value;
}

Value describe(const Table& table) {
  Value rows{.kind = Value::Kind::list};
  for (GlobalIndex i = 0; i < table.rows; ++i) {
    Value row{.kind = Value::Kind::list};
    for (GlobalIndex j = 0; j < table.columns; ++j) {
      const Complex64 entry = table.at(i, j);
      row.items.push_back(table.complex ? scalar(fmt::format("{}{:+}i", entry.re, entry.im))
                                        : scalar(entry.re));
    }
    rows.items.push_back(std::move(row));
  }
  return rows;
}

Value describe(const GeneratedMatrix& matrix) {
  return Map().add("generate", scalar(matrix.kind)).add("size", scalar(matrix.size)).value;
}

Value describe(NamedVector vector) { return scalar(name_in(vector_names, vector)); }

Value describe(const RandomVectors& random) {
  return Map().add("random", scalar(random.seed)).add("columns", scalar(random.columns)).value;
}

template <class... Forms>
Value describe(const std::variant<Forms...>& source) {
  return std::visit([](const auto& form) { return describe(form); }, source);
}

Value describe(const PreconditionerOptions& options, const Step& step) {
  const Words keys = option_keys(options.kind);
  Value type = scalar(name_in(preconditioner_names, options.kind));
  Map map;
  map.add("type", std::move(type))
      .add("scope", scalar(name_in(scope_names, options.scope)))
      .add("ordering", scalar(name_in(ordering_names, options.ordering)))
      .add("equilibrate", scalar(name_in(flag_or_auto_names, options.equilibrate)))
      .add("matching", scalar(options.matching))
      .add("fill", scalar(options.fill_or_default()))
      .add("drop", scalar(options.drop))
      .add("degree", scalar(options.degree))
      .add("block_size", scalar(options.multigrid.block_size))
      .add("aggregation", scalar(name_in(aggregation_names, options.multigrid.aggregation)))
      .add("cycle", scalar(name_in(cycle_names, options.multigrid.cycle)))
      .add("sweeps", scalar(options.multigrid.sweeps))
      .add("mixed_precision", scalar(options.multigrid.mixed_precision));
  if (step.near_nullspace) map.add("near_nullspace", describe(*step.near_nullspace));
  if (step.preconditioner_matrix) map.add("matrix", describe(*step.preconditioner_matrix));
  std::erase_if(map.value.items, [&](const Value& item) {
    return item.key != "type" && std::ranges::count(keys, item.key) == 0;
  });
  return map.value.items.size() == 1 ? map.value.items.front() : map.value;
}

Value describe(const SolverOptions& solver, const Step& step) {
  Map map;
  map.add("method", scalar(name_in(method_names, solver.method)))
      .add("preconditioner", describe(solver.preconditioner, step))
      .add("accuracy", solver.accuracy ? scalar(*solver.accuracy) : scalar("off"));
  // To state the default tolerance would make it binding.
  if (!solver.excuses_rounding())
    map.add("rtol", scalar(solver.rtol)).add("atol", scalar(solver.atol));
  map.add("max_iterations", scalar(solver.max_iterations));
  if (solver.restart || has_basis(solver.method)) {
    map.add("restart", scalar(solver.restart.value_or(default_restart)));
  }
  return map.value;
}

Value describe(const CudaOptions& cuda) {
  return Map()
      .add("kernels", scalar(name_in(cuda_kernel_names, cuda.kernels)))
      .add("collectives", scalar(name_in(collectives_names, cuda.collectives)))
      .add("graphs", scalar(cuda.graphs))
      .add("timeout", scalar(cuda.timeout))
      .value;
}

Value describe(const ValidationOptions& validation) {
  if (!validation.enabled) return scalar(false);
  Map map;
  map.add("direct", scalar(name_in(flag_or_auto_names, validation.direct)));
  if (validation.tolerance) map.add("tolerance", scalar(*validation.tolerance));
  return map.value;
}

void add_checkpoint_keys(Map& map, const CheckpointOptions& options) {
  Map checkpoint;
  checkpoint.add("directory", file_name(options.directory))
      .add("every", scalar(to_text(options.every)))
      .add("keep", scalar(options.keep))
      .add("engine", scalar(name_in(engine_names, options.engine)))
      .add("wait", scalar(options.wait));
  map.add("checkpoint", checkpoint.value)
      .add("restart", scalar(name_in(restart_names, options.restart)))
      .add("stop_after", scalar(to_text(options.stop_after)));
}

void add_ucx_keys(Map& map, const UcxOptions& options) {
  Map ucx;
  for (const UcxKey& key : ucx_keys) {
    if (!(options.*key.value).empty()) ucx.add(key.name, scalar(options.*key.value));
  }
  if (!ucx.value.items.empty()) map.add("ucx", ucx.value);
}

void add_step(Map& map, const Step& step) {
  map.add("matrix", describe(step.matrix))
      .add("operation", scalar(name_in(operation_names, step.operation)))
      .add(input_key(step.operation), describe(step.input));
  if (step.operation == Operation::trisolve) {
    map.add("triangle", scalar(name_in(triangle_names, step.triangle.side)))
        .add("extract", scalar(step.triangle.extract))
        .add("unit_diagonal", scalar(step.triangle.unit_diagonal));
  }
  if (step.operation == Operation::solve) {
    map.add("initial_guess", describe(step.initial_guess.value_or(NamedVector::zeros)))
        .add("solver", describe(step.solver, step))
        .add("nullspace", step.null_vectors
                              ? describe(*step.null_vectors)
                              : scalar(name_in(null_space_names, step.solver.null_space)));
  }
  map.add("transpose", scalar(name_in(transpose_names, step.transpose)))
      .add("repeat", scalar(step.repeat));
}

Value describe(const Step& step) {
  Map map;
  if (!step.name.empty()) map.add("name", scalar(step.name));
  add_step(map, step);
  return map.value;
}

}  // namespace

std::string resolved_step(const Step& step) { return to_yaml(describe(step)); }

std::string resolved_case(const Case& settings) {
  Map map;
  if (settings.has_steps) {
    Value list{.kind = Value::Kind::list};
    for (const Step& step : settings.steps) list.items.push_back(describe(step));
    map.add("steps", std::move(list));
  } else {
    add_step(map, settings.steps.front());
  }
  map.add("precision", scalar(name_in(precision_names, settings.precision)))
      .add("backend", scalar(name_in(backend_names, settings.backend.backend)))
      .add("cuda", describe(settings.backend.cuda))
      .add("partition", scalar(name_in(partition_names, settings.partition)))
      .add("reorder", scalar(name_in(reorder_names, settings.reorder)))
      .add("validate", describe(settings.validation))
      .add("output", file_name(settings.outputs.result))
      .add("report", file_name(settings.outputs.report));
  if (settings.checkpoint) add_checkpoint_keys(map, *settings.checkpoint);
  add_ucx_keys(map, settings.ucx);
  return to_yaml(map.value);
}

}  // namespace echelon
