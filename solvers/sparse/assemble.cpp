#include "solvers/sparse/assemble.hpp"

#include <algorithm>
#include <numeric>

namespace echelon {

template <class T>
Assembler<T>::Assembler(const Communicator& comm, GlobalIndex rows, GlobalIndex columns)
    : comm_(comm),
      row_layout_(Layout::even(comm, rows)),
      column_layout_(column_layout_for(comm, row_layout_, columns)) {}

template <class T>
void Assembler<T>::add(std::vector<Entry<T>> batch) {
  Mail<Entry<T>> outgoing;
  comm_.agree([&] {
    if (comm_.size() == 1) {
      outgoing[0] = std::move(batch);
      return;
    }
    for (const Entry<T>& entry : batch) outgoing[row_layout_.owner(entry.row)].push_back(entry);
    for (auto& letter : outgoing) letter.second.shrink_to_fit();
  });
  for (auto& letter : comm_.exchange(std::move(outgoing))) {
    batches_.push_back(std::move(letter.second));
  }
}

// A counting sort by row, which keeps the order within each row.
template <class T>
HostMatrix<T> Assembler<T>::build() {
  const LocalIndex rows = row_layout_.local_size();
  HostArray<Offset> next(rows + 1, 0);
  for (const auto& batch : batches_) {
    for (const Entry<T>& entry : batch) ++next[row_layout_.to_local(entry.row) + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());

  HostArray<GlobalIndex> columns(next.back());
  HostArray<T> values(next.back());
  for (auto& batch : batches_) {
    for (const Entry<T>& entry : std::exchange(batch, {})) {
      const Offset place = next[row_layout_.to_local(entry.row)]++;
      columns[place] = entry.column;
      values[place] = entry.value;
    }
  }

  MatrixBuilder<T> builder(row_layout_, column_layout_, next.back());
  for (LocalIndex row = 0; row < rows; ++row) {
    const Offset first = row == 0 ? 0 : next[row - 1];
    const auto length = static_cast<std::size_t>(next[row] - first);
    builder.add_row({columns.data() + first, length}, {values.data() + first, length});
  }
  return builder.finish();
}

template <class T>
HostMatrix<T> Assembler<T>::finish() {
  HostMatrix<T> matrix;
  comm_.agree([&] { matrix = build(); });
  return rebalanced(comm_, std::move(matrix));
}

Layout balanced_layout(const Communicator& comm, GlobalIndex rows,
                       std::span<const Offset> pointers) {
  const Offset block = sum_block_for(rows);
  const Offset own_rows = std::ssize(pointers) - 1;
  std::vector<std::int64_t> weights;
  for (Offset first = 0; first < own_rows; first += block) {
    const Offset end = std::min(first + block, own_rows);
    weights.push_back(row_weight(end - first, pointers[end] - pointers[first]));
  }
  return Layout::balanced(comm, rows, weights);
}

template <class T>
HostMatrix<T> rebalanced(const Communicator& comm, HostMatrix<T> matrix) {
  const Layout even = Layout::even(comm, matrix.rows());
  if (matrix.row_layout != even) matrix = redistribute(comm, matrix, even);
  const Layout balanced = balanced_layout(comm, matrix.rows(), matrix.local.pointers);
  const bool in_place =
      balanced == even && matrix.column_layout == column_layout_for(comm, even, matrix.columns());
  return in_place ? std::move(matrix) : redistribute(comm, matrix, balanced);
}

#define INSTANTIATE(T)         \
  template class Assembler<T>; \
  template HostMatrix<T> rebalanced(const Communicator&, HostMatrix<T>);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
