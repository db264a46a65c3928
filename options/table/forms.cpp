#include "options/table/forms.hpp"

namespace echelon::keys {

Form<bool> flag() { return {&Field::flag, scalar_value<bool>, word_shape({"true", "false"})}; }

Form<std::int64_t> integer(std::int64_t least, std::int64_t most) {
  Shape shape{.kind = Shape::Kind::integer, .least = static_cast<double>(least)};
  if (most < std::numeric_limits<std::int64_t>::max()) shape.most = static_cast<double>(most);
  return {[=](const Field& field) { return field.integer(least, most); },
          scalar_value<std::int64_t>, shape};
}

Form<std::optional<int>> integer_or_auto(int least, int most) {
  const Form<std::int64_t> number = integer(least, most);
  const auto read = [number](const Field& field) -> std::optional<int> {
    if (field.match({"auto"})) return std::nullopt;
    return static_cast<int>(number.read(field));
  };
  const auto write = [](const std::optional<int>& value) {
    return value ? scalar_value(*value) : scalar_value("auto");
  };
  return {read, write, either({word_shape({"auto"}), number.shape})};
}

Form<double> non_negative() {
  return {&Field::non_negative, scalar_value<double>, {.kind = Shape::Kind::number, .least = 0}};
}

Form<double> fraction(std::string_view why_not_one) {
  const auto read = [why_not_one](const Field& field) {
    if (field.non_negative() >= 1) throw field.expected("below 1", why_not_one);
    return field.real();
  };
  return {read, scalar_value<double>, {.kind = Shape::Kind::number, .least = 0, .below = 1}};
}

Form<std::string> text(std::string_view wanted) {
  return {[wanted](const Field& field) { return field.text(wanted); },
          scalar_value<std::string>,
          {.kind = Shape::Kind::text}};
}

Form<std::filesystem::path> file_name() {
  const auto write = [](const std::filesystem::path& file) {
    return scalar_value(std::filesystem::absolute(file).string());
  };
  return {&Field::path, write, {.kind = Shape::Kind::text}};
}

}  // namespace echelon::keys
