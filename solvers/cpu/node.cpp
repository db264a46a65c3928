#include "solvers/cpu/node.hpp"

#include <algorithm>

namespace echelon {

void Node::find(const Pattern& a, std::span<const LocalIndex> rows, int step, Range range) {
  first_ = rows.front();
  step_ = step;
  range_ = range;
  const auto first_row = part_of(a, first_);
  columns_.assign(first_row.begin(), first_row.end());
  masks_.assign(first_row.size(), static_cast<std::uint8_t>(lane_bit(0)));
  entries_ = std::ssize(first_row);
  height_ = 1;
  while (height_ < std::min<Offset>(std::ssize(rows), slice_height) &&
         rows[height_] == first_ + height_ * step && add_row(part_of(a, rows[height_]))) {
    ++height_;
  }
}

std::span<const LocalIndex> Node::part_of(const Pattern& a, LocalIndex row) const {
  auto part = a.columns_of(row);
  while (!part.empty() && part.front() < range_.begin) part = part.subspan(1);
  while (!part.empty() && part.back() >= range_.end) part = part.first(part.size() - 1);
  return part;
}

bool Node::add_row(std::span<const LocalIndex> row) {
  const auto bit = static_cast<std::uint8_t>(lane_bit(height_));
  if (std::ranges::equal(row, columns_)) {
    for (std::uint8_t& mask : masks_) mask |= bit;
    entries_ += std::ssize(row);
    return true;
  }
  // Neighbours on a grid would need a third of padding, and are better apart.
  const std::size_t widest = (entries_ + row.size()) * 5 / 4 / (height_ + 1);
  if (std::max(row.size(), columns_.size()) > widest) return false;
  merged_columns_.resize(widest);
  merged_masks_.resize(widest);
  // Locals, since a store of a byte could change any member.
  const std::span<const LocalIndex> columns = columns_;
  const std::uint8_t* const masks = masks_.data();
  LocalIndex* const to_columns = merged_columns_.data();
  std::uint8_t* const to_masks = merged_masks_.data();
  std::size_t width = 0;
  for (std::size_t d = 0, k = 0; d < columns.size() || k < row.size(); ++width) {
    if (d < columns.size() && k < row.size() && columns[d] == row[k]) {
      to_columns[width] = row[k++];
      to_masks[width] = masks[d++] | bit;
      continue;
    }
    const bool in_node = k == row.size() || (d < columns.size() && columns[d] < row[k]);
    const LocalIndex column = in_node ? columns[d] : row[k];
    const std::uint8_t mask = in_node ? masks[d++] : bit;
    k += in_node ? 0 : 1;
    if (width + 1 + std::max(columns.size() - d, row.size() - k) > widest) return false;
    to_columns[width] = column;
    to_masks[width] = mask;
  }
  merged_columns_.resize(width);
  merged_masks_.resize(width);
  columns_.swap(merged_columns_);
  masks_.swap(merged_masks_);
  entries_ += std::ssize(row);
  return true;
}

bool is_smaller_in_nodes(const Pattern& a, LocalIndex first, const Diagonals& slice) {
  const Offset entries = a.pointers[first + slice_height] - a.pointers[first];
  if (Offset{8} * slice.width * slice_height <= 9 * entries) return false;
  int alike = 0;
  for (LocalIndex row = first + 1; row < first + slice_height; ++row) {
    const auto one = a.columns_of(row - 1);
    const auto other = a.columns_of(row);
    // The rows of a triangle agree only at their far end.
    const bool agree = !one.empty() && !other.empty() &&
                       (one.front() == other.front() || one.back() == other.back());
    alike += agree ? 1 : 0;
  }
  return alike >= slice_height / 2;
}

}  // namespace echelon
