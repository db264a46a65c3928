#pragma once

#include <optional>
#include <string>

#include "io/formats/bytes/read_progress.hpp"
#include "io/formats/common/format.hpp"
#include "io/formats/common/stored_arrays.hpp"
#include "io/hdf5/checksum.hpp"
#include "io/hdf5/dataset.hpp"

// The ways in which an HDF5 group can hold a matrix. A layout only describes its arrays; reading
// and checking them is common to all.
namespace echelon {

struct Hdf5Layout {
  bool (*recognises)(const hdf5::Object& group);
  // Refuses whatever it cannot describe truly.
  StoredArrays (*describe)(const hdf5::Object& group);
  // True for a dataset of the group that is part of the matrix, and so is no vector.
  bool (*owns)(const hdf5::Object& group, std::string_view name);
};

extern const Hdf5Layout binsparse_layout;
extern const Hdf5Layout matlab_layout;
extern const Hdf5Layout plain_layout;

// What the names leave open comes from the group's attributes.
StoredArrays describe_named(const hdf5::Object& group, NamedArrays names);

// Each rank reads its own rows, or its own columns, which it then sends on. Collective.
AnyMatrix read_compressed(const Communicator& comm, const hdf5::Object& group,
                          const StoredArrays& arrays, Log& log);

// For arrays without pointers. Each rank reads a share of the entries. Collective.
AnyMatrix read_coordinates(const Communicator& comm, const hdf5::Object& group,
                           const StoredArrays& arrays, Log& log);
// Moves each row of `packed`, in a contiguous layout, to the line that `lines` names. Collective.
template <class T>
HostMatrix<T> place_lines(const Communicator& comm, const hdf5::Object& group,
                          const StoredArrays& arrays, HostMatrix<T> packed);
// Refuses an entry on the side that is not meant to be stored. Collective.
template <class T>
HostMatrix<T> add_other_triangle(const Communicator& comm, const StoredArrays& arrays,
                                 HostMatrix<T> triangle);

enum class NonFinite { refuse, keep };

// A plain dataset, with one vector a column.
StoredArrays describe_dataset(const hdf5::Object& root, const std::string& path);
// Under Layout::even. Collective.
AnyVectors read_dense(const Communicator& comm, const hdf5::Object& group,
                      const StoredArrays& arrays, NonFinite non_finite);

// Refuses a dataset that is not a list of `length` numbers. `reason` says where that comes from.
void check_length(const hdf5::Dataset& dataset, std::int64_t length, std::string_view reason);

// The same for the values that go with these indices.
void check_values(const hdf5::Dataset& values, const StoredArrays& arrays,
                  const hdf5::Dataset& indices);

// The object that the path names or, with no path, the only one in the file of the wanted kind.
std::string locate(const hdf5::Object& root, const std::string& path, Wanted wanted,
                   std::string& note);

struct OpenArrays {
  StoredArrays arrays;
  hdf5::Object group;
  std::optional<StoredChecksum> checksum;
};

// The matrix or the dataset at a path that locate gave.
OpenArrays open_arrays(const std::filesystem::path& file, const std::string& path,
                       const std::optional<NamedArrays>& names = {});

constexpr std::int64_t result_format_version = 1;

// True for a file that `echelon run` wrote. Refuses one in a newer format than this version's.
bool is_result_file(const hdf5::Object& root);

}  // namespace echelon
