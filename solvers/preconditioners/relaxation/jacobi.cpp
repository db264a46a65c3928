#include "solvers/backend/buffer.hpp"
#include "solvers/backend/kernels.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/preconditioners/relaxation/relaxation.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {
namespace {

template <class T>
class Jacobi final : public Preconditioner<T> {
 public:
  Jacobi(Device& device, std::span<const T> inverse, int columns)
      : kernels_(device.kernels<T>()), inverse_(device, inverse), columns_(columns) {}

  void apply(View<const T> r, View<T> z) override {
    kernels_.run(ScaleRows<T>{inverse_.data(), r, z},
                 {.rows = static_cast<LocalIndex>(inverse_.size()), .tasks = columns_});
  }
  bool update(const PreconditionerTask<T>& task) override {
    inverse_.upload(inverse_diagonal(task));
    return true;
  }
  std::int64_t bytes_moved() const override { return inverse_.bytes() * (1 + 2 * columns_); }

 private:
  Kernels<T>& kernels_;
  Buffer<T> inverse_;
  int columns_;
};

}  // namespace

template <class T>
HostArray<T> inverse_diagonal(const PreconditionerTask<T>& task) {
  HostArray<T> diagonal = diagonal_of(task.matrix);
  if (const auto row =
          first_row_where(task.device.comm(), task.matrix.row_layout,
                          [&](LocalIndex r) { return !is_usable_pivot(diagonal[r]); })) {
    throw zero_pivot(task.options.kind, *row);
  }
  for (T& entry : diagonal) entry = reciprocal(entry);
  return diagonal;
}

template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi(const PreconditionerTask<T>& task) {
  return std::make_unique<Jacobi<T>>(task.device, inverse_diagonal(task), task.columns);
}

#define INSTANTIATE(T)                                                  \
  template HostArray<T> inverse_diagonal(const PreconditionerTask<T>&); \
  template std::unique_ptr<Preconditioner<T>> make_jacobi(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
