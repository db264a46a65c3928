#include "options/keys/ucx_keys.hpp"

#include <algorithm>

#include "base/user_text.hpp"
#include "options/table/option_table.hpp"

namespace echelon::keys {
namespace {

std::string read_ucx_names(const Field& field) {
  constexpr std::string_view wanted = "a name or a list of names, without spaces";
  std::string joined;
  for (const Field& item : field.is_list() ? field.items() : std::vector{field}) {
    const std::string name = item.text(wanted);
    if (std::ranges::any_of(name, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
      throw item.expected(wanted);
    }
    joined += (joined.empty() ? "" : ",") + name;
  }
  return joined;
}

// UCX itself would refuse a bad one inside MPI_Init, with no word of the case.
std::string read_ucx_size(const Field& field) {
  constexpr std::string_view wanted = "auto, inf, or a number of bytes such as 8192, 64k or 1m";
  constexpr std::array<std::string_view, 8> suffixes{"", "b", "k", "kb", "m", "mb", "g", "gb"};
  std::string size = lower_case(field.text(wanted));
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const bool is_number = digits > 0 && std::ranges::count(suffixes, size.substr(digits)) > 0;
  if (!is_number && size != "auto" && size != "inf") throw field.expected(wanted);
  return size;
}

Form<std::string> ucx_form(const UcxKey& key) {
  const Shape name{.kind = Shape::Kind::text};
  if (key.is_size)
    return {read_ucx_size, scalar_value<std::string>, either({integer(0).shape, name})};
  return {read_ucx_names, scalar_value<std::string>, either({name, list_shape(name)})};
}

OptionTable transport_settings(UcxOptions& ucx) {
  OptionTable table{};
  for (const UcxKey& key : ucx_keys) {
    std::string& value = ucx.*key.value;
    table =
        table + OptionTable{Option(key.name, value, ucx_form(key), key.help).stated_if([&value] {
          return !value.empty();
        })};
  }
  return table;
}

}  // namespace

OptionTable transport_key(UcxOptions& ucx) {
  return {
      Option("ucx", section([&ucx] { return transport_settings(ucx); }),
             "UCX's settings, unless the environment has them")
          .case_only(
              "the library leaves the environment alone: set UCX's variables before MPI starts"),
  };
}

}  // namespace echelon::keys
