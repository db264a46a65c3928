#pragma once

#include <cstring>
#include <optional>
#include <string_view>

#include "base/host_array.hpp"
#include "base/threads.hpp"
#include "include/echelon/echelon.h"
#include "solvers/backend/cuda_plugin.hpp"

// Reaching a caller's arrays, wherever they are and whatever they hold. Nothing is collective.
namespace echelon {

// An array where the host can read it.
struct HostView {
  const std::byte* data = nullptr;
  HostArray<std::byte> copy;  // if it came from a device
};

// The caller's card and stream.
class CallerMemory {
 public:
  // Makes the card current while it lives, if there is one.
  class Scope {
   public:
    explicit Scope(const CallerMemory& memory);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const CudaPlugin* plugin_ = nullptr;  // if there is a card to go back to
    int before_ = 0;
  };

  // The options must outlive it.
  explicit CallerMemory(const CudaOptions& options) : options_(&options) {}

  void use(int card, void* stream);
  void use_current_card();
  std::optional<int> card() const { return card_; }

  // Refuses a null pointer to some bytes, and one into other memory than `memory` says.
  void check(const void* address, std::size_t bytes, int memory, std::string_view name);
  HostView read(const void* address, std::size_t bytes, int memory, std::string_view name);
  void write_to_device(void* address, const HostArray<std::byte>& bytes);

 private:
  const CudaPlugin& plugin();

  const CudaOptions* options_;
  const CudaPlugin* plugin_ = nullptr;
  std::optional<int> card_;
  void* stream_ = nullptr;
};

// Of an echelon_scalar. Any other number is refused.
std::size_t scalar_bytes(int scalar, std::string_view name);
constexpr bool is_complex_scalar(int scalar) {
  return scalar == ECHELON_COMPLEX128 || scalar == ECHELON_COMPLEX64;
}

// Calls work(S{}) with the type of an echelon_scalar, if `real` or `complex` allows it.
template <bool real, bool complex, class Work>
void with_scalar_type(int scalar, Work work) {
  if constexpr (real) {
    if (scalar == ECHELON_FLOAT64) return work(double{});
    if (scalar == ECHELON_FLOAT32) return work(float{});
  }
  if constexpr (complex) {
    if (scalar == ECHELON_COMPLEX128) return work(Complex64{});
    if (scalar == ECHELON_COMPLEX64) return work(Complex32{});
  }
  throw std::logic_error("an array's type was not checked");
}

// The caller's complex numbers may be less aligned than ours.
template <class S>
S entry_at(const std::byte* array, std::int64_t place) {
  S entry;
  std::memcpy(&entry, array + place * sizeof(S), sizeof(S));
  return entry;
}

// Widens `count` entries, `stride` apart, from the `first` on.
template <class W>
void widen_entries(const std::byte* array, int scalar, std::int64_t first, std::int64_t stride,
                   std::int64_t count, W* out) {
  with_scalar_type<true, is_complex<W>>(scalar, [&]<class S>(S /*type*/) {
    split_evenly(count).each([=](std::int64_t from, std::int64_t end) {
      if (std::is_same_v<S, W> && stride == 1 && end > from) {
        std::memcpy(out + from, array + (first + from) * sizeof(S), (end - from) * sizeof(S));
        return;
      }
      for (std::int64_t i = from; i < end; ++i)
        out[i] = convert<W>(entry_at<S>(array, first + i * stride));
    });
  });
}

}  // namespace echelon
