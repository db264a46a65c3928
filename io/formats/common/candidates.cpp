#include "io/formats/common/candidates.hpp"

#include <algorithm>

#include "io/formats/common/fields.hpp"

namespace echelon {
namespace {

constexpr std::string_view suitesparse_matrix = "/Problem/A";

bool holds(const std::vector<std::string>& paths, std::string_view path) {
  return std::ranges::find(paths, path) != paths.end();
}

// Empty unless just one is named like a right-hand side.
std::string right_hand_side(const Candidates& found) {
  std::vector<std::string> named;
  for (const auto* paths : {&found.vectors, &found.matrices}) {
    for (const std::string& path : *paths) {
      const bool dense = paths == &found.vectors;
      const std::string name = dense ? lower_case(path) : path;  // a sparse B is an operator
      if (name.ends_with("/b") || name.ends_with("/rhs")) named.push_back(path);
    }
  }
  return named.size() == 1 ? named[0] : "";
}

}  // namespace

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most_shown = 20;
  constexpr std::size_t longest = 200;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i) {
    text += (i == 0 ? "" : ", ") + names[i].substr(0, longest);
  }
  std::ranges::replace(text, '\n', '?');
  return names.size() > most_shown ? text + ", ..." : text;
}

void Candidates::refuse(std::string_view problem) const {
  std::string message(problem);
  if (!matrices.empty()) message += "\n  sparse matrices: " + listed(matrices);
  if (!vectors.empty()) message += "\n  dense arrays: " + listed(vectors);
  if (!matrices.empty() || !vectors.empty()) {
    message += "\n  choose one with `{file: FILE, path: PATH}` in a case, or with `--path PATH`";
  }
  if (matrices.empty() && !hint.empty()) message += fmt::format("\n  {}", hint);
  throw Error(ExitCode::bad_input, message);
}

std::string Candidates::choose(const std::string& path, Wanted wanted, std::string& note) const {
  if (!path.empty()) {
    std::string whole = path.starts_with('/') ? path : "/" + path;
    if (holds(matrices, whole) || holds(vectors, whole)) return whole;
    if (whole != "/") refuse(fmt::format("it has no matrix or vector {}", path));
  }
  const bool dense = matrices.empty() || (wanted == Wanted::vectors && !vectors.empty());
  const std::vector<std::string>& choice = dense ? vectors : matrices;
  if (wanted == Wanted::vectors) {
    std::string named = right_hand_side(*this);
    if (!named.empty() && choice != std::vector{named}) {
      note = fmt::format("of the file's arrays, {} is read; `path` chooses another", named);
    }
    if (!named.empty()) return named;
    if (holds(matrices, suitesparse_matrix)) refuse("it has no right-hand side, /Problem/b");
  } else if (holds(matrices, suitesparse_matrix)) {
    return std::string(suitesparse_matrix);
  }
  if (choice.size() == 1) return choice[0];
  if (!dense) refuse(fmt::format("it holds {} matrices", choice.size()));
  if (wanted == Wanted::matrix) refuse("it holds no sparse matrix");
  refuse(choice.empty() ? "it holds no matrix and no vector"
                        : fmt::format("it holds {} dense arrays", choice.size()));
}

}  // namespace echelon
