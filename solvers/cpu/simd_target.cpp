#include "solvers/cpu/simd_target.hpp"

#include "base/error.hpp"
#include "solvers/cpu/simd_dispatch.hpp"

#include <hwy/targets.h>

#include <algorithm>

namespace echelon {
namespace {

struct Known {
  SimdTarget target;
  std::string_view name;
  std::int64_t highway_bit;
};

constexpr std::array<Known, 4> known{{{SimdTarget::avx512, "avx512", HWY_AVX3},
                                      {SimdTarget::avx2, "avx2", HWY_AVX2},
                                      {SimdTarget::neon, "neon", HWY_NEON},
                                      {SimdTarget::scalar, "scalar", 0}}};

bool is_compiled(const Known& entry) {
  return entry.highway_bit == 0 || (HWY_TARGETS & entry.highway_bit) != 0;
}

}  // namespace

std::string_view name_of(SimdTarget target) {
  return known.at(static_cast<std::size_t>(target)).name;
}

std::vector<SimdTarget> available_simd_targets() {
  const std::int64_t supported = hwy::SupportedTargets();
  std::vector<SimdTarget> targets;
  for (const Known& entry : known) {
    const bool runs = (supported & entry.highway_bit) == entry.highway_bit;
    if (is_compiled(entry) && runs) targets.push_back(entry.target);
  }
  return targets;
}

SimdTarget choose_simd_target(std::string_view cap) {
  const std::vector<SimdTarget> available = available_simd_targets();
  if (cap.empty() || cap == "auto") return available.front();
  std::string names = "auto";
  for (const Known& entry : known) {
    if (!is_compiled(entry)) continue;
    if (entry.name == cap) return *std::ranges::lower_bound(available, entry.target);
    names += fmt::format(", {}", entry.name);
  }
  throw bad_input(
      "ECHELON_SIMD is '{}', which names no kernels for this kind of processor\n"
      "  use one of: {}",
      cap, names);
}

}  // namespace echelon
