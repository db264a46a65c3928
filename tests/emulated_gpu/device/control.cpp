#include "tests/emulated_gpu/device/control.hpp"

#include <mpi.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "solvers/sparse/random.hpp"

namespace echelon::emulated {
namespace {

Failure failure_named(std::string_view name) {
  constexpr std::pair<std::string_view, Failure> names[] = {
      {"", Failure::none},
      {"no_driver", Failure::no_driver},
      {"old_driver", Failure::old_driver},
      {"no_device", Failure::no_device},
      {"no_code", Failure::no_code},
      {"wrong_bit", Failure::wrong_bit},
      {"kernel_fault", Failure::kernel_fault},
      {"kernel_hang", Failure::kernel_hang},
      {"old_nccl", Failure::old_nccl},
      {"nccl_no_start", Failure::nccl_no_start},
      {"nccl_error", Failure::nccl_error},
      {"nccl_silence", Failure::nccl_silence},
      {"nccl_refusal", Failure::nccl_refusal},
      {"nccl_hang", Failure::nccl_hang}};
  for (const auto& [known, value] : names) {
    if (known == name) return value;
  }
  fault("ECHELON_EMULATED_FAILURE: there is no failure called `{}`", name);
}

Failure& asked_failure() {
  static Failure asked = failure_named(text_setting("FAILURE"));
  return asked;
}

std::uint64_t& current_seed() {
  static auto seed = static_cast<std::uint64_t>(setting("SEED", 1));
  return seed;
}

}  // namespace

void end_with_fault(std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "emulated GPU fault on rank {}, seed {}: {}\n", world_rank(), current_seed(),
             message);
  std::_Exit(fault_exit_code);
}

std::string_view text_setting(const char* name) {
  const char* text = std::getenv(fmt::format("ECHELON_EMULATED_{}", name).c_str());
  return text == nullptr ? "" : text;
}

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const std::string_view text = text_setting(name);
  if (text.empty()) return otherwise;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < 0) {
    fmt::print(stderr, "ECHELON_EMULATED_{} must be a whole number, not `{}`\n", name, text);
    std::_Exit(fault_exit_code);
  }
  return value;
}

Failure failure() {
  const Failure asked = asked_failure();
  return is_failing_rank() ? asked : Failure::none;
}

void set_failure(Failure failure) { asked_failure() = failure; }

bool is_failing_rank() {
  static const bool here = setting("FAILING_RANK", world_rank()) == world_rank();
  return here;
}

int world_rank() {
  static int rank = 0;
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started != 0 && ended == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

std::uint64_t choice_state = 0;

std::uint64_t seed() { return current_seed(); }

void reseed(std::uint64_t value) { choice_state = scramble(current_seed() = value); }

Counters& counters() {
  static Counters counts;
  return counts;
}

}  // namespace echelon::emulated
