#pragma once

#include <span>
#include <utility>
#include <vector>

#include "solvers/backend/device.hpp"

namespace echelon {

// An array in back-end memory. The device must outlive it.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  // All bits zero.
  Buffer(Device& device, std::size_t size) : device_(&device), size_(size) {
    allocate();
    if (size_ > 0) device.zero(data(), bytes());
  }
  Buffer(Device& device, std::span<const T> values) : device_(&device), size_(values.size()) {
    allocate();
    upload(values);
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

  void upload(std::span<const T> values, std::size_t first = 0) {
    if (!values.empty()) device_->upload(data() + first, values.data(), values.size_bytes());
  }
  void download(std::span<T> values, std::size_t first = 0) const {
    if (!values.empty()) device_->download(values.data(), data() + first, values.size_bytes());
  }
  std::vector<T> download() const {
    std::vector<T> values(size_);
    download(values);
    return values;
  }

 private:
  struct Release {
    Device* device;
    std::size_t bytes;
    void operator()(T* memory) const { device->release(memory, bytes); }
  };

  void allocate() {
    if (size_ > 0) data_ = {static_cast<T*>(device_->allocate(bytes())), Release{device_, bytes()}};
  }

  Device* device_ = nullptr;
  std::size_t size_ = 0;
  std::unique_ptr<T, Release> data_{nullptr, Release{nullptr, 0}};
};

// A host array for kernels to read: itself where they can, and otherwise a copy. The array must
// outlive it.
template <class T>
class Readable {
 public:
  Readable(Device& device, std::span<const T> values)
      : copy_(device, device.info().reads_host_memory ? std::span<const T>() : values),
        data_(device.info().reads_host_memory ? values.data() : copy_.data()) {}

  const T* data() const { return data_; }

 private:
  Buffer<T> copy_;
  const T* data_;
};

}  // namespace echelon
