#pragma once

#include "solvers/backend/buffer.hpp"
#include "solvers/backend/cuda_options.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/cuda/queue.hpp"

// Echelon's own kernels, which give the CPU's bits.
namespace echelon::gpu {

// Both references must outlive every operator.
struct NativeContext {
  Device& device;
  Queue& queue;
  LentThreads threads;
};

template <class T>
std::unique_ptr<LocalProduct<T>> make_native_product(const NativeContext& context,
                                                     const Csr<T>& matrix, int columns);

template <class T>
std::unique_ptr<LocalTriangle<T>> make_native_triangle(const NativeContext& context,
                                                       const Csr<T>& triangle,
                                                       const StagedRows& order, int columns);

// Keeps no reference to the factor.
template <class T>
std::unique_ptr<LocalFronts<T>> make_native_fronts(const NativeContext& context,
                                                   const LocalFactor& factor, int columns);

// The device copies of a format's arrays.
class ResidentArrays {
 public:
  explicit ResidentArrays(Device& device) : device_(device) {}

  template <class Array>
  const typename Array::value_type* add(const Array& array) {
    const auto& copy = buffers_.emplace_back(device_, std::as_bytes(std::span(array)));
    bytes_ += static_cast<std::int64_t>(copy.bytes());
    return reinterpret_cast<const typename Array::value_type*>(copy.data());
  }
  std::int64_t bytes() const { return bytes_; }

 private:
  Device& device_;
  std::vector<Buffer<std::byte>> buffers_;
  std::int64_t bytes_ = 0;
};

}  // namespace echelon::gpu
