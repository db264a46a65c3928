#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

// Marks a body that both back ends compile.
#ifdef __CUDACC__
#define ECHELON_INLINE __host__ __device__ __forceinline__
#else
#define ECHELON_INLINE inline __attribute__((always_inline))
#endif

namespace echelon {

// Not std::complex, whose products compilers may fuse differently on each target.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
  bool operator==(const Complex&) const = default;
};

using Complex32 = Complex<float>;
using Complex64 = Complex<double>;

// Applies MACRO to each scalar type, for explicit instantiation.
#define ECHELON_FOR_EACH_SCALAR(MACRO) MACRO(float) MACRO(double) MACRO(Complex32) MACRO(Complex64)
// Inputs are read and kept in double precision.
#define ECHELON_FOR_EACH_WIDE_SCALAR(MACRO) MACRO(double) MACRO(Complex64)

template <class T>
struct ScalarTraits {
  using Real = T;
  using Wide = double;
};
template <class R>
struct ScalarTraits<Complex<R>> {
  using Real = R;
  using Wide = Complex64;
};

template <class T>
using Real = typename ScalarTraits<T>::Real;
template <class T>
using Wide = typename ScalarTraits<T>::Wide;
template <class T>
constexpr bool is_complex = !std::is_same_v<T, Real<T>>;
template <class T>
using Narrow = std::conditional_t<is_complex<T>, Complex32, float>;
// How many real numbers a scalar holds.
template <class T>
constexpr int parts_of = is_complex<T> ? 2 : 1;

template <class T>
ECHELON_INLINE Real<T> real_part(T a) {
  if constexpr (is_complex<T>) {
    return a.re;
  } else {
    return a;
  }
}

template <class T>
ECHELON_INLINE Real<T> imaginary_part([[maybe_unused]] T a) {
  if constexpr (is_complex<T>) {
    return a.im;
  } else {
    return 0;
  }
}

// Changes precision, or makes a real number complex.
template <class To, class From>
ECHELON_INLINE To convert(From a) {
  static_assert(is_complex<To> || !is_complex<From>);
  if constexpr (is_complex<To>) {
    return {static_cast<Real<To>>(real_part(a)), static_cast<Real<To>>(imaginary_part(a))};
  } else {
    return static_cast<To>(a);
  }
}

template <class T>
ECHELON_INLINE T conjugate(T a) {
  if constexpr (is_complex<T>) {
    return {a.re, -a.im};
  } else {
    return a;
  }
}

template <class T>
ECHELON_INLINE bool is_finite(T a) {
  return std::isfinite(real_part(a)) && std::isfinite(imaginary_part(a));
}

// a * b + c. Every fused operation in Echelon is written out, so that all targets round alike.
ECHELON_INLINE float multiply_add(float a, float b, float c) { return ::fmaf(a, b, c); }
ECHELON_INLINE double multiply_add(double a, double b, double c) { return ::fma(a, b, c); }
template <class R>
ECHELON_INLINE Complex<R> multiply_add(Complex<R> a, Complex<R> b, Complex<R> c) {
  return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
          multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
}
template <class R>
ECHELON_INLINE Complex<R> multiply_add(R a, Complex<R> b, Complex<R> c) {
  return {multiply_add(a, b.re, c.re), multiply_add(a, b.im, c.im)};
}

template <class R>
ECHELON_INLINE Complex<R> operator-(Complex<R> a) {
  return {-a.re, -a.im};
}
template <class R>
ECHELON_INLINE Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
ECHELON_INLINE Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class R>
ECHELON_INLINE Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {multiply_add(-a.im, b.im, a.re * b.re), multiply_add(a.im, b.re, a.re * b.im)};
}
template <class R>
ECHELON_INLINE Complex<R> operator*(R a, Complex<R> b) {
  return {a * b.re, a * b.im};
}
template <class R>
ECHELON_INLINE Complex<R> operator/(Complex<R> a, R b) {
  return {a.re / b, a.im / b};
}
// Smith's division, which never squares the divisor.
template <class R>
ECHELON_INLINE Complex<R> operator/(Complex<R> a, Complex<R> b) {
  if (std::fabs(b.re) < std::fabs(b.im)) {
    a = {a.im, -a.re};
    b = {b.im, -b.re};
  }
  if (!std::isfinite(2 * b.re)) {
    a = R{0.5} * a;
    b = R{0.5} * b;
  }
  const R ratio = b.im / b.re;
  return Complex<R>{multiply_add(a.im, ratio, a.re), multiply_add(-a.re, ratio, a.im)} /
         multiply_add(b.im, ratio, b.re);
}

template <class T>
ECHELON_INLINE T reciprocal(T a) {
  return convert<T>(1.0) / a;
}

// sqrt(a^2 + b^2) without overflow. The libraries' hypot differs between host and device.
template <class R>
ECHELON_INLINE R hypotenuse(R a, R b) {
  const bool swap = std::fabs(a) < std::fabs(b);
  const R large = std::fabs(swap ? b : a);
  const R small = std::fabs(swap ? a : b);
  if (small == 0) return large;
  const R ratio = small / large;
  return large * std::sqrt(multiply_add(ratio, ratio, R{1}));
}

template <class T>
ECHELON_INLINE Real<T> magnitude(T a) {
  if constexpr (is_complex<T>) {
    return hypotenuse(a.re, a.im);
  } else {
    return std::fabs(a);
  }
}

// |re| + |im|, which is cheaper than the magnitude and near enough for a scale.
template <class T>
ECHELON_INLINE double sum_of_parts(T a) {
  if constexpr (is_complex<T>) {
    return std::fabs(double{a.re}) + std::fabs(double{a.im});
  } else {
    return std::fabs(double{a});
  }
}

// Multiplies by 2^exponent, which is exact unless the product leaves the range of its type.
class PowerOfTwo {
 public:
  // In two halves, since the whole may itself be out of range.
  explicit PowerOfTwo(int exponent)
      : first_(power(exponent / 2)), second_(power(exponent - exponent / 2)) {}

  template <class T>
  T operator()(T a) const {
    return convert<T>(second_ * (first_ * convert<Wide<T>>(a)));
  }

 private:
  static double power(int exponent) {
    if (std::abs(exponent) > 1022) return std::ldexp(1.0, exponent);
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
  }

  double first_;
  double second_;
};

}  // namespace echelon
