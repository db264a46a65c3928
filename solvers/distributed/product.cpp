#include "solvers/distributed/product.hpp"

#include "solvers/backend/kernels.hpp"
#include "solvers/distributed/halo_exchange.hpp"

namespace echelon {
namespace {

template <class T>
class Product final : public MatrixOperator<T> {
 public:
  Product(Device& device, std::unique_ptr<LocalProduct<T>> rows, HaloPlan plan, Offset own_entries,
          int columns)
      : device_(device),
        columns_(columns),
        plan_(std::move(plan)),
        halo_(device, plan_.exported, plan_.ghost_count, columns),
        rows_(std::move(rows)),
        own_entries_(own_entries) {}

  void apply(View<const T> x, View<T> y) override {
    rows_->set_ending(nullptr);
    multiply(x, y);
  }

  void apply_then(View<const T> x, View<T> y, const Sequel& sequel) override {
    rows_->follow([&] { apply(x, y); }, sequel);
  }

  void apply_and_end(View<const T> x, View<T> y, const Ending<T>& ending,
                     const Sequel& sequel) override {
    if (rows_->set_ending(&ending)) return multiply(x, y);
    apply_then(x, y, sequel);
  }

  std::int64_t bytes_moved() const override {
    return rows_->matrix_bytes() + (own_entries_ + plan_.ghost_count) * columns_ * sizeof(T);
  }

  void update(const HostMatrix<T>& matrix) override {
    device_.synchronize();
    device_.comm().agree([&] {
      if (rows_ && rows_->refill(matrix.local)) return;
      rows_.reset();
      rows_ = device_.kernels<T>().make_product(matrix.local, columns_);
    });
  }

  std::unique_ptr<MatrixOperator<float>> rounded(Rounding how) const override {
    std::unique_ptr<MatrixOperator<float>> product;
    device_.comm().agree([&] {
      if (auto rows = rows_->rounded(how)) {
        product = std::make_unique<Product<float>>(device_, std::move(rows), plan_, own_entries_,
                                                   columns_);
      }
    });
    return device_.comm().all(product != nullptr) ? std::move(product) : nullptr;
  }

 private:
  void multiply(View<const T> x, View<T> y) {
    halo_.begin(x, plan_.sends, plan_.receives);
    rows_->interior(x, y);
    halo_.end();
    rows_->boundary(x, halo_.ghosts(), y);
    halo_.finish();
  }

  Device& device_;
  int columns_;
  HaloPlan plan_;
  HaloExchange<T> halo_;
  std::unique_ptr<LocalProduct<T>> rows_;
  Offset own_entries_;  // of one x and one y
};

}  // namespace

template <class T>
std::unique_ptr<MatrixOperator<T>> make_product(Device& device, const HostMatrix<T>& matrix,
                                                int columns) {
  HaloPlan plan = plan_halo(device.comm(), matrix.column_layout, matrix.ghosts);
  std::unique_ptr<MatrixOperator<T>> product;
  device.comm().agree([&] {
    product = std::make_unique<Product<T>>(
        device, device.kernels<T>().make_product(matrix.local, columns), std::move(plan),
        Offset{matrix.local.rows()} + matrix.local.own_columns, columns);
  });
  return product;
}

#define INSTANTIATE(T) \
  template std::unique_ptr<MatrixOperator<T>> make_product(Device&, const HostMatrix<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
