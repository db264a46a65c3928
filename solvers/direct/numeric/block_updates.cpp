#include "solvers/direct/numeric/block_updates.hpp"

#include "solvers/sharing/work_sharing.hpp"

namespace echelon {

template <class F>
Tall<F> BlockUpdates<F>::pack_left(Tall<F> left, LocalIndex rows, int depth) {
  packed_left_.reshape(rows + dense_.strip_rows, depth);
  F* const packed = &packed_left_(0, 0);
  work_in_parts(rows, depth, piece_rows, [&](LocalIndex first, LocalIndex end) {
    dense_.pack(left.from_row(first), end - first, depth, dense_.strip_rows,
                packed + Offset{first} * depth);
  });
  return {packed, dense_.strip_rows, depth};
}

template <class F>
void BlockUpdates<F>::run() {
  Offset steps = 0;
  for (const auto& [update, is_packed] : updates_) {
    steps += Offset{update.rows} * update.columns * update.depth / multiplications_a_step;
  }
  const int parts = parts_for(steps);
  if (std::ssize(packed_right_) < parts) packed_right_.resize(parts);
  if (parts == 1) {
    for (const Update& update : updates_) subtract({&update, 0, update.dense.rows}, 0);
  } else {
    cut_pieces(parts);
    hand_out(pieces_.size(), parts, [&](std::size_t k, int part) { subtract(pieces_[k], part); });
  }
  updates_.clear();
}

// Each piece packs B anew, so they start large. They shrink so that the threads end together.
template <class F>
void BlockUpdates<F>::cut_pieces(int parts) {
  Offset rows_left = 0;
  for (const Update& update : updates_) rows_left += update.dense.rows;
  pieces_.clear();
  for (const Update& update : updates_) {
    for (LocalIndex first = 0, end = 0; first < update.dense.rows; first = end) {
      const Offset rows = (rows_left / 2 / parts / piece_rows + 1) * piece_rows;
      end = static_cast<LocalIndex>(std::min<Offset>(first + rows, update.dense.rows));
      if (update.dense.rows - end < piece_rows / 2) end = update.dense.rows;
      pieces_.push_back({&update, first, end});
      rows_left -= end - first;
    }
  }
}

template <class F>
void BlockUpdates<F>::subtract(const Piece& piece, int part) {
  DenseUpdate<F> update = piece.update->dense;
  if (piece.update->is_packed) {
    DenseRoom<F>& right = packed_right_[part];
    right.reshape(update.columns + strip_columns, update.depth);
    dense_.pack(update.b, update.columns, update.depth, strip_columns, &right(0, 0));
    update.b = {&right(0, 0), strip_columns, update.depth};
  }
  subtract_piece(dense_, update, piece.first, piece.end);
}

#define INSTANTIATE(F) template class BlockUpdates<F>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
