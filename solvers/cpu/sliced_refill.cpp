// New values for a SlicedMatrix. Its streams say where each entry goes, so no map is stored.

#include <array>
#include <bit>
#include <cstring>

#include "solvers/cpu/sliced_matrix.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon {
namespace {

constexpr Offset symmetry_samples = 16;

// Zero if the two have the same bits.
template <class T>
ECHELON_INLINE std::uint64_t differing_bits(T one, T other) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return std::bit_cast<Bits>(one) ^ std::bit_cast<Bits>(other);
}

// Goes through one window of one part, in the order of the Slicer.
template <class T>
class WindowRefill {
 public:
  WindowRefill(const Csr<T>& a, const SlicedPattern& part, std::size_t w, T* values)
      : a_(a),
        part_(part),
        window_(part.windows[w]),
        next_(part.windows[w + 1]),
        next_window_(a.values.data() + a.pointers[next_.first_row]),
        values_(values + window_.value),
        narrow_(part.narrow.data() + window_.narrow),
        masks_(part.masks.data() + window_.mask) {}

  bool run() {
    const LocalIndex* wide = part_.wide.data() + window_.wide;
    const LocalIndex* diagonals = nullptr;
    for (Offset s = window_.slice; s < next_.slice; ++s) {
      const SlicedPattern::Slice slice = part_.slices[s];
      if (!slice.repeats) diagonals = std::exchange(wide, wide + slice.width + 2 * slice.mirrored);
      if (!(slice.masked ? fill_masked(slice, diagonals) : fill_full(slice, diagonals))) {
        return false;
      }
      values_ += (slice.width - slice.mirrored) * slice_height;
    }
    for (Offset n = window_.node; n < next_.node; ++n) fill(part_.nodes[n]);
    for (Offset b = window_.bundle; b < next_.bundle; ++b) fill(part_.bundles[b]);
    return true;
  }

 private:
  const T* entries_of(LocalIndex row_in_window) const {
    return a_.values.data() + a_.pointers[window_.first_row + row_in_window];
  }

  // Whether the diagonals that a slice reads from elsewhere still have its bits. entry(d, r, x)
  // gives x for padding.
  template <class Entry>
  ECHELON_INLINE bool mirrors_hold(SlicedPattern::Slice slice, const LocalIndex* diagonals,
                                   Entry entry) const {
    std::uint64_t differences = 0;
    if constexpr (!is_complex<T>) {
      for (int d = 0; d < slice.mirrored; ++d) {
        const LocalIndex* sources = diagonals + slice.width + 2 * d;
        T both[2 * slice_height];
        std::memcpy(both, values_ + sources[0], sizeof both / 2);
        std::memcpy(both + slice_height, values_ + sources[1], sizeof both / 2);
        const T* lanes = both + (diagonals[d] & (slice_height - 1));
#pragma GCC unroll 8
        for (int r = 0; r < slice_height; ++r) {
          differences |= differing_bits(lanes[r], entry(d, r, lanes[r]));
        }
      }
    }
    return differences == 0;
  }

  bool fill_full(SlicedPattern::Slice slice, const LocalIndex* diagonals) {
    const T* const rows = entries_of(slice.row);
    const Offset width = slice.width;
    read_ahead(rows, width * slice_height);
    read_ahead(values_, (width - slice.mirrored) * slice_height);
    T* to = values_;
    for (Offset d = slice.mirrored; d < width; ++d, to += slice_height) {
#pragma GCC unroll 8
      for (int r = 0; r < slice_height; ++r) to[r] = rows[r * width + d];
    }
    return mirrors_hold(slice, diagonals,
                        [=](int d, int r, T /*padding*/) { return rows[r * width + d]; });
  }

  bool fill_masked(SlicedPattern::Slice slice, const LocalIndex* diagonals) {
    const std::uint8_t* const masks = std::exchange(masks_, masks_ + slice.width);
    const auto has = [masks](int d, int r) { return (masks[d] >> r & 1U) != 0; };
    std::array<T, longest_chained_row * slice_height> by_diagonal;
    const T* next = entries_of(slice.row);
    read_ahead(next, slice.width * slice_height);
    for (int r = 0; r < slice_height; ++r) {
      for (int d = 0; d < slice.width; ++d) {
        by_diagonal[d * slice_height + r] = has(d, r) ? *next++ : T{};
      }
    }
    std::copy_n(by_diagonal.data() + slice.mirrored * slice_height,
                (slice.width - slice.mirrored) * slice_height, values_);
    return mirrors_hold(slice, diagonals, [&](int d, int r, T padding) {
      return has(d, r) ? by_diagonal[d * slice_height + r] : padding;
    });
  }

  void fill(SlicedPattern::NodeShape node) {
    const T* next = entries_of(node.row);
    read_ahead(next, node.width * node.height);
    read_ahead(values_, node.width * node.height);
    for (int r = 0; r < node.height; ++r) {
      for (int d = 0; d < node.width; ++d) {
        if (!node.masked || (masks_[d] >> r & 1U) != 0) values_[d * node.height + r] = *next++;
      }
    }
    values_ += node.width * node.height;
    narrow_ += node.near ? node.width : 0;
    masks_ += node.masked ? node.width : 0;
  }

  template <int count = interleaved_rows>
  void fill(SlicedPattern::Bundle bundle) {
    const Offset length = bundle.length;
    for (; bundle.rows >= count && (count == 1 || length <= longest_chained_row);
         bundle.rows -= count) {
      std::array<const T*, count> rows;
      for (int r = 0; r < count; ++r) rows[r] = entries_of(narrow_[r]);
      // The rows are out of order, so each asks for as much of the next window.
      read_ahead(std::exchange(next_window_, next_window_ + count * length), count * length, 0);
      read_ahead(values_, count * length);
      for (Offset k = 0; k < length; ++k) {
#pragma GCC unroll 4
        for (int r = 0; r < count; ++r) values_[k * count + r] = rows[r][k];
      }
      values_ += count * length;
      narrow_ += bundle.near ? count * length : count;
    }
    if constexpr (count > 1) fill<count / 2>(bundle);
  }

  const Csr<T>& a_;
  const SlicedPattern& part_;
  const SlicedPattern::Window& window_;
  const SlicedPattern::Window& next_;
  const T* next_window_;
  T* values_;
  const std::uint16_t* narrow_;
  const std::uint8_t* masks_;
};

}  // namespace

template <class T>
bool looks_symmetric(const Csr<T>& a) {
  for (Offset sample = 0; sample < symmetry_samples; ++sample) {
    const auto row = static_cast<LocalIndex>(a.rows() * (2 * sample + 1) / (2 * symmetry_samples));
    for (Offset k = a.pointers[row]; k < a.pointers[row + 1]; ++k) {
      const LocalIndex column = a.columns[k];
      if (a.is_ghost(column)) continue;
      const auto others = a.columns_of(column);
      const auto place = std::ranges::find(others, row) - others.begin();
      if (place < std::ssize(others) && a.values_of(column)[place] != a.values[k]) return false;
    }
  }
  return true;
}

template <class T>
bool refill_slices(SlicedMatrix<T>& sliced, const Csr<T>& a) {
  if (sliced.awaits_symmetry && looks_symmetric(a)) return false;
  for (std::size_t w = 0; w + 1 < sliced.interior.windows.size(); ++w) {
    for (const SlicedPattern* part : {&sliced.interior, &sliced.boundary}) {
      if (!WindowRefill<T>(a, *part, w, sliced.values.data()).run()) return false;
    }
  }
  return true;
}

#define INSTANTIATE(T)                          \
  template bool looks_symmetric(const Csr<T>&); \
  template bool refill_slices(SlicedMatrix<T>&, const Csr<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
