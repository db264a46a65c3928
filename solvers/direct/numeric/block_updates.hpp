#pragma once

#include "solvers/direct/numeric/panel.hpp"

namespace echelon {

// One panel's updates of a front's blocks, which threads take in pieces.
template <class F>
class BlockUpdates {
 public:
  explicit BlockUpdates(const DenseKernels<F>& dense) : dense_(dense) {}

  // The result lasts until the next call.
  Tall<F> pack_left(Tall<F> left, LocalIndex rows, int depth);
  // Each is of another block. Where A is packed, B will be too.
  void add(const DenseUpdate<F>& update, bool is_packed) {
    updates_.push_back({update, is_packed});
  }
  // Does those that were added since the last call.
  void run();

 private:
  struct Update {
    DenseUpdate<F> dense;
    bool is_packed;
  };
  struct Piece {
    const Update* update;
    LocalIndex first;
    LocalIndex end;
  };

  void cut_pieces(int parts);
  void subtract(const Piece& piece, int part);

  const DenseKernels<F>& dense_;
  std::vector<Update> updates_;
  std::vector<Piece> pieces_;
  DenseRoom<F> packed_left_;
  std::vector<DenseRoom<F>> packed_right_;  // for each part
};

}  // namespace echelon
