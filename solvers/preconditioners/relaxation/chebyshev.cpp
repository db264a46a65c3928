#include "solvers/backend/kernels.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/preconditioners/relaxation/relaxation.hpp"

namespace echelon {
namespace {

// Gershgorin's bound on D^-1 A. An estimate might fall short, and make the polynomial indefinite.
template <class T>
double eigenvalue_bound(const Communicator& comm, const Csr<T>& a, const HostArray<T>& inverse) {
  double bound = 1;
  for (LocalIndex row = 0; row < a.rows(); ++row) {
    double sum = 0;
    for (const T value : a.values_of(row)) sum += magnitude(value);
    bound = std::max(bound, sum * magnitude(inverse[row]));
  }
  return comm.max(bound);
}

template <class T>
class Chebyshev final : public Preconditioner<T> {
 public:
  Chebyshev(const PreconditionerTask<T>& task, const HostArray<T>& inverse)
      : kernels_(task.device.template kernels<T>()),
        a_(task.product()),
        degree_(task.options.degree),
        highest_(eigenvalue_bound(task.device.comm(), task.matrix.local, inverse)),
        launch_{.rows = task.matrix.local.rows(), .tasks = task.columns},
        inverse_(task.device, inverse),
        d_(task.device, task.matrix.row_layout, task.columns),
        az_(task.device, task.matrix.row_layout, task.columns) {}

  void apply(View<const T> r, View<T> z) override {
    // A polynomial of this degree can damp about this much of the spectrum.
    const double lowest = highest_ / (2.0 * (degree_ + 1) * (degree_ + 1));
    const double centre = (highest_ + lowest) / 2;
    const double radius = (highest_ - lowest) / 2;
    // z = d = D^-1 r / centre
    kernels_.run(ChebyshevFirst<T>{real(1 / centre), inverse_.data(), r, d_, z}, launch_);
    double rho = radius / centre;
    for (int k = 0; k < degree_; ++k) {
      const double next = 1 / (2 * centre / radius - rho);
      a_.apply(z, az_);
      // d = next rho d + (2 next / radius) D^-1 (r - A z), z += d
      kernels_.run(ChebyshevNext<T>{real(next * rho), real(2 * next / radius), inverse_.data(), r,
                                    az_, d_, z},
                   launch_);
      rho = next;
    }
  }

  bool update(const PreconditionerTask<T>& task) override {
    const HostArray<T> inverse = inverse_diagonal(task);
    highest_ = eigenvalue_bound(task.device.comm(), task.matrix.local, inverse);
    inverse_.upload(inverse);
    return true;
  }

  std::int64_t bytes_moved() const override {
    const std::int64_t pass = inverse_.bytes();
    return pass * (1 + 3 * launch_.tasks) +
           degree_ * (a_.bytes_moved() + pass * (1 + 6 * launch_.tasks));
  }

 private:
  static Real<T> real(double value) { return static_cast<Real<T>>(value); }

  Kernels<T>& kernels_;
  Operator<T>& a_;
  int degree_;
  double highest_;
  Launch launch_;
  Buffer<T> inverse_;
  Vectors<T> d_;
  Vectors<T> az_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_chebyshev(const PreconditionerTask<T>& task) {
  return std::make_unique<Chebyshev<T>>(task, inverse_diagonal(task));
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_chebyshev(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
