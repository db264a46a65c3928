#pragma once

#include <cstring>

#include "base/host_array.hpp"

namespace echelon {

// Whether allocate_host gives so many bytes as fresh pages, which are zero.
bool comes_zeroed(std::size_t bytes);

// For scratch of which a thread uses only a part: the rest of a large array takes no memory.
template <class T>
HostArray<T> zeroed_array(std::size_t count) {
  HostArray<T> array(count);
  if (count > 0 && !comes_zeroed(count * sizeof(T))) {
    std::memset(static_cast<void*>(array.data()), 0, count * sizeof(T));
  }
  return array;
}

}  // namespace echelon
