#pragma once

#include <driver_types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

// What compiled kernels call.
namespace echelon::emulated {

struct Kernel {
  const char* name;
  unsigned blocks;
  unsigned threads;
  void (*run)(const void* arguments);  // one thread
  std::shared_ptr<const void> arguments;
  std::size_t argument_bytes;
};

std::string name_kernel(std::string_view signature);

// A kernel's own name is not known, so messages call it by its parameters.
template <class... Parameters>
const char* kernel_taking() {
  static const std::string name = name_kernel(__PRETTY_FUNCTION__);
  return name.c_str();
}

void launch(Kernel kernel, cudaStream_t stream);

struct Coordinate {
  unsigned x;
};

[[gnu::const]] unsigned thread_index();
[[gnu::const]] unsigned block_index();
[[gnu::const]] unsigned sum_block();
[[gnu::const]] unsigned grid_size();

void block_barrier();
void warp_barrier();
std::uint64_t shuffle(unsigned mask, std::uint64_t bits, unsigned from_lane);
void* shared_memory(const void* key, std::size_t bytes);

void peek(const void* from, void* word, std::size_t bytes);
void post(void* to, const void* word, std::size_t bytes);
void fence();
std::int32_t add(std::int32_t* to, std::int32_t amount);
void add(std::int64_t* to, std::int64_t amount);
void pause();

}  // namespace echelon::emulated
