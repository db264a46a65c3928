#pragma once

#include "solvers/backend/buffer.hpp"
#include "solvers/sparse/host_vectors.hpp"
#include "solvers/sparse/view.hpp"

namespace echelon {

// One or more vectors of one layout, in back-end memory.
template <class T>
class Vectors {
 public:
  // All zeros.
  Vectors(Device& device, Layout layout, int columns)
      : layout_(std::move(layout)),
        columns_(columns),
        stride_(padded(layout_.local_size())),
        buffer_(device, static_cast<std::size_t>(stride_) * columns) {}
  Vectors(Device& device, const HostVectors<T>& values)
      : Vectors(device, values.layout, values.columns) {
    upload(values);
  }

  const Layout& layout() const { return layout_; }
  int columns() const { return columns_; }
  View<T> view() const { return {buffer_.data(), stride_}; }
  // NOLINTBEGIN(google-explicit-constructor): lets methods be written in the textbook's letters
  operator View<T>() const { return view(); }
  operator View<const T>() const { return view(); }
  // NOLINTEND(google-explicit-constructor)

  void upload(const HostVectors<T>& values) {
    for (int c = 0; c < columns_; ++c) buffer_.upload(values.column(c), c * stride_);
  }
  void download(HostVectors<T>& values) const {
    for (int c = 0; c < columns_; ++c) buffer_.download(values.column(c), c * stride_);
  }
  HostVectors<T> download() const {
    HostVectors<T> values(layout_, columns_);
    download(values);
    return values;
  }

 private:
  // An odd multiple of 16 entries: aligned, and columns do not share cache sets.
  static Offset padded(LocalIndex rows) { return ((Offset{rows} + 15) / 16 | 1) * 16; }

  Layout layout_;
  int columns_;
  Offset stride_;
  Buffer<T> buffer_;
};

}  // namespace echelon
