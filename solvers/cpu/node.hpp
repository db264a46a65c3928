#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "solvers/cpu/diagonals.hpp"

namespace echelon {

// A search for nodes stops after so many rows in succession that share nothing.
constexpr int most_lone_rows = 12;

// Up to slice_height neighbouring rows with nearly the same columns, as the unknowns of a mesh's
// node have. One index and one load of x then serve a whole column of it, with a lane for each row.
class Node {
 public:
  // Columns from `begin` to before `end`.
  struct Range {
    LocalIndex begin;
    LocalIndex end;
  };

  // Takes as many of `rows` as it can, counting only their entries in the range. Rows that descend
  // (`step` is -1) fill the lanes from the last. The first row is always taken. If some read
  // ghosts, the range must hold all columns.
  void find(const Pattern& a, std::span<const LocalIndex> rows, int step, Range range);

  int height() const { return height_; }
  int width() const { return static_cast<int>(columns_.size()); }
  Offset entries() const { return entries_; }
  bool masked() const { return entries_ < Offset{height_} * width(); }
  std::span<const LocalIndex> columns() const { return columns_; }  // in the rows' order
  std::span<const std::uint8_t> masks() const { return masks_; }    // the lanes that have each

  // Calls visit(column, place, position) for each entry: the index of its column, its row counted
  // from the node's lowest, and its position in the matrix.
  template <class Visit>
  void for_each_entry(const Pattern& a, Visit visit) const {
    for (int turn = 0; turn < height_; ++turn) {
      Offset position = part_of(a, first_ + turn * step_).data() - a.columns.data();
      const int place = step_ > 0 ? turn : height_ - 1 - turn;
      for (int d = 0; d < width(); ++d) {
        if ((masks_[d] & lane_bit(turn)) != 0) visit(d, place, position++);
      }
    }
  }

 private:
  unsigned lane_bit(int turn) const { return 1U << (step_ > 0 ? turn : slice_height - 1 - turn); }
  std::span<const LocalIndex> part_of(const Pattern& a, LocalIndex row) const;
  bool add_row(std::span<const LocalIndex> row);

  LocalIndex first_ = 0;
  int step_ = 1;
  Range range_{};
  int height_ = 0;
  Offset entries_ = 0;
  std::vector<LocalIndex> columns_;
  std::vector<std::uint8_t> masks_;
  std::vector<LocalIndex> merged_columns_;
  std::vector<std::uint8_t> merged_masks_;
};

// Whether the rows of a slice that was found from `first` on would be smaller as nodes.
bool is_smaller_in_nodes(const Pattern& a, LocalIndex first, const Diagonals& slice);

}  // namespace echelon
