#include "solvers/preconditioners/complete/probe.hpp"

#include "solvers/backend/kernels.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// The first half of them removes what the unknowns' units add.
constexpr int probing_steps = 6;
constexpr double least_fall_in_half = 2 * 2 * 2;
constexpr double conclusive_fall = 1e-10;
// Of a null vector: how far a step may move it, and A e against the terms that make it up.
constexpr double most_drift = 1e-4;
constexpr double most_response = 1e-12;

template <class T>
class Prober {
 public:
  explicit Prober(const PreconditionerTask<T>& task)
      : task_(task),
        layout_(task.matrix.row_layout),
        host_(layout_, task.columns),
        e_(task.device, layout_, task.columns),
        ae_(task.device, layout_, task.columns),
        step_(task.device, layout_, task.columns) {}

  Probe run(Operator<T>& a, Operator<T>& inverse) {
    layout_.for_each([&](LocalIndex i, GlobalIndex row) {
      host_.values[i] = convert<T>(random_fraction(0, row));
    });
    e_.upload(host_);
    std::vector<double> sizes{size_of(e_)};
    for (int step = 0; step < probing_steps; ++step) {
      a.apply(e_, ae_);
      inverse.apply(ae_, step_);
      if (task_.hints.remove_null_part) task_.hints.remove_null_part(step_);
      // e -= M A e
      task_.device.template kernels<T>().run(Blend<T>{-1, step_, 1, e_},
                                             {.rows = layout_.local_size()});
      if (task_.hints.remove_null_part) task_.hints.remove_null_part(e_);
      sizes.push_back(size_of(e_));
      if (!std::isfinite(sizes.back())) return Probe::unsteady;
      if (sizes.back() <= conclusive_fall * sizes.front()) return Probe::removed;
    }
    if (sizes.back() * least_fall_in_half <= sizes[probing_steps / 2]) return Probe::removed;
    if (!(size_of(step_) <= most_drift * sizes.back())) return Probe::unsteady;

    const double response = weighted_product(a);
    // With random factors, the terms no longer cancel.
    e_.download(host_);
    layout_.for_each([&](LocalIndex i, GlobalIndex row) {
      host_.values[i] = host_.values[i] * convert<T>(4 * random_fraction(1, row) - 2);
    });
    e_.upload(host_);
    return response <= most_response * weighted_product(a) ? Probe::null_vector
                                                           : Probe::other_vector;
  }

 private:
  double host_norm() const { return column_norms(task_.device.comm(), host_).front(); }
  double size_of(const Vectors<T>& v) {
    v.download(host_);
    return host_norm();
  }

  // The norm of A e, with each row divided by its largest entry.
  double weighted_product(Operator<T>& a) {
    a.apply(e_, ae_);
    ae_.download(host_);
    for (LocalIndex row = 0; row < layout_.local_size(); ++row) {
      double largest = std::numeric_limits<double>::min();
      for (const T value : task_.matrix.local.values_of(row)) {
        largest = std::max(largest, sum_of_parts(value));
      }
      host_.values[row] = PowerOfTwo(-std::ilogb(largest))(host_.values[row]);
    }
    return host_norm();
  }

  const PreconditionerTask<T>& task_;
  const Layout& layout_;
  HostVectors<T> host_;
  Vectors<T> e_;
  Vectors<T> ae_;
  Vectors<T> step_;
};

}  // namespace

template <class T>
Probe probe_inverse(const PreconditionerTask<T>& task, Operator<T>& inverse) {
  std::unique_ptr<Prober<T>> prober;
  task.device.comm().agree([&] { prober = std::make_unique<Prober<T>>(task); });
  return prober->run(task.product(), inverse);
}

#define INSTANTIATE(T) template Probe probe_inverse(const PreconditionerTask<T>&, Operator<T>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
