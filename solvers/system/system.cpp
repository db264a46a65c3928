#include "solvers/system/system.hpp"

#include "solvers/distributed/halo_exchange.hpp"
#include "solvers/system/constant_sets.hpp"

namespace echelon {
namespace {

// Rows whose largest entries are within a factor of four count alike.
constexpr int negligible_spread = 1;

std::vector<Weight> row_weights(std::span<const std::int16_t> exponents, ExponentRange range) {
  std::vector<Weight> weights(exponents.size(), weight_for(0));
  if (range.spread() <= negligible_spread) return weights;
  std::ranges::transform(exponents, weights.begin(),
                         [range](int exponent) { return weight_for(range.least - exponent); });
  return weights;
}

std::vector<Weight> column_weights(const Communicator& comm, const Scales& scales) {
  if (!scales.has_columns) return {};
  const auto own = std::span(scales.columns).first(scales.rows.size());
  const int most = range_of(comm, own).most;
  std::vector<Weight> weights(own.size());
  std::ranges::transform(own, weights.begin(), [most](int e) { return weight_for(e - most); });
  return weights;
}

}  // namespace

template <class T>
struct System<T>::PreciseRows {
  struct Entries {
    Entries(Device& device, const Csr<Wide<T>>& rows)
        : pointers(device, rows.pointers),
          columns(device, rows.columns),
          values(device, rows.values) {}

    Readable<Offset> pointers;
    Readable<LocalIndex> columns;
    Readable<Wide<T>> values;
  };

  PreciseRows(Device& device, HaloPlan halo_plan, int column_count)
      : plan(std::move(halo_plan)), halo(device, plan.exported, plan.ghost_count, column_count) {}

  HaloPlan plan;
  HaloExchange<T> halo;
  std::unique_ptr<Entries> entries;  // of the present matrix, from its first use
};

template <class T>
System<T>::System(Device& device, const HostMatrix<T>& matrix, SystemFacts<T> facts,
                  const SolverOptions& options, int columns, Log& log)
    : device_(device), columns_(columns) {
  device.comm().agree([&] { weights_ = Buffer<Weight>(device, matrix.local.rows()); });
  update(matrix, facts, options, log);
}

template <class T>
void System<T>::update(const HostMatrix<T>& matrix, SystemFacts<T> facts,
                       const SolverOptions& options, Log& log) {
  device_.synchronize();
  // The matrix before rounding need not have the pattern of the last.
  if (!std::is_same_v<T, Wide<T>>) precise_.reset();
  if (precise_) precise_->entries.reset();
  exact_ = facts.unrounded;
  device_.comm().agree([&] {
    if (options.null_space == NullSpaceKind::given) given_null_vectors_ = *facts.null_vectors;
    if constexpr (std::is_same_v<T, Wide<T>>) {
      exact_ = &matrix;
    } else if (exact_ == nullptr) {
      widened_ = {matrix.row_layout, matrix.column_layout, {matrix.local}, matrix.ghosts};
      widened_.local.values.resize(matrix.local.values.size());
      std::ranges::transform(matrix.local.values, widened_.local.values.begin(),
                             [](T value) { return convert<Wide<T>>(value); });
      exact_ = &widened_;
    }
  });
  measure(options, log);
}

template <class T>
void System<T>::measure(const SolverOptions& options, Log& log) {
  const Communicator& comm = device_.comm();
  const Scales scales = scales_of(
      comm, *exact_, options.accuracy ? ColumnScales::by_units : ColumnScales::for_zero_diagonals);
  const ExponentRange range = range_of(comm, scales.rows);
  host_weights_ = row_weights(scales.rows, range);
  const std::vector<Weight> plainer =
      row_weights(scales.largest_entries, range_of(comm, scales.largest_entries));
  const std::vector<Weight> units = column_weights(comm, scales);
  const bool needs_hold = options.accuracy && !options.projects();
  const bool held = needs_hold && is_firmly_held(comm, *exact_, scales);
  const NullVectors<Wide<T>> null =
      null_vectors(comm, *exact_, scales, held ? NullSpaceKind::none : options.null_space,
                   &given_null_vectors_, log);
  traits_ = {range.spread(), scales.contrast, 0, null.range, null.leaves_out};
  // A factor's null pivots tell the range exactly, where the null vectors only lie outside it.
  if (options.method == MethodKind::direct && options.preconditioner.direct.finds_rank &&
      std::is_same_v<T, Wide<T>> && null.range == RangeKnown::complement && !null.leaves_out) {
    traits_.range = RangeKnown::nothing;
  }
  if (needs_hold && !held) {
    traits_.constant_response = std::ldexp(weakest_hold(comm, *exact_, scales), range.least);
  }
  comm.agree([&] {
    weights_.upload(host_weights_);
    plainer_weights_.reset();
    if (scales.has_largest_entries) plainer_weights_.emplace(device_, plainer);
    units_ = Buffer<Weight>(device_, units);
    projected_.reset();
    null_space_.reset();
    if (null.count == 0) return;
    null_space_ = std::make_unique<NullProjection<T>>(device_, exact_->row_layout, null, columns_);
  });
}

template <class T>
System<T>::~System() = default;

template <class T>
std::optional<const Weight*> System<T>::plainer_weights() const {
  if (!plainer_weights_) return std::nullopt;
  return plainer_weights_->data();
}

template <class T>
Operator<T>& System<T>::operator_from(Operator<T>& product) {
  // Rounding to single precision leaves a matrix only nearly singular.
  const bool stays_in_range = traits_.range == RangeKnown::orthogonal && std::is_same_v<T, Wide<T>>;
  if (stays_in_range || traits_.range == RangeKnown::nothing) return product;
  projected_ = null_space_->after(product);
  return *projected_;
}

template <class T>
void System<T>::precise_residual(View<const Wide<T>> b, View<const T> x, View<T> r, View<T> terms,
                                 const std::int32_t* gate) {
  const Csr<Wide<T>>& rows = exact_->local;
  if (!precise_) {
    HaloPlan plan = plan_halo(device_.comm(), exact_->column_layout, exact_->ghosts);
    device_.comm().agree(
        [&] { precise_ = std::make_unique<PreciseRows>(device_, std::move(plan), columns_); });
  }
  PreciseRows& a = *precise_;
  if (!a.entries) {
    device_.comm().agree(
        [&] { a.entries = std::make_unique<typename PreciseRows::Entries>(device_, rows); });
  }
  a.halo.begin(x, a.plan.sends, a.plan.receives);
  a.halo.end();
  const RowsView<Wide<T>> view{a.entries->pointers.data(), a.entries->columns.data(),
                               a.entries->values.data()};
  device_.kernels<T>().run(
      PreciseResidual<T>{view, b, x, a.halo.ghosts(), rows.own_columns, columns_, r, terms},
      {rows.rows(), 1, columns_, gate, columns_});
  a.halo.finish();
}

#define INSTANTIATE(T) template class System<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
