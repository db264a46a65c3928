#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace echelon {

// Memory aligned to a cache line, and on huge pages when it is large.
void* allocate_host(std::size_t bytes);
void release_host(void* memory, std::size_t bytes) noexcept;

template <class T>
struct BulkAllocator {
  using value_type = T;

  BulkAllocator() = default;
  template <class U>
  explicit BulkAllocator(const BulkAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_host(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) {
    release_host(static_cast<void*>(memory), count * sizeof(T));
  }
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const BulkAllocator& /*other*/) const = default;
};

// A vector for bulk data. Unlike std::vector, HostArray(n) and resize(n) leave numbers unset,
// which saves a pass over memory: give a value where zeros are wanted.
template <class T>
using HostArray = std::vector<T, BulkAllocator<T>>;

template <class Array>
std::ptrdiff_t size_in_bytes(const Array& array) {
  return static_cast<std::ptrdiff_t>(array.size() * sizeof(typename Array::value_type));
}

// Makes room for `count` more entries, unset, and returns the first.
template <class T>
T* extend(HostArray<T>& array, std::size_t count) {
  array.resize(array.size() + count);
  return array.data() + (array.size() - count);
}

}  // namespace echelon
