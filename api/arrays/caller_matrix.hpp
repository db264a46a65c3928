#pragma once

#include <string>

#include "api/arrays/caller_memory.hpp"
#include "api/arrays/split.hpp"

namespace echelon {

// One argument's matrix, on all ranks, where the host can read it.
class CallerMatrix {
 public:
  enum class Needs { pattern, values };

  // Refuses a description that makes no sense or differs between the ranks, pointers that do not
  // fit it, and values that are not finite. Collective.
  CallerMatrix(const Communicator& comm, CallerMemory& memory, const echelon_matrix* given,
               std::string name, Needs needs);

  const std::string& name() const { return name_; }
  const RankSplit& split() const { return split_; }
  GlobalIndex rows() const { return split_.size(); }
  GlobalIndex columns() const { return columns_; }
  std::int64_t own_rows() const { return given_.rows; }
  std::int64_t own_nonzeros() const { return given_.nonzeros; }
  bool complex() const { return is_complex_scalar(given_.scalar); }
  int block_size() const { return block_size_; }  // 0 if none was given
  bool has_pattern() const { return has_pattern_; }

  // Where one of this rank's rows starts, counting from 0.
  std::int64_t pointer(std::int64_t row) const {
    if (pointers_.data == nullptr) return 0;
    return unbased(given_.pointer_type == ECHELON_INT32
                       ? entry_at<std::int32_t>(pointers_.data, row)
                       : entry_at<std::int64_t>(pointers_.data, row));
  }
  // These count from 0 too.
  void read_indices(std::int64_t first, std::int64_t count, GlobalIndex* out) const;
  template <class W>
  void read_values(std::int64_t first, std::int64_t count, W* out) const {
    widen_entries(values_.data, given_.scalar, first, 1, count, out);
  }

  // Refuses a column that the matrix does not have. Not collective.
  void check_indices(GlobalIndex first_row) const;
  // Of this rank's pointers and indices as they were given.
  std::uint64_t pattern_digest() const;

 private:
  // Wraps around, where a wild number would overflow.
  std::int64_t unbased(std::int64_t number) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(number) - given_.base);
  }
  void settle(CallerMemory& memory, const echelon_matrix* given, Needs needs);
  void agree_on_shape(const Communicator& comm);
  void check_pointers(GlobalIndex first_row) const;
  void check_values(const Communicator& comm) const;
  std::int64_t row_of(std::int64_t entry) const;

  std::string name_;
  echelon_matrix given_{};
  bool has_pattern_ = true;
  HostView pointers_;
  HostView indices_;
  HostView values_;
  RankSplit split_;
  GlobalIndex columns_ = 0;
  int block_size_ = 0;
};

}  // namespace echelon
