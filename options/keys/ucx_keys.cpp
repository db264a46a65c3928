#include "options/keys/ucx_keys.hpp"

#include <algorithm>

#include "base/user_text.hpp"

namespace echelon {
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

}  // namespace

UcxOptions read_ucx(const Field& field) {
  field.allow_keys({"tls", "net_devices", "rndv_threshold"});
  UcxOptions ucx;
  if (const auto f = field.find("tls")) ucx.tls = read_ucx_names(*f);
  if (const auto f = field.find("net_devices")) ucx.net_devices = read_ucx_names(*f);
  if (const auto f = field.find("rndv_threshold")) ucx.rndv_threshold = read_ucx_size(*f);
  return ucx;
}

}  // namespace echelon
