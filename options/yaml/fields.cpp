#include "options/yaml/fields.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/user_text.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string describe(const Value& value) {
  switch (value.kind) {
    case Value::Kind::null:
      return "empty";
    case Value::Kind::scalar:
      return value.text.empty() ? "empty" : excerpt(value.text);
    case Value::Kind::list:
      return value.items.empty() ? "an empty list" : "a list";
    case Value::Kind::map:
      break;
  }
  return "a map";
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

// Why a word that looks right may not be.
std::string hidden_cause(std::string_view word) {
  if (!is_ascii(word)) {
    return "it holds a character that is not ASCII, such as a curly quote or a no-break space";
  }
  return word.find(':') != std::string_view::npos ? "put a space after each colon" : "";
}

std::string on_new_line(std::string_view advice) {
  return advice.empty() ? "" : fmt::format("\n  {}", advice);
}

}  // namespace

std::string alternatives(const Words& words) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 < words.size() ? ", " : " or ";
    text += words[i];
  }
  return text;
}

std::string suggestion(std::string_view given, const Words& words) {
  if (std::string cause = hidden_cause(given); !cause.empty()) return cause;
  const std::string lower = lower_case(given.substr(0, 64));
  std::string_view nearest;
  std::size_t least = lower.size() / 2 + 1;
  for (const std::string_view word : words) {
    const bool abbreviates = lower.size() >= 3 && word.starts_with(lower.substr(0, word.size()));
    const std::size_t distance = edit_distance(lower, word);
    const std::size_t score = abbreviates ? std::min<std::size_t>(distance, 1) : distance;
    if (score >= least) continue;
    least = score;
    nearest = word;
  }
  return nearest.empty() ? "" : fmt::format("did you mean `{}`?", nearest);
}

void Field::allow_keys(const Words& known) const {
  if (value_->kind == Value::Kind::null) return;
  if (!is_map()) throw expected(fmt::format("a map of {}", alternatives(known)));
  for (const Value& member : value_->items) {
    if (std::ranges::count(known, member.key) > 0) continue;
    throw member.error(
        fmt::format("unknown key {}{}\n  the keys here are {}", excerpt(name_of(member.key)),
                    on_new_line(suggestion(member.key, known)), alternatives(known)));
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  const Value* member = value_->find(key);
  if (member == nullptr) return std::nullopt;
  return Field(*member, name_of(key), caller_);
}

Field Field::require(std::string_view key, std::string_view advice) const {
  if (auto member = find(key)) return *member;
  throw value_->error(fmt::format("the key `{}` is missing\n  {}", name_of(key), advice));
}

std::vector<Field> Field::items() const {
  if (!is_list() || value_->items.empty()) throw expected("a list with at least one entry");
  std::vector<Field> fields;
  fields.reserve(value_->items.size());
  for (const Value& item : value_->items) {
    fields.emplace_back(item, fmt::format("{}[{}]", name_, fields.size()), caller_);
  }
  return fields;
}

std::string Field::text(std::string_view wanted) const {
  if (!is_scalar() || value_->text.empty()) throw expected(wanted);
  return value_->text;
}

std::filesystem::path Field::path() const {
  const std::string name = text("a file name");
  if (name != printable(name) || name.find('\n') != std::string::npos) {
    throw expected("a file name without control characters",
                   "in double quotes, a backslash starts an escape: use single quotes");
  }
  const char* home = std::getenv("HOME");
  if (name.starts_with("~/") && home != nullptr) return home + name.substr(1);
  return value_->origin->folder / name;
}

bool Field::flag() const { return index_among({"true", "false"}) == 0; }

std::int64_t Field::integer(std::int64_t least, std::int64_t most) const {
  const auto number = parse_integer(value_->text);
  if (number && *number >= least && *number <= most) return *number;
  throw not_a_number(most == std::numeric_limits<std::int64_t>::max()
                         ? fmt::format("a whole number, at least {}", least)
                         : fmt::format("a whole number from {} to {}", least, most));
}

double Field::real() const {
  if (const auto number = parse_real(value_->text)) return *number;
  throw not_a_number("a finite number within the range of double precision");
}

double Field::non_negative() const {
  if (real() < 0) throw expected("at least 0");
  return real();
}

std::optional<std::size_t> Field::match(const Words& words) const {
  std::string word = lower_case(value_->text);
  if (word == "yes" || word == "on") word = "true";
  if (word == "no" || word == "off") word = "false";
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) return std::nullopt;
  return found - words.begin();
}

std::size_t Field::index_among(const Words& words) const {
  if (const auto index = match(words)) return *index;
  throw expected(alternatives(words), suggestion(value_->text, words));
}

Error Field::error(std::string_view problem) const {
  return value_->error(fmt::format("`{}` {}", name_, problem));
}

Error Field::expected(std::string_view wanted, std::string_view advice) const {
  return error(
      fmt::format("must be {}, but is {}{}", wanted, describe(*value_), on_new_line(advice)));
}

std::string Field::name_of(std::string_view key) const {
  return name_.empty() ? std::string(key) : fmt::format("{}.{}", name_, key);
}

Error Field::not_a_number(std::string_view wanted) const {
  if (value_->text.find(',') == std::string::npos) {
    return expected(wanted, hidden_cause(value_->text));
  }
  return expected(wanted, "a comma is ambiguous: write decimals as 1.5, and thousands as 10_000");
}

}  // namespace echelon
