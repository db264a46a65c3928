#include <cstdlib>

#include "app/doctor/printing.hpp"
#include "options/keys/ucx_keys.hpp"
#include "solvers/backend/cuda_plugin.hpp"

namespace echelon::doctor {
namespace {

// The log would replace control characters, so printf spells them.
std::string shell_word(const std::string& text) {
  const bool has_controls = text != printable(text);
  std::string word = "'";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\'') {
      word += R"('\'')";
    } else if (has_controls && letter != '\n' && (byte < ' ' || byte > '~')) {
      word += fmt::format(R"x('"$(printf '\{:03o}')"')x", byte);
    } else {
      word += letter;
    }
  }
  return word + "'";
}

void print_export(Log& log, std::string_view variable, const std::string& value) {
  log.line(fmt::format("export {}={}", variable, shell_word(value)));
}

void print_comment(Log& log, const std::string& text) {
  log.line("# " + text.substr(0, text.find('\n')));
}

}  // namespace

void print_exports(const Json& answer, Log& log) {
  print_export(log, "ECHELON", answer["echelon"].value("path", ""));
  const auto libraries = {std::pair("cuda", cuda_plugin_library()),
                          std::pair("cusparse", cusparse_library()),
                          std::pair("nccl", nccl_library()), std::pair("ucx", ucx_library())};
  for (const auto& [name, spec] : libraries) {
    const Json& part = answer[name];
    if (part.contains("path")) {
      print_export(log, spec.variable,
                   std::filesystem::absolute(part.value("path", "")).lexically_normal());
    } else {
      print_comment(log, part.value("hint", ""));
    }
  }
  for (const UcxKey& key : ucx_keys) {
    if (const char* value = std::getenv(key.variable)) print_export(log, key.variable, value);
  }
  for (const Json& problem : answer["problems"]) {
    print_comment(log, "problem: " + problem.value("problem", ""));
  }
}

}  // namespace echelon::doctor
