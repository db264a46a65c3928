#include "options/keys/case_keys.hpp"

#include "options/keys/checkpoint_keys.hpp"
#include "options/keys/engine_keys.hpp"
#include "options/keys/step_keys.hpp"
#include "options/keys/steps.hpp"
#include "options/keys/ucx_keys.hpp"

namespace echelon::keys {
namespace {

Form<std::filesystem::path> output_form() {
  Form<std::filesystem::path> form = file_name();
  form.read = [](const Field& field) {
    std::filesystem::path file = field.path();
    if (file.has_filename() && file.filename() != "." && file.filename() != "..") return file;
    throw field.expected("a file, not a folder", "to choose a folder, pass --output-dir");
  };
  return form;
}

OptionTable output_keys(OutputFiles& outputs) {
  return {
      Option("output", outputs.result, output_form(), "The result file")
          .case_only("the library writes no file: each call puts its result in your array"),
      Option("report", outputs.report, output_form(),
             "The JSON report, beside the output by default")
          .case_only("the library writes no file: call echelon_get_report"),
  };
}

// What only a launch of the command has.
OptionTable launch_keys(Case& settings) {
  return output_keys(settings.outputs) + checkpoint_keys(settings.checkpoint) +
         transport_key(settings.ucx);
}

OptionTable top_level_keys(Case& settings, Step& step) {
  return step_keys(step, settings.precision) + steps_key(settings) + engine_keys(settings) +
         launch_keys(settings);
}

}  // namespace

void refuse_unknown_keys(const Field& top) {
  Case settings;
  Step step;
  top_level_keys(settings, step).refuse_other_keys(top);
}

Case read_case_keys(const Value& document) {
  const Field top(document, "");
  refuse_unknown_keys(top);
  Case settings;
  engine_keys(settings).read_own_keys(top);
  steps_key(settings).read_own_keys(top);
  if (!settings.has_steps) {
    Step& step = settings.steps.emplace_back();
    step_keys(step, settings.precision).read_own_keys(top);
    refuse_previous(top, step);
  }
  launch_keys(settings).read_own_keys(top);
  return settings;
}

OutputFiles read_output_keys(const Value& document) {
  OutputFiles outputs;
  output_keys(outputs).read_own_keys(Field(document, ""));
  return outputs;
}

Value resolved_document(Case settings) {
  const OptionTable operations = settings.has_steps
                                     ? steps_key(settings)
                                     : step_keys(settings.steps.front(), settings.precision);
  return (operations + engine_keys(settings) + launch_keys(settings)).write();
}

Shape case_shape() {
  Case settings;
  Step step;
  return top_level_keys(settings, step).shape();
}

}  // namespace echelon::keys
