#include "solvers/distributed/sums.hpp"
#include "solvers/krylov/methods.hpp"

namespace echelon {
namespace {

// Van der Vorst (1992), preconditioned on the right. Inner products carry the rows' weights W.
template <class T>
class Bicgstab final : public Method {
 public:
  explicit Bicgstab(Workspace<T>& workspace)
      : w(workspace),
        shadow(w.make_vectors()),
        p(w.make_vectors()),
        v(w.make_vectors()),
        z(w.make_vectors()),
        t(w.make_vectors()),
        scalars(w.device, w.columns),
        sums(w.device, (parts_of<T> + 2) * w.columns) {}

  void start() override {
    w.run(Weigh<T>{w.weighing, w.r, shadow});  // shadow = W^2 r
    w.run(Copy<T>{w.r, p});
    w.run(WeightedSquare<T>{w.weighing, w.r, sums.shares()});
    sums.combine(w.columns);
    w.run(BicgstabStart{sums.values(), scalars.data()});  // rho = shadow . r
  }

  void iterate() override {
    const View<const T> y = w.precondition(p, w.scratch);  // y = M^-1 p
    w.A.apply(y, v);                                       // v = A y
    w.run(Dot<T>{shadow, v, sums.shares()});
    sums.combine(parts_of<T> * w.columns);
    // alpha = rho / (shadow . v)
    w.run(BicgstabAlpha<T>{w.control, sums.values(), scalars.data()});
    w.run(BicgstabHalfStep<T>{scalars.data(), v, w.r});          // r -= alpha v
    precondition_into_z();                                       // z = M^-1 r
    w.A.apply(z, t);                                             // t = A z
    w.run(BicgstabSlope<T>{w.weighing, t, w.r, sums.shares()});  // t . r and t . t
    sums.combine((parts_of<T> + 1) * w.columns);
    w.run(BicgstabOmega<T>{sums.values(), scalars.data()});  // omega = (t . r) / (t . t)
    // r -= omega t, rho = shadow . r
    w.run(BicgstabResidual<T>{w.weighing, scalars.data(), t, shadow, w.r, sums.shares()});
    sums.combine();
    // beta = (rho / the rho before) (alpha / omega), or stop
    w.run(BicgstabConclude<T>{w.control, sums.values(), scalars.data()});
    w.keep_best();
    // x += alpha y + omega z, p = r + beta (p - omega v)
    w.run(BicgstabAdvance<T>{scalars.data(), y, z, v, w.r, p, w.x});
  }

  void list_state(StateList& state) override {
    state.add("bicgstab_r", w.r);
    state.add("bicgstab_shadow", shadow);
    state.add("bicgstab_p", p);
    state.add("bicgstab_scalars", scalars);
  }

  std::int64_t bytes_per_iteration() const override { return w.traffic(2, 2, 19); }

 private:
  // r changes before z is last read, so z cannot stand for it.
  void precondition_into_z() {
    if (w.M == nullptr) return w.run(Copy<T>{w.r, z});
    w.M->apply(w.r, z);
  }

  Workspace<T>& w;
  Vectors<T> shadow;
  Vectors<T> p;
  Vectors<T> v;
  Vectors<T> z;
  Vectors<T> t;
  Buffer<BicgstabScalars> scalars;
  Sums sums;
};

}  // namespace

template <class T>
std::unique_ptr<Method> make_bicgstab(Workspace<T>& workspace) {
  return std::make_unique<Bicgstab<T>>(workspace);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_bicgstab(Workspace<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
