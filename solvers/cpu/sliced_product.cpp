// A rank's product as bands of SlicedMatrix, one for each thread.

#include "solvers/cpu/sliced_matrix.hpp"
#include "solvers/cpu/tuned_kernels.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

template <class T>
class SlicedProduct final : public LocalProduct<T> {
 public:
  SlicedProduct(SimdTarget target, std::vector<SlicedMatrix<T>> bands, int columns)
      : target_(target),
        multiply_(tuned_band_multiplier<T>(target)),
        bands_(std::move(bands)),
        reads_ghosts_(std::ranges::any_of(bands_, &SlicedMatrix<T>::reads_ghosts)),
        columns_(columns) {
    for (const SlicedMatrix<T>& band : bands_) {
      if (band.joined_columns > std::ssize(joined_)) joined_ = HostArray<T>(band.joined_columns);
    }
  }

  void interior(View<const T> x, View<T> y) override { multiply(false, x, nullptr, y); }
  void boundary(View<const T> x, const T* ghosts, View<T> y) override {
    if (!reads_ghosts_) return;
    if (!joined_.empty()) {
      const LocalIndex own = bands_.front().own_columns;
      copy_in_parts(x.data, own, joined_.data());
      copy_in_parts(ghosts, joined_.size() - own, joined_.data() + own);
      x.data = joined_.data();
    }
    multiply(true, x, ghosts, y);
  }
  bool refill(const Csr<T>& matrix) override {
    return all_parts(band_count(), [&](int band) { return refill_slices(bands_[band], matrix); });
  }
  std::unique_ptr<LocalProduct<float>> rounded(Rounding how) const override {
    if constexpr (std::is_same_v<T, double>) {
      std::vector<SlicedMatrix<float>> bands(bands_.size());
      const auto round_band = [&](int band) {
        const SlicedMatrix<double>& from = bands_[band];
        bands[band] = {from, HostArray<float>(from.values.size())};
        return round_entries<float>(how, from.values, bands[band].values.data());
      };
      if (all_parts(band_count(), round_band)) {
        return std::make_unique<SlicedProduct<float>>(target_, std::move(bands), columns_);
      }
    }
    return nullptr;
  }
  bool set_sequel(const Sequel* sequel) override {
    sequel_ = sequel;
    return true;
  }
  std::int64_t matrix_bytes() const override {
    std::int64_t bytes = 2 * size_in_bytes(joined_);
    for (const SlicedMatrix<T>& band : bands_) bytes += band.bytes();
    return bytes;
  }

 private:
  int band_count() const { return static_cast<int>(bands_.size()); }
  void multiply(bool have_ghosts, View<const T> x, const T* ghosts, View<T> y) const {
    const auto take = [&](int band) {
      multiply_(bands_[band], have_ghosts, x, ghosts, y, columns_, sequel_);
    };
    run_parts(band_count(), std::cref(take));
  }

  SimdTarget target_;
  BandMultiplier<T> multiply_;
  std::vector<SlicedMatrix<T>> bands_;  // one for each thread
  bool reads_ghosts_;
  HostArray<T> joined_;
  int columns_;
  const Sequel* sequel_ = nullptr;
};

}  // namespace

template <class T>
std::unique_ptr<LocalProduct<T>> make_tuned_product(SimdTarget target, const Csr<T>& matrix,
                                                    int columns) {
  const auto band = [&](LocalIndex first, LocalIndex end) {
    return slice_matrix(matrix, first, end, columns);
  };
  return std::make_unique<SlicedProduct<T>>(target, split_rows(matrix).map(band), columns);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<LocalProduct<T>> make_tuned_product(SimdTarget, const Csr<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
