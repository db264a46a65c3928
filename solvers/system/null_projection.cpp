#include "solvers/system/null_projection.hpp"

#include <numeric>

namespace echelon {
namespace {

template <class T>
class ProjectedProduct final : public Operator<T> {
 public:
  ProjectedProduct(Operator<T>& product, NullProjection<T>& projection, std::int64_t own_bytes)
      : product_(product), projection_(projection), own_bytes_(own_bytes) {}

  void apply(View<const T> x, View<T> y) override {
    product_.apply(x, y);
    projection_.from_residual(y, nullptr);
  }
  std::int64_t bytes_moved() const override { return product_.bytes_moved() + own_bytes_; }

 private:
  Operator<T>& product_;
  NullProjection<T>& projection_;
  std::int64_t own_bytes_;
};

// The transpose of Q, with each row cut at the ends of blocks.
template <class W>
Csr<W> pieces_of(const NullVectors<W>& null, LocalIndex block, std::vector<Offset>& first_pieces) {
  const Csr<W>& q = null.rows;
  std::vector<Offset> starts(null.count + 1, 0);
  for (const LocalIndex v : q.columns) ++starts[v + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Csr<W> pieces;
  pieces.columns.resize(q.nonzeros());
  pieces.values.resize(q.nonzeros());
  std::vector<Offset> next = starts;
  for (LocalIndex i = 0; i < q.rows(); ++i) {
    for (Offset k = q.pointers[i]; k < q.pointers[i + 1]; ++k) {
      pieces.columns[next[q.columns[k]]] = i;
      pieces.values[next[q.columns[k]]++] = q.values[k];
    }
  }
  first_pieces.assign(1, 0);
  for (int v = 0; v < null.count; ++v) {
    for (Offset k = starts[v] + 1; k <= starts[v + 1]; ++k) {
      if (k == starts[v + 1] || pieces.columns[k] / block != pieces.columns[k - 1] / block) {
        pieces.pointers.push_back(k);
      }
    }
    first_pieces.push_back(pieces.rows());
  }
  return pieces;
}

}  // namespace

template <class T>
NullProjection<T>::NullProjection(Device& device, const Layout& layout,
                                  const NullVectors<Wide<T>>& null, int columns)
    : kernels_(device.kernels<T>()),
      columns_(columns),
      count_(null.count),
      rows_(device, null.rows),
      directions_(device, null.directions),
      totals_(device, null.count * columns * parts_of<T>) {
  std::vector<Offset> first_pieces;
  pieces_ = Rows(device, pieces_of(null, layout.sum_block(), first_pieces));
  first_pieces_ = Buffer<Offset>(device, first_pieces);
  products_ = Buffer<Wide<T>>(device, static_cast<std::size_t>(pieces_.count) * columns);
}

template <class T>
void NullProjection<T>::subtract(const Buffer<Wide<T>>& along, View<const T> of, View<T> from,
                                 const std::int32_t* gate) {
  const View<Wide<T>> products{products_.data(), pieces_.count};
  const RowsView<Wide<T>> pieces{pieces_.pointers.data(), pieces_.columns.data(),
                                 pieces_.values.data()};
  kernels_.run(NullPieces<T>{pieces, of, products}, {pieces_.count, 1, columns_, gate, columns_});
  kernels_.run(NullTotals<T>{first_pieces_.data(), products, columns_, totals_.shares()},
               {0, 1, count_ * columns_, gate, columns_});
  totals_.combine();
  const RowsView<Wide<T>> directions{rows_.pointers.data(), rows_.columns.data(), along.data()};
  kernels_.run(NullSubtract<T>{directions, totals_.values(), columns_, from},
               {rows_.count, 1, columns_, gate, columns_});
}

template <class T>
std::unique_ptr<Operator<T>> NullProjection<T>::after(Operator<T>& product) {
  const auto bytes = static_cast<std::int64_t>(2 * (rows_.values.bytes() + rows_.columns.bytes()) +
                                               3 * sizeof(T) * rows_.count);
  return std::make_unique<ProjectedProduct<T>>(product, *this, bytes * columns_);
}

#define INSTANTIATE(T) template class NullProjection<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
