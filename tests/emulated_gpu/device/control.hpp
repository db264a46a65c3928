#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

// How tests steer the emulated device, and how it reports.
namespace echelon::emulated {

constexpr int fault_exit_code = 70;

[[noreturn]] void end_with_fault(std::string_view message);

// A broken rule ends the process, so that no caller can take it for an error to recover from.
template <class... Args>
[[noreturn, gnu::cold]] void fault(fmt::format_string<Args...> text, Args&&... args) {
  end_with_fault(fmt::format(text, std::forward<Args>(args)...));
}

inline void require(bool holds, std::string_view call, std::string_view complaint) {
  if (!holds) fault("{}: {}", call, complaint);
}

// The environment variable ECHELON_EMULATED_<name>.
std::int64_t setting(const char* name, std::int64_t otherwise);
std::string_view text_setting(const char* name);

enum class Failure {
  none,
  no_driver,
  old_driver,
  no_device,
  no_code,
  wrong_bit,
  kernel_fault,
  kernel_hang,
  old_nccl,
  nccl_no_start,
  nccl_error,
  nccl_silence,
  nccl_refusal,
  nccl_hang
};
// The failure that this rank was asked to show.
Failure failure();
// In place of what the environment asks for.
void set_failure(Failure failure);
bool is_failing_rank();

int world_rank();

std::uint64_t seed();
void reseed(std::uint64_t value);
extern std::uint64_t choice_state;
// The next of the seeded choices, below `count`. It is made at each switch of threads, so it is
// only a linear congruence.
inline unsigned choose(unsigned count) {
  choice_state = choice_state * 0xd1342543de82ef95U + 1;
  return static_cast<unsigned>((choice_state >> 32U) * count >> 32U);
}

struct Counters {
  std::int64_t host_waits = 0;  // calls that block, or may block, on the device
  std::int64_t kernels = 0;
  std::int64_t graph_launches = 0;
  std::int64_t cusparse_calls = 0;
  std::int64_t nccl_operations = 0;
};
Counters& counters();

}  // namespace echelon::emulated
