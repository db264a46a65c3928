#include "io/case/case_file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "options/keys/case_keys.hpp"
#include "options/keys/steps.hpp"
#include "options/table/edits.hpp"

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

fs::path placed_file(const fs::path& file, const CaseRequest& request) {
  return request.output_directory.empty() ? file : request.output_directory / file.filename();
}

fs::path placed_checkpoints(fs::path directory, const CaseRequest& request) {
  if (directory.empty()) directory = request.file.stem().concat(".checkpoints");
  if (request.output_directory.empty()) return directory;
  directory = directory.lexically_normal();
  const fs::path name = (directory.has_filename() ? directory : directory.parent_path()).filename();
  const bool unnamed = name.empty() || name == "." || name == "..";
  return request.output_directory / (unnamed ? "checkpoints" : name);
}

// Both `x.result.h5` and `x.h5` give `x.report.json`.
fs::path report_beside(fs::path result) {
  if (result.extension() == ".h5" || result.extension() == ".hdf5") result.replace_extension();
  if (result.extension() == ".result") result.replace_extension();
  return result.concat(".report.json");
}

OutputFiles placed_outputs(const OutputFiles& named, const CaseRequest& request) {
  const fs::path result = placed_file(
      named.result.empty() ? request.file.stem().concat(".result.h5") : named.result, request);
  return {result,
          placed_file(named.report.empty() ? report_beside(result) : named.report, request)};
}

}  // namespace

Case read_case(const CaseRequest& request) {
  Value document = read_document(request.file);
  for (const std::string& assignment : request.overrides) {
    keys::apply_override(document, assignment, keys::case_shape());
  }
  Case settings = keys::read_case_keys(document);
  settings.outputs = placed_outputs(settings.outputs, request);
  if (auto& checkpoint = settings.checkpoint) {
    checkpoint->directory = placed_checkpoints(checkpoint->directory, request);
  }
  return settings;
}

OutputFiles intended_outputs(const CaseRequest& request) {
  Value document{.kind = Value::Kind::map};
  OutputFiles named;
  const auto attempt = [&](const std::function<void()>& change) {
    try {
      change();
      named = keys::read_output_keys(document);
    } catch (const Error&) {
      return;  // read_case has already reported the first of these
    }
  };
  attempt([&] { document = read_document(request.file); });
  for (const std::string& assignment : request.overrides) {
    attempt([&] { keys::apply_override(document, assignment, keys::case_shape()); });
  }
  return placed_outputs(named, request);
}

std::string resolved_case(const Case& settings) {
  return to_yaml(keys::resolved_document(settings));
}

std::string resolved_step(const Step& step) { return to_yaml(keys::resolved_entry(step)); }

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
  for (const auto& [key, source] : step.attached.vectors) add(source);
  for (const auto& [key, source] : step.attached.matrices) add(source);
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
