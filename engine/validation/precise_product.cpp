#include "engine/validation/precise_product.hpp"

#include <Eigen/SparseCore>
#include <vector>

#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

template <class W>
using PreciseVector = Eigen::Matrix<Precise<W>, Eigen::Dynamic, 1>;

template <class W>
LocalIndex local_columns(const HostMatrix<W>& matrix) {
  return matrix.local.own_columns + static_cast<LocalIndex>(matrix.ghosts.size());
}

// As many rows as fit in the cache, in the form that Eigen reads.
template <class W>
struct Chunk {
  static constexpr Offset most_entries = 8192;

  // Moves on to the next rows before `limit`; false when there are none.
  bool advance(const HostMatrix<W>& matrix, const Computation& computation, LocalIndex limit) {
    const auto& starts = matrix.local.pointers;
    first += rows;
    LocalIndex end = first;
    const auto room = [&] { return starts[end] - starts[first] + (end - first); };
    while (end < limit && room() < most_entries) ++end;
    rows = end - first;
    width = local_columns(matrix);
    pointers.assign(rows + 1, 0);
    if constexpr (!is_complex<W>) {
      if (!computation.triangle.extract && !computation.triangle.unit_diagonal) {
        for (LocalIndex i = 1; i <= rows; ++i) pointers[i] = starts[first + i] - starts[first];
        columns = matrix.local.columns.data() + starts[first];
        values = matrix.local.values.data() + starts[first];
        return rows > 0;
      }
    }
    copied_columns.resize(room());
    copied_values.resize(room());
    LocalIndex count = 0;
    for (LocalIndex i = 0; i < rows; ++i) {
      for_each_entry(matrix, computation, first + i, [&](LocalIndex column, W value) {
        copied_columns[count] = column;
        copied_values[count++] = to_eigen(value);
      });
      pointers[i + 1] = count;
    }
    columns = copied_columns.data();
    values = copied_values.data();
    return rows > 0;
  }

  Eigen::Map<const Eigen::SparseMatrix<EigenScalar<W>, Eigen::RowMajor, LocalIndex>> view() const {
    return {rows, width, pointers.back(), pointers.data(), columns, values};
  }

  LocalIndex first = 0;
  LocalIndex rows = 0;
  LocalIndex width = 0;
  std::vector<LocalIndex> pointers;
  const LocalIndex* columns = nullptr;  // the matrix's own, where they serve as they are
  const EigenScalar<W>* values = nullptr;
  HostArray<LocalIndex> copied_columns;
  HostArray<EigenScalar<W>> copied_values;
};

void add_term(RowSizes& sizes, double entry, double operand) {
  sizes.terms += static_cast<long double>(entry) * operand;
  sizes.largest = std::max(sizes.largest, entry);
  sizes.entries += entry;
  ++sizes.length;
}

// Sums in double precision are good enough for a bound, unless they near the ends of its range.
template <class W>
RowSizes sizes_of_row(const Chunk<W>& chunk, LocalIndex row, const EigenScalar<W>* x) {
  const LocalIndex begin = chunk.pointers[row];
  const LocalIndex end = chunk.pointers[row + 1];
  double terms = 0;
  double entries = 0;
  double largest = 0;
  for (LocalIndex k = begin; k < end; ++k) {
    const double entry = size_of(chunk.values[k]);
    terms += entry * size_of(x[chunk.columns[k]]);
    entries += entry;
    largest = std::max(largest, entry);
  }
  if (terms > 1e-280 && std::isfinite(terms + entries))
    return {terms, entries, largest, end - begin};
  RowSizes sizes;
  for (LocalIndex k = begin; k < end; ++k) {
    add_term(sizes, size_of(chunk.values[k]), size_of(x[chunk.columns[k]]));
  }
  return sizes;
}

// The entries of x in the ghost columns, in their order.
template <class W>
std::vector<W> ask_for_ghosts(const Communicator& comm, const HostMatrix<W>& matrix,
                              std::span<const W> x) {
  const Layout& layout = matrix.column_layout;
  Mail<GlobalIndex> questions;
  for (const GlobalIndex ghost : matrix.ghosts) questions[layout.owner(ghost)].push_back(ghost);
  Mail<W> answers;
  for (const auto& [asker, indices] : comm.exchange(std::move(questions))) {
    std::vector<W>& answer = answers[asker];
    for (const GlobalIndex index : indices) answer.push_back(x[layout.to_local(index)]);
  }
  std::vector<W> ghosts;
  for (const auto& [owner, answer] : comm.exchange(std::move(answers))) {
    ghosts.insert(ghosts.end(), answer.begin(), answer.end());
  }
  return ghosts;
}

template <class W>
void multiply_by_rows(const Communicator& comm, const Computation& computation,
                      const HostMatrix<W>& matrix, std::span<const W> x,
                      const std::function<void(const ProductPiece<W>&)>& take) {
  const std::vector<W> ghosts = ask_for_ghosts(comm, matrix, x);
  HostArray<EigenScalar<W>> whole_x(local_columns(matrix));
  for_each_index(whole_x.size(), [&](std::size_t j) {
    whole_x[j] = to_eigen(j < x.size() ? x[j] : ghosts[j - x.size()]);
  });
  const Eigen::Map<const Eigen::VectorX<EigenScalar<W>>> operand(whole_x.data(),
                                                                 std::ssize(whole_x));

  split_rows(matrix.local).each([&](LocalIndex first, LocalIndex last_end) {
    std::vector<Precise<W>> product(piece_rows);
    std::vector<RowSizes> sizes(piece_rows);
    Chunk<W> chunk;
    chunk.first = first;
    for (; first < last_end; first += piece_rows) {
      const LocalIndex end = std::min(first + piece_rows, last_end);
      std::size_t done = 0;
      while (chunk.advance(matrix, computation, end)) {
        const auto rows = chunk.view();
        // By rows, since Eigen's product of a matrix would first copy all of x to long double. Its
        // dot product conjugates the left side.
        for (LocalIndex i = 0; i < chunk.rows; ++i, ++done) {
          product[done] = rows.row(i).conjugate().template cast<Precise<W>>().dot(
              operand.template cast<Precise<W>>());
          sizes[done] = sizes_of_row(chunk, i, whole_x.data());
        }
      }
      take({first, {product.data(), done}, {sizes.data(), done}});
    }
  });
}

// Adds what this rank summed in its ghost columns to their owners' sums.
template <class W>
void send_to_owners(const Communicator& comm, const HostMatrix<W>& matrix,
                    std::span<Precise<W>> values, std::span<RowSizes> sizes) {
  struct Contribution {
    GlobalIndex index;
    Precise<W> value;
    RowSizes sizes;
  };
  const Layout& layout = matrix.column_layout;
  Mail<Contribution> outgoing;
  for (LocalIndex j = matrix.local.own_columns; j < local_columns(matrix); ++j) {
    const GlobalIndex index = matrix.global_column(j);
    outgoing[layout.owner(index)].push_back({index, values[j], sizes[j]});
  }
  for (const auto& [sender, contributions] : comm.exchange(std::move(outgoing))) {
    for (const Contribution& part : contributions) {
      const LocalIndex j = layout.to_local(part.index);
      values[j] += part.value;
      sizes[j].terms += part.sizes.terms;
      sizes[j].entries += part.sizes.entries;
      sizes[j].largest = std::max(sizes[j].largest, part.sizes.largest);
      sizes[j].length += part.sizes.length;
    }
  }
}

template <class W>
void multiply_by_columns(const Communicator& comm, const Computation& computation,
                         const HostMatrix<W>& matrix, std::span<const W> x,
                         const std::function<void(const ProductPiece<W>&)>& take) {
  HostArray<Precise<W>> values(local_columns(matrix), Precise<W>{});
  HostArray<RowSizes> sizes(values.size());
  Eigen::Map<PreciseVector<W>> product(values.data(), std::ssize(values));
  PreciseVector<W> operand;
  for (Chunk<W> chunk; chunk.advance(matrix, computation, matrix.local.rows());) {
    operand.resize(chunk.rows);
    for (LocalIndex i = 0; i < chunk.rows; ++i) {
      operand[i] = to_eigen<long double>(x[chunk.first + i]);
      const double x_size = size_of(x[chunk.first + i]);
      for (LocalIndex k = chunk.pointers[i]; k < chunk.pointers[i + 1]; ++k) {
        add_term(sizes[chunk.columns[k]], size_of(chunk.values[k]), x_size);
      }
    }
    product.noalias() += chunk.view().template cast<Precise<W>>().transpose() * operand;
  }
  send_to_owners<W>(comm, matrix, values, sizes);
  const Split<LocalIndex> split(matrix.local.own_columns, least_steps_of_part, piece_rows);
  split.each([&](LocalIndex first, LocalIndex end) {
    for (; first < end; first += piece_rows) {
      const auto count = static_cast<std::size_t>(std::min(piece_rows, end - first));
      take({first, {values.data() + first, count}, {sizes.data() + first, count}});
    }
  });
}

}  // namespace

template <class W>
void precise_product(const Communicator& comm, const Computation& computation,
                     const HostMatrix<W>& matrix, std::span<const W> x,
                     const std::function<void(const ProductPiece<W>&)>& take) {
  if (computation.transpose == Transpose::no) {
    multiply_by_rows(comm, computation, matrix, x, take);
  } else {
    multiply_by_columns(comm, computation, matrix, x, take);
  }
}

#define INSTANTIATE(W)                                                                         \
  template void precise_product(const Communicator&, const Computation&, const HostMatrix<W>&, \
                                std::span<const W>,                                            \
                                const std::function<void(const ProductPiece<W>&)>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
