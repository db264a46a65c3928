#include "options/table/option_table.hpp"

#include <algorithm>

namespace echelon::keys {
namespace {

void add_once(Words& words, std::string_view word) {
  if (std::ranges::count(words, word) == 0) words.push_back(word);
}

}  // namespace

const Option* OptionTable::marked(bool Option::*mark) const {
  const auto found = std::ranges::find(options_, true, mark);
  return found == options_.end() ? nullptr : &*found;
}

std::string OptionTable::selected_word() const {
  const Option* selector = marked(&Option::selects_);
  if (selector == nullptr) throw std::logic_error("`only_for` needs an option that selects");
  return selector->value_.write().value_or(Value{}).text;
}

bool OptionTable::applies(const Option& option) const {
  return option.only_for_.empty() || std::ranges::count(option.only_for_, selected_word()) > 0;
}

bool OptionTable::applies(std::string_view key) const {
  bool known = false;
  for (const Option& option : options_) {
    if (option.key_ != key) continue;
    if (applies(option)) return true;
    known = true;
  }
  return !known;
}

Words OptionTable::key_names() const {
  Words names;
  for (const Option& option : options_) add_once(names, option.key_);
  return names;
}

void OptionTable::read(const Field& field) const {
  if (const Option* short_form = marked(&Option::is_short_form_); short_form && !field.is_map()) {
    set_defaults();
    short_form->value_.read(field);
    return;
  }
  refuse_other_keys(field);
  read_own_keys(field);
}

void OptionTable::refuse_other_keys(const Field& map) const {
  Words known;
  for (const Option& option : options_) {
    if (option.may_stand_in(map)) {
      add_once(known, option.key_);
    } else if (const auto field = map.find(option.key_)) {
      throw field->error(
          fmt::format("is not an option of the library\n  {}", option.library_advice_));
    }
  }
  map.allow_keys(known);
}

void OptionTable::read_own_keys(const Field& map) const {
  for (const Option& option : options_) {
    if (option.set_default_) option.set_default_(map);
    if (applies(option)) read_option(option, map);
    if (option.selects_) refuse_misplaced_keys(map);
  }
}

void OptionTable::set_defaults() const {
  const Value nothing;
  for (const Option& option : options_) {
    if (option.set_default_) option.set_default_(Field(nothing, ""));
  }
}

void OptionTable::select(const Field& map) const {
  if (const Option* selector = marked(&Option::selects_)) read_option(*selector, map);
}

void OptionTable::read_option(const Option& option, const Field& map) const {
  if (!option.may_stand_in(map)) return;
  const std::optional<Field> field = option.missing_advice_.empty()
                                         ? map.find(option.key_)
                                         : map.require(option.key_, option.missing_advice_);
  if (!field) return;
  option.value_.read(*field);
  if (option.sequel_) option.sequel_(*field, map);
}

void OptionTable::refuse_misplaced_keys(const Field& map) const {
  for (const Option& option : options_) {
    const auto field = map.find(option.key_);
    if (!field || applies(option.key_)) continue;
    throw field->error(fmt::format("does not apply to `{}: {}`\n  {}",
                                   marked(&Option::selects_)->key_, selected_word(),
                                   advice_for_misplaced(option, map)));
  }
}

std::string OptionTable::advice_for_misplaced(const Option& option, const Field& map) const {
  if (!option.misplaced_advice_.empty()) return std::string(option.misplaced_advice_);
  if (!marked(&Option::selects_)->is_short_form_) {
    return fmt::format("remove it, or use {}", option.only_for_.front());
  }
  Words own;
  for (const Option& other : options_) {
    if (!other.selects_ && applies(other) && other.may_stand_in(map)) own.push_back(other.key_);
  }
  return own.empty() ? "it has no options" : "it takes " + alternatives(own);
}

Value OptionTable::write() const {
  Value map{.kind = Value::Kind::map};
  for (const Option& option : options_) {
    if (!applies(option) || (option.is_stated_ && !option.is_stated_())) continue;
    std::optional<Value> member = option.value_.write();
    if (!member) continue;
    member->key = option.key_;
    map.items.push_back(std::move(*member));
  }
  const Option* short_form = marked(&Option::is_short_form_);
  if (short_form != nullptr && map.items.size() == 1) return map.items.front();
  return map;
}

Shape OptionTable::map_shape(bool of_selected_word) const {
  Shape map{.kind = Shape::Kind::map};
  for (const Option& option : options_) {
    if (of_selected_word && !applies(option)) continue;
    Shape member = option.value_.shape();
    member.key = option.key_;
    member.help = option.help_;
    member.required = !option.missing_advice_.empty() && option.only_for_.empty();
    member.selects = option.selects_;
    member.is_short_form = option.is_short_form_;
    if (option.missing_advice_.empty() && member.kind != Shape::Kind::text) {
      member.default_text = option.value_.write().value_or(Value{}).text;
    }
    map.parts.push_back(std::move(member));
  }
  return map;
}

Shape OptionTable::shape() const {
  set_defaults();
  const Option* selector = marked(&Option::selects_);
  const Words words = selector != nullptr ? selector->value_.shape().words : Words{};
  for (const Option& option : options_) {
    for (const std::string_view word : option.only_for_) {
      if (std::ranges::count(words, word) > 0) continue;
      throw std::logic_error(fmt::format("nothing selects {}, for `{}`", word, option.key_));
    }
  }
  const Option* short_form = marked(&Option::is_short_form_);
  if (short_form == nullptr) return map_shape(false);
  Shape forms = either({short_form->value_.shape()});
  if (short_form != selector) {
    forms.parts.push_back(map_shape(false));
    return forms;
  }
  // A map for each type, with that type's options alone. Only the default need not be named.
  const std::string usual = selected_word();
  for (const std::string_view word : words) {
    const Value selected = scalar_value(word);
    selector->value_.read(Field(selected, ""));
    Shape& map = forms.parts.emplace_back(map_shape(true));
    Shape& type = *std::ranges::find(map.parts, true, &Shape::selects);
    type.words = {word};
    type.required = type.required || word != usual;
    if (type.required) type.default_text.clear();
  }
  return forms;
}

Binding section(const std::function<OptionTable()>& table, std::optional<Shape> shape) {
  return {[table](const Field& field) { table().read(field); },
          [table]() -> std::optional<Value> {
            Value value = table().write();
            if (value.kind == Value::Kind::map && value.items.empty()) return std::nullopt;
            return value;
          },
          [table, shape = std::move(shape)] { return shape ? *shape : table().shape(); }};
}

}  // namespace echelon::keys
