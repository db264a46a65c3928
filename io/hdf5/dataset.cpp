#include "io/hdf5/dataset.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.hpp"
#include "io/files/damage_guard.hpp"

namespace echelon::hdf5 {
namespace {

// Four times what deflate can reach. Small datasets are exempt.
constexpr double most_expansion = 4096;
constexpr double exempt_bytes = 1 << 26;

bool is_real(H5T_class_t kind) {
  return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;  // h5py's bool is an enum
}

// The names of a complex compound's two parts; nothing for any other type.
std::vector<std::string> complex_part_names(hid_t type) {
  constexpr std::array<std::array<const char*, 2>, 3> spellings{
      {{"r", "i"}, {"real", "imag"}, {"re", "im"}}};
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return {};
  if (!is_real(H5Tget_member_class(type, 0)) || !is_real(H5Tget_member_class(type, 1))) return {};
  for (const auto& [real, imaginary] : spellings) {
    if (H5Tget_member_index(type, real) >= 0 && H5Tget_member_index(type, imaginary) >= 0) {
      return {real, imaginary};
    }
  }
  return {};
}

void check_filters(const Handle& creation, const std::string& path) {
  bool resized = false;
  for (int i = 0; i < H5Pget_nfilters(creation.id()); ++i) {
    std::array<char, 64> name{};
    std::size_t no_values = 0;
    const H5Z_filter_t filter = H5Pget_filter2(creation.id(), i, nullptr, &no_values, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    resized |= filter == H5Z_FILTER_SCALEOFFSET || filter == H5Z_FILTER_NBIT;
    if (filter == lzf_filter_number && resized) {
      throw bad_input(
          "{} has LZF on top of the scale-offset or n-bit filter, where damage cannot be noticed\n"
          "  save it with gzip (h5py: compression=\"gzip\")",
          path);
    }
    if (H5Zfilter_avail(filter) > 0) continue;
    throw bad_input(
        "{} is compressed with the filter `{}` (number {}), which this HDF5 library lacks\n"
        "  save it with gzip or no compression (h5py: compression=\"gzip\"), or, where the filter\n"
        "  is installed, run `h5repack -f GZIP=4 IN OUT`",
        path, name.data(), filter);
  }
}

// HDF5 would hand out zeros for the parts that nobody wrote.
[[noreturn]] void refuse_unwritten(const std::string& path, std::string_view how_much) {
  throw bad_input("{} was created, but {} written\n  write the file again, and close it", path,
                  how_much);
}

// Returns the size of an unpacked chunk.
double check_chunks(const Object& object, const Handle& creation, const Handle& space,
                    std::span<const hsize_t> extents, double element_bytes) {
  std::array<hsize_t, 2> chunk{1, 1};
  check(H5Pget_chunk(creation.id(), 2, chunk.data()), "read " + object.path());
  double needed = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    needed *= std::ceil(static_cast<double>(extents[axis]) / static_cast<double>(chunk[axis]));
  }
  hsize_t stored = 0;
  check(H5Dget_num_chunks(object.id(), space.id(), &stored), "read " + object.path());
  if (static_cast<double>(stored) < needed) refuse_unwritten(object.path(), "only partly");
  return static_cast<double>(chunk[0]) * static_cast<double>(chunk[1]) * element_bytes;
}

// Returns the size of an unpacked chunk, or 0 where there are none.
double check_storage(const Object& object, const Handle& space, std::span<const hsize_t> extents,
                     double element_bytes) {
  const std::string& path = object.path();
  const Handle creation(H5Dget_create_plist(object.id()), "read " + path);
  check_filters(creation, path);
  double bytes = element_bytes;
  for (const hsize_t extent : extents) bytes *= static_cast<double>(extent);
  if (bytes == 0) return 0;

  const hsize_t stored = H5Dget_storage_size(object.id());
  if (stored == 0) refuse_unwritten(path, "never");
  const bool chunked = H5Pget_layout(creation.id()) == H5D_CHUNKED;
  const double chunk_bytes =
      chunked ? check_chunks(object, creation, space, extents, element_bytes) : 0;

  const Handle file(H5Iget_file_id(object.id()), "read " + path);
  hsize_t file_size = 0;
  check(H5Fget_filesize(file.id(), &file_size), "read " + path);
  const auto held = static_cast<double>(std::min(stored, file_size));
  const bool packed = H5Pget_nfilters(creation.id()) > 0;
  bytes = std::max(bytes, chunk_bytes);
  if (bytes > (packed ? std::max(held * most_expansion, exempt_bytes) : held)) {
    throw bad_input(
        "{} promises {:.0f} bytes, more than its {:.0f} in the file can hold\n"
        "  write the file again, without compression if it had any",
        path, bytes, held);
  }
  return chunk_bytes;
}

}  // namespace

bool is_number_array(const Object& object) {
  if (!object.is_dataset()) return false;
  const Handle type(H5Dget_type(object.id()), "read " + object.path());
  if (!is_real(H5Tget_class(type.id())) && complex_part_names(type.id()).empty()) return false;
  const Handle space(H5Dget_space(object.id()), "read " + object.path());
  const int dimensions = H5Sget_simple_extent_ndims(space.id());
  return dimensions == 1 || dimensions == 2;
}

Dataset::Dataset(const Object& group, const std::string& path) {
  const StallLimit limit;
  {
    const Object object = group.open(path);
    path_ = object.path();
    if (object.is_dataset()) check_stored_here(object);
    if (!is_number_array(object)) {
      throw bad_input("{} is not a 1-D or 2-D dataset of numbers\n  store it as one", path_);
    }
    type_ = Handle(H5Dget_type(object.id()), "read " + path_);
    const Handle space(H5Dget_space(object.id()), "read " + path_);
    std::vector<hsize_t> extents(H5Sget_simple_extent_ndims(space.id()));
    H5Sget_simple_extent_dims(space.id(), extents.data(), nullptr);
    chunk_bytes_ = static_cast<std::int64_t>(
        check_storage(object, space, extents, static_cast<double>(H5Tget_size(type_.id()))));
    shape_.assign(extents.begin(), extents.end());
  }
  part_names_ = complex_part_names(type_.id());
  single_precision_ = is_complex() ? H5Tget_size(type_.id()) <= sizeof(Complex32)
                                   : H5Tget_class(type_.id()) == H5T_FLOAT &&
                                         H5Tget_size(type_.id()) <= sizeof(float);

  // Opened again with room for a whole chunk, or each read of a part would unpack all of it.
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS), "open " + path_);
  H5Pset_chunk_cache(access.id(), H5D_CHUNK_CACHE_NSLOTS_DEFAULT,
                     static_cast<std::size_t>(chunk_bytes_) + (1U << 20U), 1);
  handle_ = Handle(H5Dopen2(group.id(), path_.c_str(), access.id()), "open " + path_);
}

void Dataset::read_as(hid_t type, std::int64_t first, std::size_t count, void* place) const {
  if (count == 0) return;
  const auto begin = static_cast<hsize_t>(first);
  std::array<hsize_t, 2> start{begin, 0};
  std::array<hsize_t, 2> extent{count, 1};
  const auto width = static_cast<hsize_t>(shape_.back());
  if (shape_.size() == 2 && begin % width + count <= width) {
    start = {begin / width, begin % width};
    extent = {1, count};
  } else if (shape_.size() == 2) {
    if (begin % width != 0 || count % width != 0) throw std::logic_error("a read splits a row");
    start = {begin / width, 0};
    extent = {count / width, width};
  }
  const std::string action = "read " + path_;
  const StallLimit limit(static_cast<std::int64_t>(count * sizeof(Complex64)) + chunk_bytes_);
  const Handle stored(H5Dget_space(handle_.id()), action);
  const Handle memory(H5Screate_simple(static_cast<int>(shape_.size()), extent.data(), nullptr),
                      action);
  check(H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, start.data(), nullptr, extent.data(),
                            nullptr),
        action);
  check(H5Dread(handle_.id(), type, memory.id(), stored.id(), H5P_DEFAULT, place), action);
}

void Dataset::read(std::int64_t first, std::span<std::int64_t> integers) const {
  const H5T_class_t kind = H5Tget_class(type_.id());
  if (kind == H5T_INTEGER) {
    read_as(H5T_NATIVE_INT64, first, integers.size(), integers.data());
    if (H5Tget_size(type_.id()) < sizeof(std::int64_t)) return;
    // HDF5 clips what does not fit.
    const auto clipped = std::ranges::find(integers, std::numeric_limits<std::int64_t>::max());
    if (clipped == integers.end()) return;
    throw bad_input(
        "{}[{}] (counting from 0) is 2^63 - 1 or more\n"
        "  was a negative number stored as unsigned?",
        path_, first + (clipped - integers.begin()));
  }
  if (kind != H5T_FLOAT) throw bad_input("{} does not hold integers\n  store it as int64", path_);

  std::size_t mantissa_bits = 0;
  H5Tget_fields(type_.id(), nullptr, nullptr, nullptr, nullptr, &mantissa_bits);
  const double exact =
      std::ldexp(1.0, static_cast<int>(std::min<std::size_t>(mantissa_bits + 1, 53)));
  std::vector<double> numbers(integers.size());
  read(first, numbers);
  for (std::int64_t k = 0; k < std::ssize(numbers); ++k) {
    if (numbers[k] != std::floor(numbers[k]) || std::abs(numbers[k]) >= exact) {
      throw bad_input(
          "{}[{}] (counting from 0) is {}, not an exact whole number\n  store it as int64", path_,
          first + k, numbers[k]);
    }
    integers[k] = static_cast<std::int64_t>(numbers[k]);
  }
}

bool Dataset::fits_int32() const {
  if (H5Tget_class(type_.id()) != H5T_INTEGER) return false;
  return H5Tget_size(type_.id()) + (H5Tget_sign(type_.id()) == H5T_SGN_2 ? 0 : 1) <= 4;
}

void Dataset::read(std::int64_t first, std::span<std::int32_t> integers) const {
  read_as(H5T_NATIVE_INT32, first, integers.size(), integers.data());
}

void Dataset::read(std::int64_t first, std::span<double> values) const {
  read_as(H5T_NATIVE_DOUBLE, first, values.size(), values.data());
}

void Dataset::read(std::int64_t first, std::span<Complex64> values) const {
  if (!is_complex()) {
    read_as(H5T_NATIVE_DOUBLE, 2 * first, 2 * values.size(), values.data());
    return;
  }
  const Handle type =
      complex_type(H5T_NATIVE_DOUBLE, part_names_[0].c_str(), part_names_[1].c_str());
  read_as(type.id(), first, values.size(), values.data());
}

}  // namespace echelon::hdf5
