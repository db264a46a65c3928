#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "options/yaml/value.hpp"
#include "solvers/settings/solver_options.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon {

using Words = std::vector<std::string_view>;

// Whose options they are.
enum class Caller { case_file, library };

// A value of a case under its full name, such as solver.rtol. Each accessor refuses, with the
// place, a value that is not of its kind.
class Field {
 public:
  Field(const Value& value, std::string name, Caller caller = Caller::case_file)
      : value_(&value), name_(std::move(name)), caller_(caller) {}

  const Value& value() const { return *value_; }
  bool in_library() const { return caller_ == Caller::library; }
  bool is_scalar() const { return value_->kind == Value::Kind::scalar; }
  bool is_list() const { return value_->kind == Value::Kind::list; }
  bool is_map() const { return value_->kind == Value::Kind::map; }

  // Refuses anything but a map, or nothing, whose keys are among these.
  void allow_keys(const Words& known) const;
  std::optional<Field> find(std::string_view key) const;
  // `advice` says what to add if the key is missing.
  Field require(std::string_view key, std::string_view advice) const;
  std::vector<Field> items() const;

  std::string text(std::string_view wanted = "text") const;
  std::filesystem::path path() const;  // relative to the working folder
  bool flag() const;
  std::int64_t integer(std::int64_t least,
                       std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  double real() const;
  double non_negative() const;
  // Words match in any letter case, and yes, no, on and off stand for true and false.
  std::optional<std::size_t> match(const Words& words) const;
  std::size_t index_among(const Words& words) const;

  template <class Kind, std::size_t count>
  Kind choice(const std::array<Named<Kind>, count>& names) const {
    return names[index_among(words_of(names))].second;
  }
  template <class Kind, std::size_t count>
  static Words words_of(const std::array<Named<Kind>, count>& names) {
    Words words;
    for (const Named<Kind>& name : names) words.push_back(name.first);
    return words;
  }

  // "`name` problem", with the place.
  Error error(std::string_view problem) const;
  // "`name` must be wanted, but is ...".
  Error expected(std::string_view wanted, std::string_view advice = {}) const;

 private:
  std::string name_of(std::string_view key) const;
  Error not_a_number(std::string_view wanted) const;

  const Value* value_;
  std::string name_;  // empty for the whole case
  Caller caller_;
};

// "a, b or c".
std::string alternatives(const Words& words);
// "did you mean `word`?" for a near miss, else nothing.
std::string suggestion(std::string_view given, const Words& words);

}  // namespace echelon
