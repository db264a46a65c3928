// The product with a PanelMatrix.

#include "base/threads.hpp"
#include "solvers/cpu/panel_matrix.hpp"
#include "solvers/cpu/simd_dispatch.hpp"
#include "solvers/cpu/tuned_kernels.hpp"
#include "solvers/sparse/summation_order.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_panels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

// Column j of the run is x[j * stride].
template <class T>
HWY_INLINE void add_run(const PanelMatrix<T>& a, Offset first, Offset end, const T* x,
                        Offset stride, T* sums) {
  const T* const values = a.values.data();
  const LocalIndex* const columns = a.columns.data();
  const std::uint16_t* const targets = a.sums.data();
  const auto add = [&](Offset k) HWY_ATTR {
    __builtin_prefetch(x + columns[k + PanelPattern::lead] * stride);
    T& sum = sums[targets[k]];
    sum = multiply_add(values[k], x[columns[k] * stride], sum);
  };
  constexpr Offset line = 64 / sizeof(T);
  for (; first + line <= end; first += line) {
    prefetch_ahead(values + first, 1);
    prefetch_ahead(columns + first, 1, 2048);
    prefetch_ahead(targets + first, 1, 1024);
    for (Offset k = 0; k < line; ++k) add(first + k);
  }
  for (; first < end; ++first) add(first);
}

// `sums` is room for a tile's.
template <class T>
void multiply_panels(const PanelMatrix<T>& a, Operand<T> x, T* sums, T* y) {
  Offset done = 0;
  for (std::size_t t = 0; t + 1 < a.tiles.size(); ++t) {
    const PanelPattern::Tile& tile = a.tiles[t];
    const PanelPattern::Tile& next = a.tiles[t + 1];
    const LocalIndex rows = next.first_row - tile.first_row;
    const auto chunk_rows =
        std::span(a.chunk_rows).subspan(tile.first_chunk, next.first_chunk - tile.first_chunk);
    std::fill_n(sums, rows + lane_count * chunk_rows.size(), T{});
    for (std::size_t r = tile.first_run; r < next.first_run; done = a.runs[r++].end) {
      const auto [end, ghosts] = a.runs[r];
      add_run(a, done, end, ghosts ? x.ghosts + x.column : x.own, ghosts ? x.columns : 1, sums);
    }
    std::copy_n(sums, rows, y + tile.first_row);
    for (std::size_t k = 0; k < chunk_rows.size(); ++k) {
      T lanes[lane_count];
      std::copy_n(sums + rows + k * lane_count, lane_count, lanes);
      const LocalIndex row = chunk_rows[k];
      y[row] = k > 0 && chunk_rows[k - 1] == row ? y[row] + fold_lanes(lanes) : fold_lanes(lanes);
    }
  }
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

template <class T>
class PanelProduct final : public LocalProduct<T> {
 public:
  PanelProduct(SimdTarget target, const Csr<T>& matrix, int columns)
      : multiply_(ECHELON_SIMD_FUNCTION(Multiply, target, multiply_panels<T>)),
        bands_(cut_into_panels(matrix)),
        own_columns_(matrix.own_columns),
        columns_(columns),
        sums_(bands_.size() * PanelPattern::most_sums) {}

  // On several ranks, hardly a row reads no ghost.
  void interior(View<const T> /*x*/, View<T> /*y*/) override {}
  void boundary(View<const T> x, const T* ghosts, View<T> y) override {
    run_parts(static_cast<int>(bands_.size()), [&](int band) {
      T* const sums = sums_.data() + Offset{band} * PanelPattern::most_sums;
      for (int c = 0; c < columns_; ++c) {
        multiply_(bands_[band], {x[c], ghosts, own_columns_, c, columns_}, sums, y[c]);
      }
    });
  }
  std::int64_t matrix_bytes() const override {
    std::int64_t bytes = 0;
    for (const PanelMatrix<T>& band : bands_) bytes += band.bytes();
    return bytes * columns_;
  }

 private:
  using Multiply = void (*)(const PanelMatrix<T>&, Operand<T>, T*, T*);

  Multiply multiply_;
  std::vector<PanelMatrix<T>> bands_;
  LocalIndex own_columns_;
  int columns_;
  HostArray<T> sums_;
};

}  // namespace

template <class T>
std::unique_ptr<LocalProduct<T>> make_panel_product(SimdTarget target, const Csr<T>& matrix,
                                                    int columns) {
  return std::make_unique<PanelProduct<T>>(target, matrix, columns);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<LocalProduct<T>> make_panel_product(SimdTarget, const Csr<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
