// A slice's eight sums in SIMD registers. Included once for each target, after Highway.
#if defined(ECHELON_SLICE_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef ECHELON_SLICE_LANES
#undef ECHELON_SLICE_LANES
#else
#define ECHELON_SLICE_LANES
#endif

#include <hwy/highway.h>

#include "solvers/cpu/diagonals.hpp"
#include "solvers/cpu/tuned_kernels.hpp"

#if ECHELON_TUNED_TARGET
HWY_BEFORE_NAMESPACE();
namespace echelon::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
class SliceLanes {
 public:
  // GCC would compile a default one without the target's options, which NEON's vectors need.
  HWY_INLINE SliceLanes() {}

  static HWY_INLINE SliceLanes zeros() {
    return make([](int /*lane*/) HWY_ATTR { return hn::Zero(Tag()); });
  }
  // V may be narrower than T.
  template <class V>
  static HWY_INLINE SliceLanes load(const V* from) {
    return make([from](int lane) HWY_ATTR {
      if constexpr (std::is_same_v<V, T>) {
        return hn::LoadU(Tag(), from + lane);
      } else {
        return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<V, Tag>(), from + lane));
      }
    });
  }
  // The lanes of `low` from `shift` on, and then the first of `high`. Both may be overread.
  static HWY_INLINE SliceLanes splice(const T* low, const T* high, int shift) {
    if constexpr (parts == 1) {
      // Aligned loads, since one that straddles two lines is slow when either is missing.
      static constexpr hwy::MakeSigned<T> turns[] = {0, 1, 2, 3, 4, 5, 6, 7,
                                                     0, 1, 2, 3, 4, 5, 6, 7};
      return make([&](int /*lane*/) HWY_ATTR {
        const auto both = hn::IfThenElse(mask_of(Diagonals::all_rows << shift),
                                         hn::LoadU(Tag(), low), hn::LoadU(Tag(), high));
        return hn::TableLookupLanes(both, hn::SetTableIndices(Tag(), turns + shift));
      });
    } else {
      static constexpr hwy::MakeSigned<T> in_low[2 * slice_height] = {-1, -1, -1, -1,
                                                                      -1, -1, -1, -1};
      return make([&](int lane) HWY_ATTR {
        const auto bits = hn::LoadU(hn::RebindToSigned<Tag>(), in_low + shift + lane);
        return hn::IfThenElse(hn::MaskFromVec(hn::BitCast(Tag(), bits)),
                              hn::LoadU(Tag(), low + shift + lane),
                              hn::LoadU(Tag(), high + shift - slice_height + lane));
      });
    }
  }
  HWY_INLINE void store(T* to) const {
    for (int p = 0; p < parts; ++p) hn::StoreU(of_[p], Tag(), to + p * lanes);
  }
  HWY_INLINE void store_first(int count, T* to) const {
    HWY_ALIGN T all[slice_height];
    store(all);
    // A loop up to `count` would become a call of memcpy.
    for (int r = 0; r < slice_height; ++r) {
      if (r < count) to[r] = all[r];
    }
  }

  // Adds a x, where `masked` only in the rows of the mask.
  template <bool masked>
  HWY_INLINE void add(const SliceLanes& a, const T* x, const std::uint8_t* mask) {
    for (int p = 0; p < parts; ++p) add_part<masked>(p, a, hn::LoadU(Tag(), x + p * lanes), mask);
  }
  // The same with one x for all rows.
  template <bool masked>
  HWY_INLINE void add_times(const SliceLanes& a, T x, const std::uint8_t* mask) {
    for (int p = 0; p < parts; ++p) add_part<masked>(p, a, hn::Set(Tag(), x), mask);
  }

 private:
  using Tag = hn::CappedTag<T, slice_height>;
  static constexpr int lanes = hn::MaxLanes(Tag());
  static constexpr int parts = slice_height / lanes;

  // One load is faster than spreading a mask's bits over the lanes.
  alignas(64) static constexpr auto lane_masks = [] {
    std::array<std::array<hwy::MakeSigned<T>, lanes>, 1U << lanes> masks{};
    for (unsigned rows = 0; rows < masks.size(); ++rows) {
      for (int lane = 0; lane < lanes; ++lane)
        masks[rows][lane] = (rows >> lane & 1U) != 0 ? -1 : 0;
    }
    return masks;
  }();

  template <class Part>
  static HWY_INLINE SliceLanes make(Part part) {
    SliceLanes made;
    for (int p = 0; p < parts; ++p) made.of_[p] = part(p * lanes);
    return made;
  }
  // The lowest bits of `rows`.
  static HWY_INLINE hn::Mask<Tag> mask_of(unsigned rows) {
#if HWY_TARGET == HWY_AVX3
    const std::uint8_t bits[8] = {static_cast<std::uint8_t>(rows)};
    return hn::LoadMaskBits(Tag(), bits);
#else
    const auto* bits = lane_masks[rows & ((1U << lanes) - 1)].data();
    return hn::MaskFromVec(hn::BitCast(Tag(), hn::LoadU(hn::RebindToSigned<Tag>(), bits)));
#endif
  }
  // In place, since GCC copies a whole SliceLanes that is in memory by small pieces, which stalls.
  template <bool masked>
  HWY_INLINE void add_part(int p, const SliceLanes& a, hn::Vec<Tag> x, const std::uint8_t* mask) {
    const auto next = hn::MulAdd(a.of_[p], x, of_[p]);
    if constexpr (masked) {
      of_[p] = hn::IfThenElse(mask_of(*mask >> p * lanes), next, of_[p]);
    } else {
      of_[p] = next;
    }
  }

  hn::Vec<Tag> of_[parts];
};

// Highway has no complex numbers.
template <class R>
class SliceLanes<Complex<R>> {
 public:
  static HWY_INLINE SliceLanes zeros() { return {}; }
  static HWY_INLINE SliceLanes load(const Complex<R>* from) {
    SliceLanes loaded;
    std::copy_n(from, slice_height, loaded.of_);
    return loaded;
  }
  HWY_INLINE void store(Complex<R>* to) const { std::copy_n(of_, slice_height, to); }

  template <bool masked>
  HWY_INLINE void add(const SliceLanes& a, const Complex<R>* x, const std::uint8_t* mask) {
    for (int r = 0; r < slice_height; ++r) {
      if (!masked || (*mask >> r & 1U) != 0) of_[r] = multiply_add(a.of_[r], x[r], of_[r]);
    }
  }

 private:
  Complex<R> of_[slice_height];
};

// The columns of a Node. Their values stand `height` apart, so the lanes beyond the node's rows
// take in those of its neighbours, and are thrown away.
template <class Stored>
struct NodeColumns {
  const Stored* values;
  const std::uint16_t* offsets;
  const std::uint8_t* masks;  // null unless it is masked
  Offset width;
  Offset height;

  // The offsets count from `origin`.
  template <int group, class T>
  HWY_INLINE void add_to(SliceLanes<T> (&sums)[group], View<const T> origin) const {
    prefetch_ahead(offsets, 128, 1024);
    if (masks == nullptr) return add<false>(sums, origin);
    prefetch_ahead(masks, 1, 512);
    add<true>(sums, origin);
  }

 private:
  template <bool masked, int group, class T>
  HWY_INLINE void add(SliceLanes<T> (&sums)[group], View<const T> origin) const {
    const Stored* next = values;
    for (Offset d = 0; d < width; ++d, next += height) {
      prefetch_ahead(next, 1);
      const auto column = SliceLanes<T>::load(next);
      for (int c = 0; c < group; ++c) {
        sums[c].template add_times<masked>(column, origin[c][offsets[d]],
                                           masked ? masks + d : nullptr);
      }
    }
  }
};

}  // namespace echelon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
