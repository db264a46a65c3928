#pragma once

// The emulated side of solvers/cuda/primitives.cuh, with the CUDA built-ins that kernels may use.

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "solvers/sparse/scalar.hpp"
#include "tests/emulated_gpu/device/kernel_api.hpp"

#undef __forceinline__
#undef __grid_constant__
#undef __launch_bounds__
#define __forceinline__ inline __attribute__((always_inline))
#define __grid_constant__
#define __launch_bounds__(...)
#define threadIdx (::echelon::emulated::Coordinate{::echelon::emulated::thread_index()})
#define blockIdx (::echelon::emulated::Coordinate{::echelon::emulated::block_index()})
#define blockDim (::echelon::emulated::Coordinate{::echelon::emulated::sum_block()})
#define gridDim (::echelon::emulated::Coordinate{::echelon::emulated::grid_size()})

inline void __syncthreads() { echelon::emulated::block_barrier(); }
inline void __syncwarp() { echelon::emulated::warp_barrier(); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = echelon::emulated::shuffle(mask, bits, static_cast<unsigned>(lane) % 32);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, static_cast<int>(lane + distance < 32 ? lane + distance : lane));
}

namespace echelon::gpu {

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                   cudaStream_t stream, const Arguments&... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel takes at most 4 KiB");
  struct Call {
    void (*kernel)(Parameters...);
    std::tuple<Parameters...> arguments;
  };
  const auto run = [](const void* call) {
    std::apply(static_cast<const Call*>(call)->kernel, static_cast<const Call*>(call)->arguments);
  };
  emulated::launch({emulated::kernel_taking<Parameters...>(), blocks, threads, run,
                    std::make_shared<const Call>(Call{kernel, {arguments...}}), sizeof(Call)},
                   stream);
}

template <class T, int count>
T* shared_array() {
  static char key;
  return static_cast<T*>(emulated::shared_memory(&key, sizeof(T) * count));
}

template <class Word>
Word peek(const Word* from) {
  Word word = 0;
  emulated::peek(from, &word, sizeof word);
  return word;
}
template <class Word>
void post(Word* to, std::type_identity_t<Word> word) {
  emulated::post(to, &word, sizeof word);
}

inline void fence() { emulated::fence(); }

inline std::int32_t atomic_add(std::int32_t* to, std::int32_t amount) {
  return emulated::add(to, amount);
}
inline void atomic_add(std::int64_t* to, std::int64_t amount) { emulated::add(to, amount); }

template <class T>
T load_streaming(const T* from) {
  return *from;
}

// A prefetch never faults, whatever the address.
inline void prefetch(const void* /*address*/) {}

inline void between_looks() { emulated::pause(); }
inline void doze() {}
inline std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace echelon::gpu
