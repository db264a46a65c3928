#include "app/support_files.hpp"

#include "io/case/schema.hpp"
#include "io/files/whole_file.hpp"
#include "solvers/generators/elasticity.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon {
namespace {

// Bash splits words at `=`, so this splits the line for itself. Where it offers nothing, the shell
// offers files.
constexpr std::string_view completion_logic = R"sh(
_echelon() {
  local line=${COMP_LINE:0:COMP_POINT} words choices=
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local count=${#words[@]}
  local word=${words[count - 1]} before=${words[count - 2]} command=${words[1]}
  if ((count == 2)); then
    choices=$(_echelon_words commands)
  elif [[ $before == --set && $word == *=* ]]; then
    choices=$(_echelon_words "key ${word%%=*}")
    word=${word#*=}
  elif [[ $before == --set ]]; then
    choices=$(_echelon_words keys)
    compopt -o nospace 2>/dev/null
  elif [[ $word == -* ]]; then
    choices=$(_echelon_words "command $command")
  elif [[ $command == generate && $count == 3 ]]; then
    choices=$(_echelon_words kinds)
  fi
  # shellcheck disable=SC2207 # no choice has a space or a wildcard
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _echelon echelon
)sh";

std::string completion_entry(const std::string& topic, const std::vector<std::string>& words) {
  std::string list;
  for (const std::string& word : words) list += " " + word;
  return words.empty() ? "" : fmt::format("    '{}') echo '{}' ;;\n", topic, list);
}

std::string completion_script(const std::vector<CommandWords>& commands) {
  std::string entries;
  std::vector<std::string> names{"--help", "--version"};
  for (const auto& [name, options] : commands) {
    names.push_back(name);
    entries += completion_entry("command " + name, options);
  }
  std::vector<std::string> keys;
  for (const auto& [name, words] : settable_keys()) {
    keys.push_back(name + "=");
    entries += completion_entry("key " + name, words);
  }
  std::vector<std::string> kinds;
  for (const GeneratorInfo& generator : generators()) kinds.emplace_back(generator.kind);
  kinds.emplace_back(elasticity_modes_kind);
  return fmt::format(
      "# shellcheck shell=bash\n# Completes echelon's command line.\n\n"
      "_echelon_words() {{\n  case $1 in\n{}{}{}{}  esac\n}}\n{}",
      completion_entry("commands", names), completion_entry("kinds", kinds),
      completion_entry("keys", keys), entries, completion_logic);
}

}  // namespace

void write_support_files(const std::filesystem::path& folder,
                         const std::vector<CommandWords>& commands) {
  check_writable(folder / "case.schema.json");
  write_whole_file(folder / "case.schema.json", case_schema());
  write_whole_file(folder / "echelon.bash", completion_script(commands));
}

}  // namespace echelon
