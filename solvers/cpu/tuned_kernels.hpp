#pragma once

#include <memory>

#include "solvers/backend/kernels.hpp"
#include "solvers/cpu/simd_target.hpp"

// The kernels that are compiled once for each SIMD target other than `scalar`.
namespace echelon {

// It takes the rows from the first to before the second.
template <class T>
using RoutineRunner = void (*)(const AnyRoutine<T>&, const Launch&, LocalIndex, LocalIndex);

template <class T>
RoutineRunner<T> tuned_routine_runner(SimdTarget target);

template <class T>
struct SlicedMatrix;

// It takes the rows that can be done before the ghosts have arrived, or else the others.
template <class T>
using BandMultiplier = void (*)(const SlicedMatrix<T>& band, bool have_ghosts, View<const T> x,
                                const T* ghosts, View<T> y, int columns, const Sequel* sequel);

template <class T>
BandMultiplier<T> tuned_band_multiplier(SimdTarget target);

template <class T>
std::unique_ptr<LocalProduct<T>> make_tuned_product(SimdTarget target, const Csr<T>& matrix,
                                                    int columns);

// For a matrix that is_scattered.
template <class T>
std::unique_ptr<LocalProduct<T>> make_panel_product(SimdTarget target, const Csr<T>& matrix,
                                                    int columns);

template <class T>
std::unique_ptr<LocalTriangle<T>> make_tuned_triangle(SimdTarget target, const Csr<T>& triangle,
                                                      const StagedRows& order, int columns);

// This one takes `scalar` too.
template <class T>
std::unique_ptr<LocalFronts<T>> make_host_fronts(SimdTarget target,
                                                 std::shared_ptr<const LocalFactor> factor,
                                                 int columns);

// So many columns share the loads of a row's entries.
template <class T>
constexpr int column_group = is_complex<T> ? 1 : 4;

// Calls visit(group, first) for whole groups of columns, and then for each of the rest. `group` is
// an integral_constant.
template <class T, class Visit>
ECHELON_INLINE void for_column_groups(int columns, Visit visit) {
  int c = 0;
  if constexpr (column_group<T> != 1) {
    for (; c + column_group<T> <= columns; c += column_group<T>) {
      visit(std::integral_constant<int, column_group<T>>(), c);
    }
  }
  for (; c < columns; ++c) visit(std::integral_constant<int, 1>(), c);
}

// An Operand for rows that mix own columns and ghosts, where a branch would often be mispredicted.
template <class T>
class MixedOperand {
 public:
  MixedOperand() = default;
  ECHELON_INLINE explicit MixedOperand(const Operand<T>& x)
      : own_count_(x.own_count),
        own_end_(reinterpret_cast<std::intptr_t>(x.own + x.own_count)),
        to_ghosts_(reinterpret_cast<std::intptr_t>(x.ghosts) + x.column * entry - own_end_),
        between_ghosts_((x.columns - 1) * entry) {}

  ECHELON_INLINE T operator[](Offset column) const {
    const Offset ghost = column - own_count_;
    const std::intptr_t detour = ~(ghost >> 63) & (to_ghosts_ + ghost * between_ghosts_);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const T*>(own_end_ + detour)[ghost];
  }

 private:
  static constexpr std::intptr_t entry = sizeof(T);

  Offset own_count_ = 0;
  std::intptr_t own_end_ = 0;
  std::intptr_t to_ghosts_ = 0;
  std::intptr_t between_ghosts_ = 0;
};

// Asks for the memory that a loop reading `bytes` at `position` will reach a little later. The
// processor's own prefetcher stops at page boundaries and falls behind on several streams.
ECHELON_INLINE void prefetch_ahead(const void* position, std::size_t bytes,
                                   std::size_t distance = 3072) {
  for (std::size_t line = 0; line < bytes; line += 64) {
    __builtin_prefetch(static_cast<const char*>(position) + distance + line);
  }
}

}  // namespace echelon
