#include "solvers/distributed/product.hpp"

#include "solvers/backend/kernels.hpp"
#include "solvers/distributed/halo_exchange.hpp"

namespace echelon {
namespace {

template <class T>
class Product final : public MatrixOperator<T> {
 public:
  Product(Device& device, const Csr<T>& matrix, HaloPlan plan, int columns)
      : device_(device),
        columns_(columns),
        halo_(device, plan.exported, plan.ghost_count, columns),
        sends_(std::move(plan.sends)),
        receives_(std::move(plan.receives)),
        rows_(device.kernels<T>().make_product(matrix, columns)),
        vector_entries_((Offset{matrix.rows()} + matrix.own_columns + plan.ghost_count) * columns) {
  }

  void apply(View<const T> x, View<T> y) override {
    halo_.begin(x, sends_, receives_);
    rows_->interior(x, y);
    halo_.end();
    rows_->boundary(x, halo_.ghosts(), y);
    halo_.finish();
  }

  void apply_then(View<const T> x, View<T> y, const Sequel& sequel) override {
    rows_->follow([&] { apply(x, y); }, sequel);
  }

  std::int64_t bytes_moved() const override {
    return rows_->matrix_bytes() + vector_entries_ * sizeof(T);
  }

  void update(const HostMatrix<T>& matrix) override {
    device_.synchronize();
    device_.comm().agree([&] {
      if (rows_ && rows_->refill(matrix.local)) return;
      rows_.reset();
      rows_ = device_.kernels<T>().make_product(matrix.local, columns_);
    });
  }

 private:
  Device& device_;
  int columns_;
  HaloExchange<T> halo_;
  std::vector<Segment> sends_;
  std::vector<Segment> receives_;
  std::unique_ptr<LocalProduct<T>> rows_;
  Offset vector_entries_;
};

}  // namespace

template <class T>
std::unique_ptr<MatrixOperator<T>> make_product(Device& device, const HostMatrix<T>& matrix,
                                                int columns) {
  HaloPlan plan = plan_halo(device.comm(), matrix.column_layout, matrix.ghosts);
  std::unique_ptr<MatrixOperator<T>> product;
  device.comm().agree([&] {
    product = std::make_unique<Product<T>>(device, matrix.local, std::move(plan), columns);
  });
  return product;
}

#define INSTANTIATE(T) \
  template std::unique_ptr<MatrixOperator<T>> make_product(Device&, const HostMatrix<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
