#pragma once

#include <hdf5.h>

#include <string_view>
#include <utility>

#include "base/error.hpp"

// A thin layer over HDF5. Files are opened by each rank for itself, so nothing here communicates
// unless it says so. Only the main thread may call it.
namespace echelon::hdf5 {

// A filter that h5py and AnnData offer, and the HDF5 library lacks.
constexpr int lzf_filter_number = 32000;

// Silences the library, keeps it from loading plugins, and adds LZF. Call it before anything else
// in HDF5.
void start();

// A system call of the library's failed, which says nothing of the file's content.
class FailedSystemCall : public Error {
 public:
  using Error::Error;
};

// Throws that, or else bad input: "cannot <action>", with the library's own cause.
[[noreturn]] void fail(std::string_view action);

// The result of an HDF5 call, unless it is negative.
template <class Status>
Status check(Status status, std::string_view action) {
  if (status < 0) fail(action);
  return status;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, std::string_view action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  hid_t id() const { return id_; }
  // For a file that was written, whose closing can fail.
  void close(std::string_view action) {
    check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), action);
  }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// How every file is opened: without a lock, which many cluster file systems refuse.
Handle file_access();

// Two numbers of the type `part` under the given names.
Handle complex_type(hid_t part, const char* real_name, const char* imaginary_name);

}  // namespace echelon::hdf5
