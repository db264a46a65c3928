#include "solvers/preconditioners/built.hpp"

#include <xxhash.h>

#include "solvers/distributed/product.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/preconditioners/preconditioner.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

template <class T>
bool is_of_another_matrix(const PreconditionerSource<T>& source) {
  return !source.system_product && source.row_operations == nullptr;
}

// Of this rank's rows.
template <class T>
std::optional<std::uint64_t> pattern_hash(const PreconditionerSource<T>& source) {
  if (source.system_product) return std::nullopt;
  const auto hash = [](const auto& array, std::uint64_t seed) {
    return XXH3_64bits_withSeed(array.data(), size_in_bytes(array), seed);
  };
  const HostMatrix<T>& matrix = source.matrix;
  return hash(matrix.local.pointers, hash(matrix.local.columns, hash(matrix.ghosts, 0)));
}

}  // namespace

template <class T>
BuiltPreconditioner<T>::BuiltPreconditioner(const PreconditionerSource<T>& source,
                                            const PreconditionerOptions& options)
    : device_(source.device),
      layout_(source.matrix.row_layout),
      columns_(source.columns),
      options_(options),
      foreign_(is_of_another_matrix(source)),
      pattern_(pattern_hash(source)) {
  map_ = make_preconditioner(task_for(source));
  put_row_operations_first(source);
}

template <class T>
void BuiltPreconditioner<T>::put_row_operations_first(const PreconditionerSource<T>& source) {
  whole_.reset();
  if (!map_ || source.row_operations == nullptr) return;
  auto operations = make_product(device_, *source.row_operations, columns_);
  device_.comm().agree([&] {
    whole_ = chain<T>(device_, std::move(operations), layout_, columns_,
                      std::make_unique<Redirect<T>>(*map_));
  });
}

template <class T>
PreconditionerTask<T> BuiltPreconditioner<T>::task_for(const PreconditionerSource<T>& source) {
  const auto product = [this, &source]() -> Operator<T>& {
    if (!product_) {
      product_ = source.system_product ? source.system_product()
                                       : make_product(device_, source.matrix, columns_);
    }
    return *product_;
  };
  PreconditionerTask<T> task{device_,         source.matrix, product,  options_,
                             columns_,        source.log,    &levels_, source.expects_updates,
                             std::identity(), source.hints};
  if (source.system_product) {
    task.system_product = [&source]() -> const MatrixOperator<T>& {
      return *source.system_product();
    };
  }
  return task;
}

template <class T>
bool BuiltPreconditioner<T>::update(const PreconditionerSource<T>& source) {
  if (!map_ || device_.comm().any(pattern_ != pattern_hash(source))) return false;
  foreign_ = is_of_another_matrix(source);
  fingerprint_.clear();
  if (product_ && (!source.system_product || product_ != source.system_product())) {
    product_->update(source.matrix);
  }
  if (!map_->update(task_for(source))) return false;
  put_row_operations_first(source);
  return true;
}

template <class T>
HostVectors<T> BuiltPreconditioner<T>::applied_to(const HostVectors<T>& r) {
  if (!map_) return r;
  const Communicator& comm = device_.comm();
  // A cycle in single precision has little range, and scaling by powers of two is exact.
  const std::vector<int> exponents = column_exponents(comm, r);
  HostVectors<T> z;
  comm.agree([&] {
    if (!r_) r_ = std::make_unique<Vectors<T>>(device_, layout_, columns_);
    if (!z_) z_ = std::make_unique<Vectors<T>>(device_, layout_, columns_);
    z.layout = layout_;
    z.columns = columns_;
    z.values.resize(r.values.size());
  });
  for (int c = 0; c < columns_; ++c) {
    std::ranges::transform(r.column(c), z.column(c).begin(), PowerOfTwo(-exponents[c]));
  }
  r_->upload(z);
  map()->apply(*r_, *z_);
  z_->download(z);
  const bool negated = map_->is_negated();
  for (int c = 0; c < columns_; ++c) {
    const PowerOfTwo scale(exponents[c]);
    for (T& entry : z.column(c)) entry = scale(negated ? -entry : entry) + T{};
  }
  return z;
}

// The hash of what it makes of a random vector, in halves that doubles hold exactly.
template <class T>
std::vector<double> BuiltPreconditioner<T>::fingerprint() {
  // `auto` has not always chosen blocks.
  const bool is_plain =
      (is_factorisation(options_.kind) && options_.ordering != Ordering::blocks) ||
      options_.kind == PreconditionerKind::direct || options_.kind == PreconditionerKind::jacobi ||
      options_.kind == PreconditionerKind::chebyshev;
  if (!map_ || (is_plain && !foreign_ && !whole_ && !map_->has_history())) return {};
  if (fingerprint_.empty()) {
    HostVectors<T> probe;
    device_.comm().agree([&] { probe = HostVectors<T>(layout_, columns_); });
    layout_.for_each([&](LocalIndex i, GlobalIndex row) {
      probe.values[i] = convert<T>(random_fraction(0, row));
    });
    const std::uint64_t hash = hash_of(device_.comm(), applied_to(probe));
    fingerprint_ = {static_cast<double>(hash >> 32U), static_cast<double>(hash & 0xffffffffU)};
  }
  return fingerprint_;
}

#define INSTANTIATE(T) template class BuiltPreconditioner<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
