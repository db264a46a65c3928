#include "solvers/cuda/native_operators.hpp"
#include "solvers/cuda/slice_plan.hpp"
#include "solvers/cuda/small_kernels.hpp"

namespace echelon::gpu {
namespace {

// All of the interior or the boundary rows but their values, which a rounded product shares.
struct SlicedShape {
  SlicedShape(Device& device, SlicePlan from) : plan(std::move(from)), arrays(device) {
    rows.index = {arrays.add(plan.slices),
                  arrays.add(plan.strips),
                  arrays.add(plan.chunks),
                  arrays.add(plan.split_rows),
                  arrays.add(plan.listed_rows),
                  arrays.add(std::exchange(plan.near, {})),
                  arrays.add(std::exchange(plan.far, {})),
                  static_cast<LocalIndex>(plan.slices.size()),
                  static_cast<LocalIndex>(plan.chunks.size()),
                  static_cast<LocalIndex>(plan.split_rows.size())};
    rows.index_on_device = arrays.add(std::vector(rows.index.item_count() > 0 ? 1 : 0, rows.index));
    rows.value_count = plan.value_count;
  }

  SlicePlan plan;
  ResidentArrays arrays;
  ResidentRows rows{};
};

template <class T>
struct SlicedPart {
  std::shared_ptr<const SlicedShape> shape;
  Buffer<T> values;
};

template <class T>
class NativeProduct final : public LocalProduct<T> {
 public:
  using Parts = std::array<SlicedPart<T>, 2>;  // the interior and the boundary

  NativeProduct(const NativeContext& context, Parts parts, LocalIndex own_count, int columns)
      : context_(context),
        parts_(std::move(parts)),
        own_count_(own_count),
        columns_(columns),
        chunk_sums_(context.device, std::size_t{1} * columns *
                                        std::max(parts_[0].shape->plan.shared_chunks(),
                                                 parts_[1].shape->plan.shared_chunks())) {}

  void interior(View<const T> x, View<T> y) override {
    const ProfilerRange range("product: interior");
    multiply(parts_[0], x, nullptr, y);
  }
  void boundary(View<const T> x, const T* ghosts, View<T> y) override {
    const ProfilerRange range("product: boundary");
    multiply(parts_[1], x, ghosts, y);
  }
  bool set_ending(const Ending<T>* ending) override {
    ending_ = ending != nullptr ? *ending : Ending<T>{};
    return true;
  }

  bool refill(const Csr<T>& matrix) override {
    for (SlicedPart<T>& part : parts_) {
      part.values.upload(sliced_values(part.shape->plan, matrix, context_.threads));
    }
    return true;
  }

  std::unique_ptr<LocalProduct<float>> rounded(Rounding how) const override {
    if constexpr (std::is_same_v<T, double>) {
      const Buffer<std::int32_t> overflow(context_.device, 1);
      const auto round = [&](const SlicedPart<double>& part) {
        Buffer<float> values(context_.device, part.values.size());
        enqueue_narrowing(how, part.values.data(), values.data(), part.shape->rows.value_count,
                          overflow.data(), context_.queue.launcher().outlet());
        return SlicedPart<float>{part.shape, std::move(values)};
      };
      std::array parts{round(parts_[0]), round(parts_[1])};
      if (overflow.download()[0] == 0) {
        return std::make_unique<NativeProduct<float>>(context_, std::move(parts), own_count_,
                                                      columns_);
      }
    }
    return nullptr;
  }

  std::int64_t matrix_bytes() const override {
    std::int64_t bytes = 0;
    for (const SlicedPart<T>& part : parts_)
      bytes += part.shape->arrays.bytes() + part.values.bytes();
    return bytes;
  }

 private:
  void multiply(const SlicedPart<T>& part, View<const T> x, const T* ghosts, View<T> y) {
    context_.queue.launcher().template multiply<T>(
        part.shape->rows, part.values.data(),
        {x, ghosts, y, ending_, chunk_sums_.data(), own_count_, columns_});
  }

  NativeContext context_;
  Parts parts_;
  LocalIndex own_count_;
  int columns_;
  Buffer<T> chunk_sums_;
  Ending<T> ending_;
};

}  // namespace

template <class T>
std::unique_ptr<LocalProduct<T>> make_native_product(const NativeContext& context,
                                                     const Csr<T>& matrix, int columns) {
  const auto part = [&](bool boundary) {
    auto shape = std::make_shared<const SlicedShape>(
        context.device, plan_slices(matrix, boundary, sizeof(T), context.threads));
    Buffer<T> values(context.device, sliced_values(shape->plan, matrix, context.threads));
    return SlicedPart<T>{std::move(shape), std::move(values)};
  };
  return std::make_unique<NativeProduct<T>>(context, std::array{part(false), part(true)},
                                            matrix.own_columns, columns);
}

#define INSTANTIATE(T)                                                                \
  template std::unique_ptr<LocalProduct<T>> make_native_product(const NativeContext&, \
                                                                const Csr<T>&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
