#pragma once

#include <initializer_list>

#include "options/table/option.hpp"

namespace echelon::keys {

// The options of one YAML map, in the order in which they are read and written. A table is tied to
// its options' variables, so it is made where it is needed and not kept.
class OptionTable {
 public:
  OptionTable(std::initializer_list<Option> options) : options_(options) {}
  friend OptionTable operator+(OptionTable first, const OptionTable& second) {
    first.options_.insert(first.options_.end(), second.options_.begin(), second.options_.end());
    return first;
  }

  // Reads a map that has only these keys, or its short form.
  void read(const Field& field) const;
  // The two halves of that, for tables that share a map.
  void refuse_other_keys(const Field& map) const;
  void read_own_keys(const Field& map) const;
  void set_defaults() const;

  // Reads only the option that selects.
  void select(const Field& map) const;
  // False for a key that the table has, but not under the word that is selected now.
  bool applies(std::string_view key) const;
  Words key_names() const;

  // A map of all that applies, or the short form if that says it all.
  Value write() const;
  // It changes the variables, which must hold their defaults.
  Shape shape() const;

 private:
  const Option* marked(bool Option::*mark) const;
  std::string selected_word() const;
  bool applies(const Option& option) const;
  void read_option(const Option& option, const Field& map) const;
  void refuse_misplaced_keys(const Field& map) const;
  std::string advice_for_misplaced(const Option& option, const Field& map) const;
  Shape map_shape(bool of_selected_word) const;

  std::vector<Option> options_;
};

// A map within a map. Its table is made on demand, so it sees the keys that were read before it,
// and may nest itself. One that does so needs a named shape.
Binding section(const std::function<OptionTable()>& table, std::optional<Shape> shape = {});

}  // namespace echelon::keys
