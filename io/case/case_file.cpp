#include "io/case/case_file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "io/case/checkpoint_keys.hpp"
#include "options/keys/engine_keys.hpp"
#include "options/keys/solver_keys.hpp"
#include "options/keys/sources.hpp"
#include "options/keys/steps.hpp"
#include "options/keys/ucx_keys.hpp"
#include "options/settings/names.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_case = std::size_t{1} << 20U;

std::string read_text(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(longest_case + 1, '\0');
  if (stream) stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) {
    throw bad_input("{}: cannot read the case: {}", file.string(), std::strerror(errno));
  }
  text.resize(stream.gcount());
  if (text.starts_with("\x89HDF") || text.starts_with("%%Matrix") || text.starts_with("\x1f\x8b")) {
    throw bad_input("{0}: this is a data file, not a case\n  write a YAML case with `matrix: {0}`",
                    file.string());
  }
  if (text.size() > longest_case) {
    throw bad_input("{}: a case may be at most 1 MiB\n  put the data in a file, and name that",
                    file.string());
  }
  return text;
}

Value read_document(const fs::path& file) {
  Value document = parse_yaml(read_text(file), {file.string(), file.parent_path()});
  if (document.kind == Value::Kind::null) document.kind = Value::Kind::map;
  if (document.kind != Value::Kind::map) {
    throw document.error(
        "a case is made of lines such as `matrix: a.h5`, with a space after the colon");
  }
  document.line = 0;
  return document;
}

Step read_step(const Field& field, Precision precision) {
  Step step;
  step.matrix = read_matrix_source(field.require("matrix", "add a line such as `matrix: a.h5`"));
  step.operation = field.require("operation", "add `operation:` with spmv, trisolve or solve")
                       .choice(operation_names);
  refuse_keys_of_other_operations(field, step.operation);
  step.input = read_vector_source(
      field.require(input_key(step.operation), "add it with a file, a list of numbers, or `ones`"));
  if (const auto f = field.find("initial_guess")) step.initial_guess = read_vector_source(*f);
  share_scalar(step.matrix, step.input);
  if (step.initial_guess) share_scalar(step.matrix, *step.initial_guess);
  step.triangle = read_triangle(field);
  if (const auto f = field.find("transpose")) step.transpose = f->choice(transpose_names);
  if (const auto f = field.find("repeat")) step.repeat = f->integer(1);
  read_solver(field.find("solver"), precision, step);
  if (const auto f = field.find("nullspace")) read_null_space(*f, step);
  if (step.null_vectors) share_scalar(step.matrix, *step.null_vectors);
  return step;
}

fs::path output_file(const std::optional<Field>& field, const CaseRequest& request,
                     const fs::path& otherwise) {
  const fs::path file = field ? field->path() : otherwise;
  if (field && (!file.has_filename() || file.filename() == "." || file.filename() == "..")) {
    throw field->expected("a file, not a folder", "to choose a folder, pass --output-dir");
  }
  return request.output_directory.empty() ? file : request.output_directory / file.filename();
}

// Both `x.result.h5` and `x.h5` give `x.report.json`.
fs::path report_beside(fs::path result) {
  if (result.extension() == ".h5" || result.extension() == ".hdf5") result.replace_extension();
  if (result.extension() == ".result") result.replace_extension();
  return result.concat(".report.json");
}

OutputFiles read_outputs(const Field& field, const CaseRequest& request) {
  const fs::path result =
      output_file(field.find("output"), request, request.file.stem().concat(".result.h5"));
  return {result, output_file(field.find("report"), request, report_beside(result))};
}

}  // namespace

Case read_case(const CaseRequest& request) {
  Value document = read_document(request.file);
  for (const std::string& assignment : request.overrides) apply_override(document, assignment);
  const Field field(document, "");
  Words keys = operation_keys();
  keys.insert(keys.end(), {"steps", "precision", "backend", "cuda", "partition", "reorder",
                           "validate", "output", "report"});
  keys.insert(keys.end(), {"checkpoint", "restart", "stop_after", "ucx"});
  field.allow_keys(keys);
  Case settings{read_engine_keys(field)};
  settings.steps =
      read_steps(document, [&](const Field& step) { return read_step(step, settings.precision); });
  settings.has_steps = field.find("steps").has_value();
  if (const auto f = field.find("ucx")) settings.ucx = read_ucx(*f);
  settings.outputs = read_outputs(field, request);
  settings.checkpoint = read_checkpoint_keys(field, request);
  return settings;
}

OutputFiles intended_outputs(const CaseRequest& request) {
  Value document{.kind = Value::Kind::map};
  OutputFiles outputs = read_outputs(Field(document, ""), request);
  const auto attempt = [&](const std::function<void()>& change) {
    try {
      change();
      outputs = read_outputs(Field(document, ""), request);
    } catch (const Error&) {
      return;  // read_case has already reported the first of these
    }
  };
  attempt([&] { document = read_document(request.file); });
  for (const std::string& assignment : request.overrides) {
    attempt([&] { apply_override(document, assignment); });
  }
  return outputs;
}

std::vector<InputFile> input_files(const Step& step) {
  std::vector<InputFile> files;
  const auto add = [&files]<class Source>(const Source& source) {
    if (const auto* object = std::get_if<FileObject>(&source)) {
      files.push_back({*object, std::is_same_v<Source, MatrixSource>});
    }
  };
  add(step.matrix);
  add(step.input);
  if (step.initial_guess) add(*step.initial_guess);
  if (step.near_nullspace) add(*step.near_nullspace);
  if (step.preconditioner_matrix) add(*step.preconditioner_matrix);
  if (step.null_vectors) add(*step.null_vectors);
  return files;
}

std::vector<fs::path> input_files(const Case& settings) {
  std::vector<fs::path> files;
  for (const Step& step : settings.steps) {
    for (const InputFile& input : input_files(step)) files.push_back(input.object.file);
  }
  return files;
}

}  // namespace echelon
