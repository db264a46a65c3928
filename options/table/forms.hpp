#pragma once

#include <functional>

#include "options/table/shape.hpp"

namespace echelon::keys {

// A kind of value with its range: how it is read, how it is written back, and what it looks like.
template <class T>
struct Form {
  std::function<T(const Field&)> read;
  std::function<Value(const T&)> write;
  Shape shape;
};

// Numbers get the shortest digits that read back exactly.
template <class T>
Value scalar_value(const T& content) {
  return {.kind = Value::Kind::scalar, .text = fmt::format("{}", content)};
}

Form<bool> flag();
Form<std::int64_t> integer(std::int64_t least,
                           std::int64_t most = std::numeric_limits<std::int64_t>::max());
// Nothing stands for `auto`.
Form<std::optional<int>> integer_or_auto(int least, int most);
Form<double> non_negative();
// At least 0, and below 1 for the reason given.
Form<double> fraction(std::string_view why_not_one);
// `wanted` says what it is, as in "a name".
Form<std::string> text(std::string_view wanted);
// It is written back as an absolute path.
Form<std::filesystem::path> file_name();

// The names must outlive the form.
template <class Kind, std::size_t count>
Form<Kind> choice(const std::array<Named<Kind>, count>& names) {
  return {[&names](const Field& field) { return field.choice(names); },
          [&names](const Kind& kind) { return scalar_value(name_in(names, kind)); },
          word_shape(Field::words_of(names))};
}

}  // namespace echelon::keys
