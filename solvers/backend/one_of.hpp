#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>
#include <type_traits>

#include "solvers/sparse/scalar.hpp"

namespace echelon {

// Holds one of many plain structs. std::variant would do, but the time to compile its constructors
// grows with the square of their number.
template <class... Types>
class OneOf {
 public:
  template <class Type>
  static constexpr bool can_hold = (std::is_same_v<Type, Types> || ...);

  OneOf() = default;  // unset
  template <class Type, class = std::enable_if_t<can_hold<Type>>>
  OneOf(const Type& value) {  // NOLINT(google-explicit-constructor)
    static_assert(std::is_trivially_copyable_v<Type>);
    constexpr std::size_t index = position({std::is_same_v<Type, Types>...});
    index_ = index;
    ::new (static_cast<void*>(bytes_)) Type(value);
  }

  template <class Visit>
  void visit(const Visit& with) const {
    static constexpr std::array calls{&call<Types, Visit>...};
    calls[index_](bytes_, with);
  }
  // The same by a chain of tests, for a kernel.
  template <class Visit>
  ECHELON_INLINE void branch(const Visit& with) const {
    std::size_t index = 0;
    ((index++ == index_ ? with(*reinterpret_cast<const Types*>(bytes_)) : void()), ...);
  }

 private:
  static constexpr std::size_t position(std::initializer_list<bool> matches) {
    return std::find(matches.begin(), matches.end(), true) - matches.begin();
  }
  template <class Type, class Visit>
  static void call(const std::byte* bytes, const Visit& with) {
    with(*std::launder(reinterpret_cast<const Type*>(bytes)));
  }

  std::size_t index_;
  alignas(Types...) std::byte bytes_[std::max({sizeof(Types)...})];
};

}  // namespace echelon
