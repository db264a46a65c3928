#include "tests/emulated_gpu/device/planted.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <map>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/memory.hpp"
#include "tests/emulated_gpu/device/scheduler.hpp"

namespace echelon::emulated {
namespace {

std::atomic<bool> faulted = false;

// launch_kernel puts it in front of the arguments.
const char* function_of(const Kernel& kernel) {
  const char* function = nullptr;
  std::memcpy(static_cast<void*>(&function), kernel.arguments.get(), sizeof function);
  return function;
}

// A line has the kernel's address in its library, by which nm knows its name.
void add_to_record(const char* function) {
  const std::string_view file = text_setting("RECORD");
  Dl_info library;
  if (file.empty() || !is_failing_rank() || dladdr(function, &library) == 0) return;
  std::ofstream(std::string(file), std::ios::app)
      << fmt::format("{:x}\n", function - static_cast<const char*>(library.dli_fbase));
}

std::int64_t number_of(const Kernel& kernel) {
  static std::map<const char*, std::int64_t> numbers;
  const auto [known, is_new] = numbers.emplace(function_of(kernel), std::ssize(numbers));
  if (is_new) add_to_record(known->first);
  return known->second;
}

// In each array that the kernel changes, the first word that it changes gets a wrong lowest bit.
void run_with_wrong_bit(const Kernel& kernel) {
  constexpr std::ptrdiff_t word_bytes = 4;
  const std::vector<std::span<std::byte>> arrays = device_allocations();
  std::vector<std::vector<std::byte>> before;
  before.reserve(arrays.size());
  for (const std::span<std::byte> array : arrays) before.emplace_back(array.begin(), array.end());
  run_kernel(kernel);
  for (std::size_t a = 0; a < arrays.size(); ++a) {
    const auto changed = std::ranges::mismatch(arrays[a], before[a]).in1 - arrays[a].begin();
    if (changed < std::ssize(arrays[a])) arrays[a][changed - changed % word_bytes] ^= std::byte{1};
  }
}

}  // namespace

Poll run_as_planted(const Kernel& kernel) {
  if (faulted) return {};
  static const std::int64_t chosen = setting("KERNEL", 1);
  const Failure planted = number_of(kernel) == chosen ? failure() : Failure::none;
  if (planted == Failure::kernel_hang) return [] { return false; };
  if (planted == Failure::kernel_fault) {
    faulted = true;
  } else if (planted == Failure::wrong_bit) {
    run_with_wrong_bit(kernel);
  } else {
    run_kernel(kernel);
  }
  return {};
}

bool has_faulted() { return faulted; }

}  // namespace echelon::emulated
