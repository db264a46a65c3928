#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "io/formats/bytes/read_progress.hpp"
#include "io/formats/common/format.hpp"
#include "io/formats/common/symmetry.hpp"
#include "solvers/sparse/assemble.hpp"

// For the formats that one rank has to read whole before it can send anything on.
namespace echelon {

using Indices = std::vector<std::int64_t>;

struct LoadedMatrix {
  enum class Storage { coordinates, dense_rows, dense_columns };

  Storage storage = Storage::coordinates;
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  bool complex = false;
  bool vectors = false;  // meant as vectors, not as an operator
  Symmetry symmetry = Symmetry::general;
  Indices row_of;  // of each entry, counting from 0; empty when dense
  Indices column_of;
  std::vector<double> values;  // a complex one takes two
  std::string note;            // what had to be assumed
  std::string how;             // as in FileRead

  Offset entries() const { return std::ssize(values) / (complex ? 2 : 1); }
  Entry<Complex64> entry(Offset k) const;
};

// The row of each entry of CSR, or the column of each entry of CSC. `name` is for messages.
Indices expand_pointers(std::span<const std::int64_t> pointers, GlobalIndex lines, Offset entries,
                        int base, std::string_view name);

// Refuses lengths that disagree, entries out of range, values that are not finite, and entries that
// the symmetry rules out. Every parser ends with it.
LoadedMatrix checked(LoadedMatrix matrix);

// Rank 0 loads, and deals the entries out. Collective.
FileRead load_on_root(const Communicator& comm, Log& log,
                      const std::function<LoadedMatrix(ReadProgress&)>& load);

}  // namespace echelon
