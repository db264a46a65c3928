#include "io/hdf5/skeleton.hpp"

#include "io/hdf5/handle.hpp"

namespace echelon::hdf5 {
namespace {

constexpr std::int64_t page = 4096;
constexpr std::string_view writing = "write it";

Handle type_of(Element element) {
  switch (element) {
    case Element::int32:
      return {H5Tcopy(H5T_NATIVE_INT32), writing};
    case Element::int64:
      return {H5Tcopy(H5T_NATIVE_INT64), writing};
    case Element::float32:
      return {H5Tcopy(H5T_NATIVE_FLOAT), writing};
    case Element::float64:
      return {H5Tcopy(H5T_NATIVE_DOUBLE), writing};
    case Element::complex32:
      return complex_type(H5T_NATIVE_FLOAT, "r", "i");
    case Element::complex64:
      break;
  }
  return complex_type(H5T_NATIVE_DOUBLE, "r", "i");
}

// HDF5 cannot close a file after a failed write, and crashes at exit. So a disk that is full
// must show itself before the library touches it.
void try_for_room(const PartialFile& made, const Skeleton& skeleton) {
  std::int64_t metadata = 2 * page;
  std::int64_t content = 0;
  for (const Skeleton::Attribute& attribute : skeleton.attributes) {
    const auto* text = std::get_if<std::string>(&attribute.value);
    metadata += page / 4 + (text == nullptr ? 0 : 2 * std::ssize(*text));
  }
  for (const Skeleton::Dataset& dataset : skeleton.datasets) {
    auto bytes = static_cast<std::int64_t>(H5Tget_size(type_of(dataset.element).id()));
    for (const std::int64_t extent : dataset.shape) bytes *= extent;
    content += bytes;
    metadata += 3 * page + 2 * std::ssize(dataset.path);
  }
  // Closed before the other ranks write, which sends these zeros on ahead of theirs.
  PartialFile file(made.name(), made.temporary(), Writers::one);
  file.write_at(0, std::vector<std::byte>(metadata));
  file.reserve(metadata + content);
}

void add_attribute(const Handle& holder, const Skeleton::Attribute& attribute) {
  const auto* text = std::get_if<std::string>(&attribute.value);
  const char* characters = text == nullptr ? nullptr : text->c_str();
  const Handle type(H5Tcopy(text == nullptr ? H5T_NATIVE_INT64 : H5T_C_S1), writing);
  const void* value = std::get_if<std::int64_t>(&attribute.value);
  if (text != nullptr) {
    check(H5Tset_size(type.id(), H5T_VARIABLE), writing);
    check(H5Tset_cset(type.id(), H5T_CSET_UTF8), writing);
    value = static_cast<const void*>(&characters);
  }
  const Handle space(H5Screate(H5S_SCALAR), writing);
  const Handle made(H5Acreate2(holder.id(), attribute.name.c_str(), type.id(), space.id(),
                               H5P_DEFAULT, H5P_DEFAULT),
                    writing);
  check(H5Awrite(made.id(), type.id(), value), writing);
}

std::int64_t add_dataset(const Handle& file, const Skeleton::Dataset& dataset) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE), writing);
  check(H5Pset_create_intermediate_group(links.id(), 1), writing);
  check(H5Pset_char_encoding(links.id(), H5T_CSET_UTF8), writing);
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), writing);
  check(H5Pset_alloc_time(creation.id(), H5D_ALLOC_TIME_EARLY), writing);
  check(H5Pset_fill_time(creation.id(), H5D_FILL_TIME_NEVER), writing);
  check(H5Pset_obj_track_times(creation.id(), false), writing);

  const std::vector<hsize_t> extents(dataset.shape.begin(), dataset.shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr),
                     writing);
  const Handle type = type_of(dataset.element);
  const Handle made(H5Dcreate2(file.id(), dataset.path.c_str(), type.id(), space.id(), links.id(),
                               creation.id(), H5P_DEFAULT),
                    "create " + dataset.path);
  for (const Skeleton::Attribute& attribute : dataset.attributes) add_attribute(made, attribute);
  if (H5Sget_simple_extent_npoints(space.id()) == 0) return 0;
  return check(static_cast<std::int64_t>(H5Dget_offset(made.id())), writing);
}

std::vector<std::int64_t> write_skeleton(const std::filesystem::path& path,
                                         const Skeleton& skeleton) {
  const Handle access = file_access();
  check(H5Pset_alignment(access.id(), skeleton.aligned_from, page), writing);
  // From 1.8 on, metadata has checksums, so a damaged file is noticed.
  check(H5Pset_libver_bounds(access.id(), H5F_LIBVER_V18, H5F_LIBVER_V18), writing);
  const Handle creation(H5Pcreate(H5P_FILE_CREATE), writing);
  check(H5Pset_obj_track_times(creation.id(), false), writing);
  Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation.id(), access.id()), writing);
  for (const Skeleton::Attribute& attribute : skeleton.attributes) add_attribute(file, attribute);
  std::vector<std::int64_t> offsets;
  offsets.reserve(skeleton.datasets.size());
  for (const Skeleton::Dataset& dataset : skeleton.datasets) {
    offsets.push_back(add_dataset(file, dataset));
  }
  file.close(writing);
  return offsets;
}

}  // namespace

std::vector<std::int64_t> lay_out(const Communicator& comm, SharedFile& file,
                                  const Skeleton& skeleton) {
  std::vector<std::int64_t> offsets;
  comm.agree([&] {
    if (!comm.is_root()) return;
    start();
    const PartialFile& partial = file.local();
    try_for_room(partial, skeleton);
    try {
      offsets = write_skeleton(partial.temporary(), skeleton);
    } catch (const Error& error) {
      throw Error(ExitCode::machine, error.what()).at(partial.name().string());
    }
  });
  comm.broadcast(offsets);
  return offsets;
}

}  // namespace echelon::hdf5
