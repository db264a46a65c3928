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

// It reads up to eight entries past both arrays.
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
HWY_FLATTEN void sweep_fronts(const sweeps::Sweep<T>& sweep, const sweeps::Piece& piece) {
  using Dot = std::conditional_t<is_complex<T>, sweeps::PlainDot<false>, VectorDot>;
  sweeps::run_piece<F>(sweep, piece, Dot());
}

template <class T>
sweeps::Kernel<T> tuned_sweep(bool single_precision) {
  return single_precision ? sweep_fronts<Narrow<T>, T> : sweep_fronts<T, T>;
}

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace echelon {
namespace {

template <class F, class T>
void sweep_plainly(const sweeps::Sweep<T>& sweep, const sweeps::Piece& piece) {
  sweeps::run_piece<F>(sweep, piece, sweeps::PlainDot<false>());
}

template <class T>
sweeps::Kernel<T> sweep_kernel(SimdTarget target, bool single_precision) {
  if (target == SimdTarget::scalar)
    return single_precision ? sweep_plainly<Narrow<T>, T> : sweep_plainly<T, T>;
  using Choose = sweeps::Kernel<T> (*)(bool);
  return ECHELON_SIMD_FUNCTION(Choose, target, tuned_sweep<T>)(single_precision);
}

}  // namespace

template <class T>
std::unique_ptr<LocalFronts<T>> make_host_fronts(SimdTarget target,
                                                 std::shared_ptr<const LocalFactor> factor,
                                                 int columns) {
  const sweeps::Kernel<T> kernel = sweep_kernel<T>(target, factor->single_precision);
  return sweeps::make_threaded_fronts(kernel, std::move(factor), columns);
}

#define INSTANTIATE(T)                                       \
  template std::unique_ptr<LocalFronts<T>> make_host_fronts( \
      SimdTarget, std::shared_ptr<const LocalFactor>, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
#endif
