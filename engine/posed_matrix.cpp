#include "engine/posed_matrix.hpp"

namespace echelon {

template <class W>
void derive_operator(const Communicator& comm, const Computation& computation,
                     PosedMatrix<W>& posed) {
  std::optional<Triangle> side;
  posed.applied = posed.as_read;
  if (computation.operation == Operation::trisolve) {
    HostTriangle<W> triangle = take_triangle(comm, *posed.as_read, computation.triangle);
    posed.applied = shared(std::move(triangle.matrix));
    side = triangle.side;
  }
  if (computation.transpose != Transpose::no) {
    posed.applied =
        shared(transposed(comm, *posed.applied, computation.transpose == Transpose::conjugate));
    if (side) side = opposite(*side);
  }
  posed.frame = {posed.applied->row_layout, posed.applied->column_layout, side};
}

std::optional<Triangle> stored_side(const Computation& computation, const OperatorShape& frame) {
  if (!frame.side || computation.transpose == Transpose::no) return frame.side;
  return opposite(*frame.side);
}

void check_preconditioner_fits(GlobalIndex system_rows, GlobalIndex rows, GlobalIndex columns) {
  if (rows == system_rows && columns == system_rows) return;
  throw bad_input(
      "the preconditioner's matrix is {0} x {1}, but the system has {2} rows\n"
      "  give one of {2} x {2}",
      rows, columns, system_rows);
}

#define INSTANTIATE(W) \
  template void derive_operator(const Communicator&, const Computation&, PosedMatrix<W>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
