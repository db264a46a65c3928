#pragma once

#include <string>

#include "api/arrays/caller_memory.hpp"
#include "api/arrays/split.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// One argument's vectors, on all ranks. All but the accessors are collective.
class CallerVectors {
 public:
  // Refuses a description that makes no sense, or that differs between the ranks.
  CallerVectors(const Communicator& comm, CallerMemory& memory, const echelon_vectors* given,
                std::string name);

  const std::string& name() const { return name_; }
  GlobalIndex rows() const { return split_.size(); }
  int columns() const { return static_cast<int>(given_.columns); }
  bool complex() const { return is_complex_scalar(given_.scalar); }

  // Refuses another length than the matrix's, where `counts` is "rows" or "columns".
  void require_length(GlobalIndex length, std::string_view counts) const;
  // Refuses vectors that cannot hold a result of this many columns.
  void require_room(int result_columns, bool result_is_complex) const;

  // Refuses entries that are not finite, and complex ones for a real W.
  template <class W>
  HostVectors<W> read(const Layout& layout) const;
  template <class T>
  void write(const HostVectors<T>& vectors) const;

 private:
  void settle(const echelon_vectors* given);

  const Communicator& comm_;
  CallerMemory& memory_;
  std::string name_;
  echelon_vectors given_{};  // with its defaults filled in
  std::size_t bytes_ = 0;    // from the first entry to the last
  RankSplit split_;
};

}  // namespace echelon
