#pragma once

#include "options/settings/case.hpp"
#include "options/yaml/fields.hpp"

namespace echelon {

struct UcxKey {
  std::string_view name;
  const char* variable;
  std::string UcxOptions::*value;
};

inline constexpr auto ucx_keys = std::to_array<UcxKey>({
    {"tls", "UCX_TLS", &UcxOptions::tls},
    {"net_devices", "UCX_NET_DEVICES", &UcxOptions::net_devices},
    {"rndv_threshold", "UCX_RNDV_THRESH", &UcxOptions::rndv_threshold},
});

UcxOptions read_ucx(const Field& field);

}  // namespace echelon
