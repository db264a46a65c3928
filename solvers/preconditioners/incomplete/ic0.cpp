#include <bit>
#include <cstring>
#include <limits>

#include "base/zeroed_array.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/incomplete/borrowed_rows.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon {
namespace {

constexpr double first_shift = 1e-3;
// By now any positive definite matrix is diagonally dominant, and cannot break down.
constexpr double last_shift = 1e9;

// For each entry (i, j) of L, in the order of the factorisation: a bit for each entry of row j, set
// if row i has its column too. Only those give terms, and they are a third or fewer on a mesh.
class Overlaps {
 public:
  static constexpr std::size_t longest_row = 64;
  static_assert(std::endian::native == std::endian::little);

  // Pages that are never written cost nothing.
  explicit Overlaps(Offset entries = 0) : bytes_((entries + 1) * sizeof(std::uint64_t)) {}

  void rewind() { next_ = bytes_.data(); }
  // `length` is that of row j, without its diagonal.
  void put(std::uint64_t bits, std::size_t length) {
    std::memcpy(next_, &bits, sizeof bits);
    next_ += (length + 7) / 8;
  }
  std::uint64_t take(std::size_t length) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, next_, sizeof bits);
    next_ += (length + 7) / 8;
    return length == 0 ? 0 : bits & ~std::uint64_t{0} >> (longest_row - length);
  }

 private:
  HostArray<std::byte> bytes_;
  std::byte* next_ = nullptr;
};

// Faster than a comparison, and false for the zeros of `work`.
template <class T>
bool has_real_bits(T value) {
  return std::bit_cast<std::uint64_t>(double{real_part(value)}) != 0;
}

enum class Pass { plain, recording, replaying };

// Computes one row of L from `sign` times the matrix's `entries`, and says whether the pivot is
// good. `work` is all zeros before and after. Adding `shift` to a matrix scaled to unit diagonal is
// the same as multiplying its diagonal by 1 + shift, which needs no scaling to undo.
template <Pass pass, class T>
bool factor_row(Csr<T>& factor, LocalIndex row, const T* entries, Real<T> sign,
                const BorrowedRows<T>& earlier, Real<T> shift, T* work, Overlaps& overlaps) {
  const LocalIndex* const own_columns = factor.columns_of(row).data();
  T* const own = factor.values.data() + factor.pointers[row];
  const LocalIndex diagonal = factor.length(row) - 1;
  read_ahead(factor, row);
  read_ahead(entries, 2 * diagonal + 1);
  const Real<T> shifted = sign * real_part(entries[diagonal]) * (1 + shift);
  Real<T> pivot = shifted;
  // After an entry that is zero, `work` no longer shows the row's pattern.
  bool hides_pattern = false;
  for (LocalIndex k = 0; k < diagonal; ++k) {
    const auto [columns, values] = earlier[own_columns[k]];
    const std::size_t last = columns.size() - 1;
    T sum = sign * entries[k];
    if (pass == Pass::replaying && last <= Overlaps::longest_row) {
      for (std::uint64_t bits = overlaps.take(last); bits != 0; bits &= bits - 1) {
        const auto m = static_cast<unsigned>(std::countr_zero(bits));
        sum = sum - work[columns[m]] * conjugate(values[m]);
      }
    } else if (pass == Pass::recording && last <= Overlaps::longest_row) {
      std::uint64_t bits = hides_pattern ? ~std::uint64_t{0} : 0;
      for (std::size_t m = 0; m < last; ++m) {
        const T mine = work[columns[m]];
        sum = sum - mine * conjugate(values[m]);
        bits |= std::uint64_t{has_real_bits(mine)} << m;
      }
      overlaps.put(bits, last);
    } else if (is_worth_searching(last, k)) {
      for (LocalIndex m = 0; m < k; ++m) {
        const T* const other = earlier.find(own_columns[k], own_columns[m]);
        if (other != nullptr) sum = sum - own[m] * conjugate(*other);
      }
    } else {
      for (std::size_t m = 0; m < last; ++m) sum = sum - work[columns[m]] * conjugate(values[m]);
    }
    const T entry = sum / real_part(values[last]);
    own[k] = work[own_columns[k]] = entry;
    hides_pattern |= !has_real_bits(entry);
    pivot -= real_part(entry * conjugate(entry));
  }
  for (LocalIndex k = 0; k < diagonal; ++k) work[own_columns[k]] = T{};
  own[diagonal] = convert<T>(std::sqrt(pivot));
  // A pivot lost in the rounding of its own diagonal entry is as bad as a negative one.
  return pivot > 4 * std::numeric_limits<Real<T>>::epsilon() * shifted;
}

// Whether the diagonal is negative. Refuses one that has neither sign throughout.
template <class T>
bool has_negative_diagonal(const PreconditionerTask<T>& task, const HostMatrix<T>& lower) {
  const auto first_without = [&](Real<T> sign) {
    return first_row_where(
        task.device.comm(), lower.row_layout, [&l = lower.local, sign](LocalIndex row) {
          return !(sign * real_part(l.values[diagonal_position(l, Triangle::lower, row)]) > 0);
        });
  };
  const std::optional<GlobalIndex> not_positive = first_without(1);
  if (not_positive && first_without(-1)) {
    throw numerical_error(
        "zero or negative pivot: the diagonal entry of row <row> (counting from 0) is not "
        "positive, "
        "so IC(0) does not exist\n  choose another `solver.preconditioner`, or leave it out")
        .in_row(task.original_row(*not_positive));
  }
  return not_positive.has_value();
}

// A large factor is read from memory in every iteration, and a back end stores entries in single
// precision if that loses nothing. Rounding them first costs no iterations to speak of: L L^T stays
// exactly symmetric and definite, and all arithmetic stays in double precision.
void round_large_factor(const Communicator& comm, Csr<double>& factor) {
  constexpr Offset fewest_nonzeros = 500'000;
  if (comm.sum(factor.nonzeros()) < fewest_nonzeros) return;
  for_each_row(factor, [&](LocalIndex row) {
    read_ahead(factor.values_of(row).data(), factor.length(row));
    for (Offset k = factor.pointers[row]; k < factor.pointers[row + 1] - 1; ++k) {
      const double size = std::abs(factor.values[k]);
      if (size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max()) {
        factor.values[k] = static_cast<float>(factor.values[k]);
      }
    }
  });
}

// L, and what it takes to compute it for any matrix of one pattern.
template <class T>
class Cholesky {
 public:
  explicit Cholesky(const PreconditionerTask<T>& task)
      : factor(triangle_of(task.matrix, Triangle::lower)),
        negated(has_negative_diagonal(task, factor)),
        schedule(schedule_for(task.device, factor, Triangle::lower, task.block_starts())),
        earlier_(task.device.comm(), factor, factor, schedule),
        rooms_(earlier_.parts()) {
    run_parts(earlier_.parts(), [&](int part) {
      rooms_[part] = {zeroed_array<T>(earlier_.unknown_column() + 1),
                      Overlaps(task.expects_updates ? earlier_.nonzeros_of(part) : 0)};
    });
    finish(task, task.expects_updates ? first_bad_row<Pass::recording>(task)
                                      : first_bad_row<Pass::plain>(task));
  }

  // A diagonal entry of the wrong sign is a bad pivot too, so signs are checked only after one.
  void update(const PreconditionerTask<T>& task) {
    std::optional<GlobalIndex> bad_row = first_bad_row<Pass::replaying>(task);
    if (bad_row &&
        negated != has_negative_diagonal(task, triangle_of(task.matrix, Triangle::lower))) {
      negated = !negated;
      bad_row = first_bad_row<Pass::replaying>(task);
    }
    finish(task, bad_row);
  }

  HostMatrix<T> factor;
  bool negated;  // it is that of -A
  Schedule schedule;

 private:
  // What one thread works in.
  struct alignas(64) Room {
    HostArray<T> work;
    Overlaps overlaps;
    LocalIndex bad_row = 0;
  };

  // Factors the matrix. Rows after a bad one may hold anything, but earlier ones do not read them.
  template <Pass pass>
  std::optional<GlobalIndex> first_bad_row(const PreconditionerTask<T>& task, double shift = 0) {
    const Csr<T>& a = task.matrix.local;
    const Real<T> sign = negated ? -1 : 1;
    for (Room& room : rooms_) {
      room.overlaps.rewind();
      room.bad_row = a.rows();
    }
    earlier_.sweep([&](int part, std::span<const LocalIndex> rows) {
      Room& room = rooms_[part];
      for (const LocalIndex row : rows) {
        if (pass == Pass::plain && row > room.bad_row) continue;
        if (!factor_row<pass>(factor.local, row, a.values_of(row).data(), sign, earlier_,
                              static_cast<Real<T>>(shift), room.work.data(), room.overlaps)) {
          room.bad_row = std::min(room.bad_row, row);
        }
      }
    });
    const LocalIndex bad = std::ranges::min_element(rooms_, {}, &Room::bad_row)->bad_row;
    const bool failed = bad < a.rows();
    return lowest_row(task.device.comm(),
                      failed ? std::optional(factor.row_layout.to_global(bad)) : std::nullopt);
  }

  void finish(const PreconditionerTask<T>& task, std::optional<GlobalIndex> bad_row) {
    if (bad_row) factor_with_shifts(task, task.original_row(*bad_row));
    if constexpr (std::is_same_v<T, double>) round_large_factor(task.device.comm(), factor.local);
  }

  void factor_with_shifts(const PreconditionerTask<T>& task, GlobalIndex bad_row) {
    for (int doublings = 0; std::ldexp(first_shift, doublings) < last_shift; ++doublings) {
      const double shift = std::ldexp(first_shift, doublings);
      if (first_bad_row<Pass::plain>(task, shift)) continue;
      task.log.note(
          fmt::format("IC(0) met a bad pivot in row {} (counting from 0), so it factors the matrix "
                      "scaled to unit diagonal with a shift of {:g}",
                      bad_row, shift),
          /*names_row=*/true);
      return;
    }
    throw numerical_error(
        "IC(0) breaks down in row <row> (counting from 0) whatever the shift, so the matrix is not "
        "positive definite\n  choose another `solver.preconditioner`, or leave it out")
        .in_row(bad_row);
  }

  BorrowedRows<T> earlier_;
  std::vector<Room> rooms_;
};

template <class T>
class Ic0 final : public Forwarding<T, Preconditioner<T>> {
 public:
  explicit Ic0(const PreconditionerTask<T>& task)
      : cholesky_(std::make_unique<Cholesky<T>>(task)), negated_(cholesky_->negated) {
    Device& device = task.device;
    Schedule schedule = task.expects_updates ? cholesky_->schedule : std::move(cholesky_->schedule);
    auto forward =
        make_triangular_solve(device, cholesky_->factor, std::move(schedule), task.columns);
    adjoint_ = transposed(device.comm(), cholesky_->factor, true);
    if (!task.expects_updates) cholesky_.reset();
    auto backward =
        make_triangular_solve(device, adjoint_, Triangle::upper, task.columns, task.block_starts());
    if (!task.expects_updates) adjoint_ = {};
    forward_ = forward.get();
    backward_ = backward.get();
    both_ = chain<T>(device, std::move(forward), task.matrix.row_layout, task.columns,
                     std::move(backward));
  }

  bool update(const PreconditionerTask<T>& task) override {
    if (!cholesky_) return false;
    cholesky_->update(task);
    negated_ = cholesky_->negated;
    forward_->update(cholesky_->factor);
    refill_transposed(task.device.comm(), cholesky_->factor, true, adjoint_);
    backward_->update(adjoint_);
    return true;
  }
  bool is_negated() const override { return negated_; }

 private:
  Operator<T>& target() const override { return *both_; }

  // These two are for updates.
  std::unique_ptr<Cholesky<T>> cholesky_;
  HostMatrix<T> adjoint_;
  bool negated_;
  std::unique_ptr<Operator<T>> both_;
  MatrixOperator<T>* forward_;
  MatrixOperator<T>* backward_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_ic0(const PreconditionerTask<T>& task) {
  return std::make_unique<Ic0<T>>(task);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_ic0(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
