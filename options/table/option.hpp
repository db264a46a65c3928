#pragma once

#include <type_traits>

#include "options/table/forms.hpp"

namespace echelon::keys {

// A form, tied to the variable that holds the value. The variable must outlive it.
struct Binding {
  std::function<void(const Field&)> read;
  std::function<std::optional<Value>()> write;  // nothing, for a value that is absent
  std::function<Shape()> shape;
};

template <class Variable, class T>
Binding binding(Variable& variable, Form<T> form) {
  return {[&variable, read = std::move(form.read)](const Field& field) {
            variable = static_cast<Variable>(read(field));
          },
          [&variable, write = std::move(form.write)] { return write(variable); },
          [shape = std::move(form.shape)] { return shape; }};
}

// An optional variable is empty while its key is absent, unless the form has a word for that.
template <class Held, class T>
requires(!std::is_same_v<std::optional<Held>, T>) Binding
    binding(std::optional<Held>& variable, Form<T> form) {
  return {[&variable, read = std::move(form.read)](const Field& field) {
            variable = static_cast<Held>(read(field));
          },
          [&variable, write = std::move(form.write)]() -> std::optional<Value> {
            if (!variable) return std::nullopt;
            return write(static_cast<T>(*variable));
          },
          [shape = std::move(form.shape)] { return shape; }};
}

// All that there is to know about one key. Its default is what its variable starts with, unless
// `by_default` says otherwise. Keys and texts must be literals.
class Option {
 public:
  Option(std::string_view key, Binding value, std::string_view help)
      : key_(key), help_(help), value_(std::move(value)) {}
  template <class Variable, class T>
  Option(std::string_view key, Variable& variable, Form<T> form, std::string_view help)
      : Option(key, binding(variable, std::move(form)), help) {}

  // `advice` says what to add when it is missing.
  Option& required(std::string_view advice) { return set(missing_advice_, advice); }
  // Its word decides which of the table's other options apply, as `operation` does.
  Option& selects() { return set(selects_, true); }
  // It applies only under these words of the option that selects. A key may have several entries,
  // for different words.
  Option& only_for(Words words) { return set(only_for_, std::move(words)); }
  // What to advise where it does not apply, if not to remove it.
  Option& elsewhere(std::string_view advice) { return set(misplaced_advice_, advice); }
  // A library call refuses it, with this advice.
  Option& case_only(std::string_view advice) { return set(library_advice_, advice); }
  // Its value may stand in place of the whole map, as `amg` does for `{type: amg}`.
  Option& short_form() { return set(is_short_form_, true); }

  using Default = std::function<void(const Field& map)>;
  using Sequel = std::function<void(const Field& field, const Field& map)>;
  // For a default that depends on other keys. It runs whether or not the option applies, after the
  // options before this one have been read.
  Option& by_default(Default set_default) { return set(set_default_, std::move(set_default)); }
  // Runs once the key has been read, for a rule between keys.
  Option& then(Sequel sequel) { return set(sequel_, std::move(sequel)); }

  // The resolved case has the key only if this holds.
  Option& stated_if(std::function<bool()> test) { return set(is_stated_, std::move(test)); }
  // The resolved case has this value, for a variable that stays empty by default.
  Option& stated_as(std::function<Value()> write) { return set(value_.write, std::move(write)); }

 private:
  friend class OptionTable;

  bool may_stand_in(const Field& map) const { return !map.in_library() || library_advice_.empty(); }

  template <class Member, class Given>
  Option& set(Member& member, Given&& given) {
    member = std::forward<Given>(given);
    return *this;
  }

  std::string_view key_;
  std::string_view help_;
  Binding value_;
  Words only_for_;
  std::string_view missing_advice_;
  std::string_view misplaced_advice_;
  std::string_view library_advice_;
  bool selects_ = false;
  bool is_short_form_ = false;
  Default set_default_;
  Sequel sequel_;
  std::function<bool()> is_stated_;
};

}  // namespace echelon::keys
