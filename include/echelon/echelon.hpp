// Echelon's C++17 interface: a wrapper of echelon.h, which has the rules of each call.
//
//   echelon::Solver solver(MPI_COMM_WORLD, "solver: {preconditioner: amg}");
//   solver.set_up({pointers, indices, values});
//   solver.solve(b, x);
//   solver.update({pointers, indices, new_values});
//   solver.solve(b, x, x);  // from the last answer
#pragma once

#include <echelon/echelon.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace echelon {
// The engine has a Solver and an Error of its own, and one program may link both.
inline namespace api1 {

struct Outcome {
  std::int64_t iterations = 0;   // the most of any column
  double relative_residual = 0;  // the largest |b - Ax| / |b|
  double estimated_error = -1;   // relative to the answer's largest entry, or -1 if none was made
  std::string reason;
};

using Progress = echelon_progress;

class Error : public std::runtime_error {
 public:
  Error(echelon_status code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  echelon_status code() const noexcept { return code_; }

 private:
  echelon_status code_;
};

// x holds the best iterate, and Solver::outcome says how far it got.
class NotConverged : public Error {
 public:
  explicit NotConverged(const std::string& message) : Error(ECHELON_NOT_CONVERGED, message) {}
};

class Cancelled : public Error {
 public:
  explicit Cancelled(const std::string& message) : Error(ECHELON_CANCELLED, message) {}
};

namespace detail {

template <class T>
constexpr echelon_scalar scalar_of() {
  if constexpr (std::is_same_v<T, double>) {
    return ECHELON_FLOAT64;
  } else if constexpr (std::is_same_v<T, float>) {
    return ECHELON_FLOAT32;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return ECHELON_COMPLEX128;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>>,
                  "values must be float, double, or std::complex of either");
    return ECHELON_COMPLEX64;
  }
}

// An unsigned index with its top bit set is read as negative, and so refused.
template <class T>
constexpr echelon_index index_of() {
  static_assert(std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                "pointers and indices must be integers of 32 or 64 bits");
  return sizeof(T) == 4 ? ECHELON_INT32 : ECHELON_INT64;
}

// Eigen's arrays have data() and size() even where their entries are not contiguous.
template <class Array, class = void>
inline constexpr bool has_strides = false;
template <class Array>
inline constexpr bool has_strides<Array, std::void_t<decltype(std::declval<Array>().rowStride())>> =
    true;

template <class Array>
using DataOf = decltype(std::data(std::declval<Array&>()));

template <class Array>
std::int64_t length_of(const Array& array) {
  if constexpr (has_strides<Array>) {
    static_assert(Array::InnerStrideAtCompileTime == 1 && Array::IsVectorAtCompileTime,
                  "the arrays of a matrix must be contiguous");
  }
  return static_cast<std::int64_t>(std::size(array));
}

inline void check(int status) {
  if (status == ECHELON_OK) return;
  if (status == ECHELON_NOT_CONVERGED) throw NotConverged(echelon_message());
  if (status == ECHELON_CANCELLED) throw Cancelled(echelon_message());
  throw Error(static_cast<echelon_status>(status), echelon_message());
}

}  // namespace detail

// This rank's rows, as CSR with global columns. It owns nothing.
class MatrixView {
 public:
  template <class Pointer, class Index, class Scalar>
  MatrixView(std::int64_t rows, std::int64_t nonzeros, const Pointer* pointers,
             const Index* indices, const Scalar* values) {
    raw_.rows = rows;
    raw_.nonzeros = nonzeros;
    raw_.pointers = pointers;
    raw_.indices = indices;
    raw_.values = values;
    raw_.pointer_type = detail::index_of<Pointer>();
    raw_.index_type = detail::index_of<Index>();
    raw_.scalar = detail::scalar_of<Scalar>();
  }

  // An array that is too short disagrees with the pointers, which the library tells every rank.
  template <class Pointers, class Indices, class Values>
  MatrixView(const Pointers& pointers, const Indices& indices, const Values& values)
      : MatrixView(detail::length_of(pointers) - 1,
                   std::min(detail::length_of(indices), detail::length_of(values)),
                   std::data(pointers), std::data(indices), std::data(values)) {}

  // For Solver::update: values in the order of the last pattern that was given.
  template <class Scalar>
  static MatrixView values_only(std::int64_t rows, std::int64_t nonzeros, const Scalar* values) {
    const std::int32_t* none = nullptr;
    return {rows, nonzeros, none, none, values};
  }

  [[nodiscard]] MatrixView with_columns(std::int64_t columns) const {
    return with(&echelon_matrix::columns, columns);
  }
  [[nodiscard]] MatrixView with_base(std::int32_t base) const {
    return with(&echelon_matrix::base, base);
  }
  [[nodiscard]] MatrixView with_block_size(std::int32_t size) const {
    return with(&echelon_matrix::block_size, size);
  }
  [[nodiscard]] MatrixView on_device() const {
    return with(&echelon_matrix::memory, std::int32_t{ECHELON_DEVICE});
  }

  const echelon_matrix& raw() const noexcept { return raw_; }

 private:
  template <class Field>
  MatrixView with(Field echelon_matrix::*field, Field value) const {
    MatrixView changed = *this;
    changed.raw_.*field = value;
    return changed;
  }

  echelon_matrix raw_{};
};

// This rank's rows of one or more vectors, by default one after another. It owns nothing.
template <bool Writable>
class BasicVectorView {
  template <class Data>
  using IfAllowed = std::enable_if_t<
      std::is_convertible_v<Data, std::conditional_t<Writable, void, const void>*>>;

 public:
  template <class Scalar, class = IfAllowed<Scalar*>>
  BasicVectorView(Scalar* values, std::int64_t rows, std::int64_t columns = 1) {
    raw_.rows = rows;
    raw_.columns = column_count(columns);
    raw_.values = const_cast<std::remove_const_t<Scalar>*>(values);
    raw_.scalar = detail::scalar_of<std::remove_const_t<Scalar>>();
  }

  // One vector in a contiguous container, or the columns of an Eigen matrix or block.
  template <class Array, class = IfAllowed<detail::DataOf<Array>>>
  BasicVectorView(Array&& array)  // NOLINT(google-explicit-constructor, bugprone-forwarding-*)
      : BasicVectorView(std::data(array), static_cast<std::int64_t>(std::size(array))) {
    if constexpr (detail::has_strides<Array>) {
      raw_.rows = array.rows();
      raw_.columns = column_count(array.cols());
      raw_.row_stride = array.rowStride();
      raw_.column_stride = array.colStride();
    }
  }

  template <bool Other, class = std::enable_if_t<Other && !Writable>>
  BasicVectorView(const BasicVectorView<Other>& view)  // NOLINT(google-explicit-constructor)
      : raw_(view.raw()) {}

  // Entry (i, j) is values[i * row_stride + j * column_stride].
  [[nodiscard]] BasicVectorView with_strides(std::int64_t row_stride,
                                             std::int64_t column_stride) const {
    BasicVectorView changed = *this;
    changed.raw_.row_stride = row_stride;
    changed.raw_.column_stride = column_stride;
    return changed;
  }
  [[nodiscard]] BasicVectorView on_device() const {
    BasicVectorView changed = *this;
    changed.raw_.memory = ECHELON_DEVICE;
    return changed;
  }

  const echelon_vectors& raw() const noexcept { return raw_; }

 private:
  // The library takes 0 for one column, which an array of none does not have. It refuses -1.
  static std::int64_t column_count(std::int64_t columns) { return columns == 0 ? -1 : columns; }

  echelon_vectors raw_{};
};

using VectorView = BasicVectorView<true>;
using ConstVectorView = BasicVectorView<false>;

// All is collective, the destructor too, but for outcome, report and the setting of callbacks.
class Solver {
 public:
  explicit Solver(MPI_Comm comm, const std::string& options = "") : Solver(Empty{}) {
    detail::check(echelon_create(comm, options.c_str(), &state_->handle));
  }
  // For this process alone, with no need of MPI_Init.
  static Solver serial(const std::string& options = "") {
    Solver solver(Empty{});
    detail::check(echelon_create_serial(options.c_str(), &solver.state_->handle));
    return solver;
  }

  void set_options(const std::string& options) {
    finish(echelon_set_options(handle(), options.c_str()));
  }
  void use_device(std::int32_t device, void* stream = nullptr) {
    finish(echelon_use_device(handle(), device, stream));
  }

  // `key` is "nullspace", "coordinates" or another of echelon_attach_vectors.
  void attach_vectors(const std::string& key, const ConstVectorView& vectors) {
    finish(echelon_attach_vectors(handle(), key.c_str(), &vectors.raw()));
  }
  void detach_vectors(const std::string& key) {
    finish(echelon_attach_vectors(handle(), key.c_str(), nullptr));
  }
  // `key` is "preconditioner" or "second.matrix".
  void attach_matrix(const std::string& key, const MatrixView& matrix) {
    finish(echelon_attach_matrix(handle(), key.c_str(), &matrix.raw()));
  }
  void detach_matrix(const std::string& key) {
    finish(echelon_attach_matrix(handle(), key.c_str(), nullptr));
  }

  // `flags` are echelon_set_up_flags.
  void set_up(const MatrixView& matrix, std::int64_t columns = 1, std::int32_t flags = 0) {
    finish(echelon_set_up(handle(), &matrix.raw(), columns, flags));
  }
  // `flags` are echelon_update_flags.
  void update(const MatrixView& matrix, std::int32_t flags = 0) {
    finish(echelon_update(handle(), &matrix.raw(), flags));
  }

  void solve(const ConstVectorView& b, const VectorView& x) {
    finish(echelon_solve(handle(), &b.raw(), nullptr, &x.raw()));
  }
  void solve(const ConstVectorView& b, const ConstVectorView& guess, const VectorView& x) {
    finish(echelon_solve(handle(), &b.raw(), &guess.raw(), &x.raw()));
  }
  void multiply(const ConstVectorView& x, const VectorView& y) {
    finish(echelon_multiply(handle(), &x.raw(), &y.raw()));
  }
  void precondition(const ConstVectorView& r, const VectorView& z) {
    finish(echelon_precondition(handle(), &r.raw(), &z.raw()));
  }

  Outcome outcome() const {
    echelon_outcome raw{};
    detail::check(echelon_get_outcome(handle(), &raw));
    return {raw.iterations, raw.relative_residual, raw.estimated_error, raw.reason};
  }
  // As JSON.
  std::string report() const {
    const char* json = nullptr;
    detail::check(echelon_get_report(handle(), &json));
    return json;
  }

  // The callback returns true to cancel. If it throws, that cancels too: its exception leaves the
  // call on this rank, and Cancelled on the others. An empty function removes it.
  void on_progress(std::function<bool(const Progress&)> callback) {
    finish(echelon_set_progress(handle(), callback ? &call_progress : nullptr, state_.get()));
    state_->progress = std::move(callback);
  }
  // If the callback throws, the call runs to its end, and the exception leaves it on this rank.
  void on_log(std::function<void(echelon_log_level, std::string_view)> callback) {
    finish(echelon_set_log(handle(), callback ? &call_log : nullptr, state_.get()));
    state_->log = std::move(callback);
  }

  // Null once the solver was moved from, and then every call throws.
  echelon_solver* handle() const noexcept { return state_ ? state_->handle : nullptr; }

 private:
  // On the heap, since the library keeps its address while the solver moves.
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { echelon_destroy(handle); }

    void keep_first_exception() noexcept {
      if (!thrown) thrown = std::current_exception();
    }

    echelon_solver* handle = nullptr;
    std::function<bool(const Progress&)> progress;
    std::function<void(echelon_log_level, std::string_view)> log;
    std::exception_ptr thrown;
  };
  struct Empty {};

  explicit Solver(Empty) : state_(std::make_unique<State>()) {}

  static int call_progress(const echelon_progress* progress, void* user) noexcept {
    auto& state = *static_cast<State*>(user);
    try {
      return state.progress(*progress) ? 1 : 0;
    } catch (...) {
      state.keep_first_exception();
      return 1;
    }
  }
  static void call_log(std::int32_t level, const char* text, void* user) noexcept {
    auto& state = *static_cast<State*>(user);
    try {
      if (state.log) state.log(static_cast<echelon_log_level>(level), text);
    } catch (...) {
      state.keep_first_exception();
    }
  }

  void finish(int status) {
    if (state_ && state_->thrown) std::rethrow_exception(std::exchange(state_->thrown, nullptr));
    detail::check(status);
  }

  std::unique_ptr<State> state_;
};

}  // namespace api1
}  // namespace echelon
