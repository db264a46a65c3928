#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "io/files/shared_file.hpp"
#include "solvers/sparse/scalar.hpp"

namespace echelon::hdf5 {

// Complex numbers are stored as the compound {r, i}.
enum class Element { int32, int64, float32, float64, complex32, complex64 };

template <class T>
constexpr Element element_of() {
  if (std::is_integral_v<T>) return sizeof(T) == 4 ? Element::int32 : Element::int64;
  if (is_complex<T>) return sizeof(T) == 8 ? Element::complex32 : Element::complex64;
  return sizeof(T) == 4 ? Element::float32 : Element::float64;
}

// All of an HDF5 file but the content of its datasets.
struct Skeleton {
  struct Attribute {
    std::string name;
    std::variant<std::int64_t, std::string> value;
  };
  struct Dataset {
    std::string path;  // groups are made on the way
    Element element;
    std::vector<std::int64_t> shape;
    std::vector<Attribute> attributes;  // a few short ones
  };

  std::vector<Dataset> datasets;
  std::vector<Attribute> attributes;    // of the root group
  std::int64_t aligned_from = 1 << 16;  // datasets of this many bytes start on a page
};

// Rank 0 writes its skeleton into the file. Returns the byte at which each dataset starts; the
// ranks then fill them with plain writes, in row-major order. Collective.
std::vector<std::int64_t> lay_out(const Communicator& comm, SharedFile& file,
                                  const Skeleton& skeleton);

}  // namespace echelon::hdf5
