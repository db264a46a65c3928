#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/hdf5/skeleton.hpp"
#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

// Checksums of what Echelon writes to HDF5. They cover the numbers and their places, and not the
// file's bytes, so no rank count changes them and they outlive `h5repack` and `h5copy`. Files hold
// them, so the checksum of given numbers must never change.
namespace echelon {

// The attribute that holds one, on a Binsparse group or on a result's dataset.
constexpr const char* checksum_name = "echelon_checksum";

// Covers the shape, the pattern and every bit of the values. Collective.
template <class T>
std::uint64_t checksum_of(const Communicator& comm, const HostMatrix<T>& matrix);
// Single precision counts as the doubles that a reader makes of it. Collective.
template <class T>
std::uint64_t checksum_of(const Communicator& comm, const HostVectors<T>& vectors);

hdf5::Skeleton::Attribute checksum_attribute(std::uint64_t checksum);

struct StoredChecksum {
  std::string holder;  // the path of the group or dataset
  std::string text;
};

// Refuses, on every rank, what was read if the file has another checksum for it. Collective.
void verify_checksum(const Communicator& comm, const std::optional<StoredChecksum>& stored,
                     const AnyMatrix& matrix);
void verify_checksum(const Communicator& comm, const std::optional<StoredChecksum>& stored,
                     const AnyVectors& vectors);

}  // namespace echelon
