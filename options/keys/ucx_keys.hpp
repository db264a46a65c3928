#pragma once

#include "options/settings/case.hpp"

namespace echelon {

struct UcxKey {
  std::string_view name;
  const char* variable;
  std::string UcxOptions::*value;
  std::string_view help;
  bool is_size = false;  // or else a list of names
};

inline constexpr auto ucx_keys = std::to_array<UcxKey>({
    {"tls", "UCX_TLS", &UcxOptions::tls, "The transports"},
    {"net_devices", "UCX_NET_DEVICES", &UcxOptions::net_devices, "The network devices"},
    {"rndv_threshold", "UCX_RNDV_THRESH", &UcxOptions::rndv_threshold,
     "The message size from which rendezvous is used", true},
});

namespace keys {

class OptionTable;

// The map `ucx`.
OptionTable transport_key(UcxOptions& ucx);

}  // namespace keys
}  // namespace echelon
