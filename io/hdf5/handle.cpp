#include "io/hdf5/handle.hpp"

extern "C" {
#include <lzf.h>
}

#include <charconv>
#include <string>
#include <system_error>

#include "base/error.hpp"

namespace echelon::hdf5 {
namespace {

// Replaces the chunk with its content, and returns that size, or 0 for a failure. The third setting
// is a chunk's size, which the content must have: LZF has no checksum, and HDF5 takes a whole chunk
// from whatever a filter returns.
std::size_t lzf_filter(unsigned flags, std::size_t setting_count, const unsigned* settings,
                       std::size_t bytes, std::size_t* capacity, void** chunk) {
  if ((flags & H5Z_FLAG_REVERSE) == 0 || setting_count < 3 || bytes == 0) return 0;
  const unsigned room = settings[2] + 4;  // some releases of h5py put a Fletcher checksum inside
  void* const unpacked = H5allocate_memory(room, false);
  if (unpacked == nullptr) return 0;
  const unsigned size = lzf_decompress(*chunk, static_cast<unsigned>(bytes), unpacked, room);
  const bool whole = size > 0 && room > settings[2] && (size == settings[2] || size == room);
  H5free_memory(whole ? std::exchange(*chunk, unpacked) : unpacked);
  return whole ? *capacity = size : 0;
}

}  // namespace

void start() {
  constexpr H5Z_class2_t lzf{H5Z_CLASS_T_VERS, lzf_filter_number, 0,         1, "lzf",
                             nullptr,          nullptr,           lzf_filter};
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);
  H5Zregister(&lzf);
}

void fail(std::string_view action) {
  std::string cause;
  const H5E_walk2_t keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  // The library keeps the error number only in its text.
  constexpr std::string_view marker = ", errno = ";
  if (const std::size_t place = cause.rfind(marker); place != std::string::npos) {
    int number = 0;
    std::from_chars(cause.data() + place + marker.size(), cause.data() + cause.size(), number);
    throw FailedSystemCall(
        exit_code_for(number),
        fmt::format("cannot {}: {}\n  see that every rank can read it, and try again", action,
                    std::generic_category().message(number)));
  }
  throw bad_input("cannot {} (HDF5 says: {})\n  if the file is damaged or cut short, make it again",
                  action, cause.substr(0, cause.find('\n')));
}

Handle file_access() {
  start();
  Handle access(H5Pcreate(H5P_FILE_ACCESS), "prepare a file");
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  check(H5Pset_file_locking(access.id(), false, true), "prepare a file");
#endif
  return access;
}

Handle complex_type(hid_t part, const char* real_name, const char* imaginary_name) {
  constexpr std::string_view action = "describe a complex number";
  const std::size_t size = H5Tget_size(part);
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * size), action);
  check(H5Tinsert(type.id(), real_name, 0, part), action);
  check(H5Tinsert(type.id(), imaginary_name, size, part), action);
  return type;
}

}  // namespace echelon::hdf5
