#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "solvers/backend/buffer.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {

// Where a trial runs on one device. It gets the same numbers on each, and leaves its results here.
class TrialBench {
 public:
  explicit TrialBench(Device& device) : device_(device) {}

  Device& device() const { return device_; }
  template <class T>
  Kernels<T>& kernels() const {
    return device_.kernels<T>();
  }

  LocalIndex index_below(LocalIndex end) {
    return static_cast<LocalIndex>(random_bits(0, drawn_++) % end);
  }
  // Between -scale and scale, with a full mantissa, so that every operation has to round.
  template <class T>
  T number(double scale = 1) {
    if constexpr (is_complex<T>) {
      return {number<Real<T>>(scale), number<Real<T>>(scale)};
    } else {
      return static_cast<T>(scale * (2 * random_fraction(0, drawn_++) - 1) / 1.1);
    }
  }
  template <class T>
  std::vector<T> numbers(std::size_t count, double scale = 1) {
    std::vector<T> values(count);
    for (T& value : values) value = number<T>(scale);
    return values;
  }

  // A copy on the device, which lasts as long as the bench.
  template <class T>
  T* input(const std::vector<T>& values) {
    return copy_into(inputs_, values);
  }
  // The same for an array that kernels write.
  template <class T>
  T* output(const std::vector<T>& values) {
    return copy_into(outputs_, values);
  }
  template <class T>
  View<T> input_vectors(LocalIndex rows, int columns) {
    return {input(numbers<T>(stride_for(rows) * columns)), stride_for(rows)};
  }
  template <class T>
  View<T> output_vectors(LocalIndex rows, int columns) {
    return {output(numbers<T>(stride_for(rows) * columns)), stride_for(rows)};
  }

  // Adds all outputs, as they now are, to the results. A trial calls it before its operators go.
  void record() {
    for (const Buffer<std::byte>& array : outputs_) results_.push_back(array.download());
  }
  bool has_results_of(const TrialBench& other) const { return results_ == other.results_; }

 private:
  static Offset stride_for(LocalIndex rows) { return (Offset{rows} + 15) / 16 * 16; }

  template <class T>
  T* copy_into(std::vector<Buffer<std::byte>>& arrays, const std::vector<T>& values) {
    return reinterpret_cast<T*>(
        arrays.emplace_back(device_, std::as_bytes(std::span(values))).data());
  }

  Device& device_;
  std::uint64_t drawn_ = 0;
  std::vector<Buffer<std::byte>> inputs_;
  std::vector<Buffer<std::byte>> outputs_;
  std::vector<std::vector<std::byte>> results_;
};

}  // namespace echelon
