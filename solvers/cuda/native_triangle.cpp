#include <atomic>

#include "solvers/cuda/gang_plan.hpp"
#include "solvers/cuda/lent_parts.hpp"
#include "solvers/cuda/native_operators.hpp"
#include "solvers/sparse/exact_in_single.hpp"

namespace echelon::gpu {
namespace {

template <class T>
class NativeTriangle final : public LocalTriangle<T> {
 public:
  NativeTriangle(const NativeContext& context, const Csr<T>& triangle, const StagedRows& order,
                 int columns)
      : context_(context),
        plan_(plan_gangs(triangle, order, {batch_depth<T>, most_piece_rows<T>}, context.threads)),
        columns_(columns),
        arrays_(context.device),
        gangs_{.gangs = arrays_.add(plan_.gangs),
               .pieces = arrays_.add(plan_.pieces),
               .rows = arrays_.add(plan_.rows),
               .near = arrays_.add(std::exchange(plan_.near, {})),
               .far = arrays_.add(std::exchange(plan_.far, {}))},
        solved_(context.device, plan_.rows.size() * columns + order.stage_count()) {
    take_values(triangle);
  }

  void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) override {
    const ProfilerRange range("triangular stage");
    const Outlet& outlet = context_.queue.launcher().outlet();
    if (stage == 0) {
      check(cudaMemsetAsync(solved_.data(), unsolved_byte, solved_.bytes(), outlet.stream),
            "cudaMemsetAsync");
    }
    const View<T> solved{solved_.data(), std::ssize(plan_.rows)};
    enqueue_stage<T>(gangs_,
                     {.first = plan_.stage_starts[stage],
                      .end = plan_.stage_starts[stage + 1],
                      .columns = columns_,
                      .b = b,
                      .ghosts = ghosts,
                      .x = x,
                      .solved = solved,
                      .ticket = reinterpret_cast<std::int32_t*>(solved[columns_] + stage),
                      .patience = context_.queue.patience()},
                     outlet);
  }

  bool refill(const Csr<T>& triangle) override { return take_values(triangle); }

  std::int64_t matrix_bytes() const override {
    return arrays_.bytes() +
           static_cast<std::int64_t>(reciprocals_.bytes() + values_.bytes() + singles_.bytes());
  }

 private:
  // False if some reciprocal is not finite.
  bool take_values(const Csr<T>& a) {
    HostArray<T> reciprocals(a.rows());
    std::atomic<bool> is_single = std::is_same_v<T, double>;
    in_parts(context_.threads, parts_for(context_.threads, a.nonzeros()), a.rows(),
             [&](int /*part*/, Offset first, Offset end) {
               for (Offset p = first; p < end; ++p) {
                 reciprocals[p] =
                     reciprocal(a.values[diagonal_position(a, plan_.side, plan_.rows[p])]);
               }
               if constexpr (std::is_same_v<T, double>) {
                 if (!is_single_beside_diagonal(a, plan_.side, first, end)) is_single = false;
               }
             });
    gangs_.reciprocals = put(reciprocals, reciprocals_);
    if constexpr (std::is_same_v<T, double>) {
      gangs_.singles = put(is_single ? values_of<float>(a) : HostArray<float>(), singles_);
    }
    gangs_.values = put(is_single ? HostArray<T>() : values_of<T>(a), values_);
    return std::ranges::all_of(reciprocals, [](T value) { return is_finite(value); });
  }

  template <class Stored>
  HostArray<Stored> values_of(const Csr<T>& a) const {
    HostArray<Stored> values(plan_.value_count);
    in_parts(context_.threads, parts_for(context_.threads, a.nonzeros()), std::ssize(plan_.gangs),
             [&](int /*part*/, Offset first, Offset end) {
               for (const Gang& gang : std::span(plan_.gangs).subspan(first, end - first)) {
                 std::fill_n(values.begin() + gang.first_value, gang.entries, Stored{});
                 plan_.for_each_entry(
                     a, gang, [&](LocalIndex entry, LocalIndex /*position*/, Offset k) {
                       values[gang.first_value + entry] = static_cast<Stored>(a.values[k]);
                     });
               }
             });
    return values;
  }

  template <class E>
  const E* put(const HostArray<E>& values, Buffer<E>& into) const {
    if (into.size() == values.size()) {
      into.upload(values);
    } else {
      into = Buffer<E>(context_.device, values);
    }
    return into.data();
  }

  NativeContext context_;
  GangPlan plan_;
  int columns_;
  ResidentArrays arrays_;
  GangArrays<T> gangs_;
  Buffer<T> reciprocals_;
  Buffer<T> values_;
  Buffer<float> singles_;
  Buffer<T> solved_;  // for each column, and then each stage's ticket
};

}  // namespace

template <class T>
std::unique_ptr<LocalTriangle<T>> make_native_triangle(const NativeContext& context,
                                                       const Csr<T>& triangle,
                                                       const StagedRows& order, int columns) {
  return std::make_unique<NativeTriangle<T>>(context, triangle, order, columns);
}

#define INSTANTIATE(T)                                             \
  template std::unique_ptr<LocalTriangle<T>> make_native_triangle( \
      const NativeContext&, const Csr<T>&, const StagedRows&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
