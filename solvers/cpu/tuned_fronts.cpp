// The solves with a LocalFactor, for each SIMD target and as plain loops.

#include <utility>

#include "solvers/cpu/front_sweeps.hpp"
#include "solvers/cpu/tuned_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "solvers/cpu/tuned_fronts.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// It reads up to seven entries past both arrays.
struct VectorDot {
  template <class F, class T>
  T operator()(const F* u, const T* y, LocalIndex count) const {
    const hn::CappedTag<T, dot_lanes> d;
    constexpr int lanes = std::min<int>(HWY_LANES(T), dot_lanes);
    constexpr int vectors = dot_lanes / lanes;
    const auto entries = [&](LocalIndex i) HWY_ATTR {
      if constexpr (std::is_same_v<F, T>) {
        return hn::LoadU(d, u + i);
      } else {
        return hn::PromoteTo(d, hn::LoadU(hn::Rebind<F, decltype(d)>(), u + i));
      }
    };
    hn::Vec<decltype(d)> sums[vectors];
    for (auto& sum : sums) sum = hn::Zero(d);
    LocalIndex i = 0;
    for (; i + dot_lanes <= count; i += dot_lanes) {
      __builtin_prefetch(u + i + 128);
      for (int v = 0; v < vectors; ++v) {
        sums[v] = hn::MulAdd(entries(i + v * lanes), hn::LoadU(d, y + i + v * lanes), sums[v]);
      }
    }
    T s[dot_lanes];
    for (int v = 0; v < vectors; ++v, i += lanes) {
      const auto more = hn::MulAdd(entries(i), hn::LoadU(d, y + i), sums[v]);
      hn::StoreU(hn::IfThenElse(hn::FirstN(d, std::max(count - i, 0)), more, sums[v]), d,
                 s + v * lanes);
    }
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
  }
};

template <class F, class T>
HWY_FLATTEN void sweep_fronts(const LocalFactor& factor, int stage, View<T> w, int columns,
                              bool forward) {
  if (forward) return sweeps::forward_stage<F>(factor, stage, w, columns);
  using Dot = std::conditional_t<is_complex<T>, sweeps::PlainDot<false>, VectorDot>;
  sweeps::backward_stage<F>(factor, stage, w, columns, Dot());
}

template <class T>
void sweep_any_fronts(const LocalFactor& factor, int stage, View<T> w, int columns, bool forward) {
  (factor.single_precision ? sweep_fronts<Narrow<T>, T> : sweep_fronts<T, T>)(factor, stage, w,
                                                                              columns, forward);
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

template <class F, class T>
void sweep_plainly(const LocalFactor& factor, int stage, View<T> w, int columns, bool forward) {
  if (forward) return sweeps::forward_stage<F>(factor, stage, w, columns);
  sweeps::backward_stage<F>(factor, stage, w, columns, sweeps::PlainDot<false>());
}

template <class T>
class HostFronts final : public LocalFronts<T> {
 public:
  HostFronts(SimdTarget target, std::shared_ptr<const LocalFactor> factor, int columns)
      : factor_(std::move(factor)), columns_(columns) {
    if (target != SimdTarget::scalar) {
      sweep_ = ECHELON_SIMD_FUNCTION(Sweep, target, sweep_any_fronts<T>);
    } else if (factor_->single_precision) {
      sweep_ = sweep_plainly<Narrow<T>, T>;
    }
  }

  void forward(int stage, View<T> w) override { sweep_(*factor_, stage, w, columns_, true); }
  void backward(int stage, View<T> w) override { sweep_(*factor_, stage, w, columns_, false); }

 private:
  using Sweep = void (*)(const LocalFactor&, int, View<T>, int, bool);

  std::shared_ptr<const LocalFactor> factor_;
  int columns_;
  Sweep sweep_ = sweep_plainly<T, T>;
};

}  // namespace

template <class T>
std::unique_ptr<LocalFronts<T>> make_host_fronts(SimdTarget target,
                                                 std::shared_ptr<const LocalFactor> factor,
                                                 int columns) {
  return std::make_unique<HostFronts<T>>(target, std::move(factor), columns);
}

#define INSTANTIATE(T)                                       \
  template std::unique_ptr<LocalFronts<T>> make_host_fronts( \
      SimdTarget, std::shared_ptr<const LocalFactor>, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
