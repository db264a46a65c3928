#include "solvers/distributed/sums.hpp"
#include "solvers/krylov/methods.hpp"

namespace echelon {
namespace {

// Paige and Saunders (1975), in their letters.
template <class T>
class Minres final : public Method {
 public:
  explicit Minres(Workspace<T>& workspace)
      : w(workspace),
        v(w.make_vectors()),
        r1(w.make_vectors()),
        r2(w.make_vectors()),
        w1(w.make_vectors()),
        w2(w.make_vectors()),
        scalars(w.device, w.columns),
        alpha(w.device, w.columns),
        square(w.device, w.columns),
        rr(w.device, 2 * w.columns) {}

  void start() override {
    w.meet_fixed_rows();
    for (const Vectors<T>* vectors : {&v, &r1, &w1, &w2}) w.run(Clear<T>{*vectors});
    w.run(Copy<T>{w.r, r2});
    const View<const T> y = precondition_r2();
    w.run(MinresStart{w.control, square.values(), scalars.data()});  // beta = sqrt(r2 . y)
    advance(y);  // with phi = 0, this only sets v
  }

  void iterate() override {
    const View<T> q = w.scratch;
    w.A.apply(v, q);  // q = A v
    // q -= (beta / the beta before) r1, alpha = v . q
    w.run(MinresAlpha<T>{scalars.data(), v, r1, q, alpha.shares()});
    alpha.combine();
    // r1 = r2, r2 = q - (alpha / beta) r2
    w.run(MinresLanczos<T>{scalars.data(), alpha.values(), q, r1, r2});
    const View<const T> y = precondition_r2();
    // beta = sqrt(r2 . y), and a Givens rotation gives gamma, delta, epsilon and phi
    w.run(MinresRotate{w.control, alpha.values(), square.values(), scalars.data()});
    // r = sine^2 r - (phi / gamma) r2
    w.run(MinresResidual<T>{w.weighing, scalars.data(), r2, w.r, rr.shares()});
    rr.combine();
    w.run(MinresConclude{w.control, rr.values()});  // stop if |r| is small enough
    w.keep_best();
    advance(y);
  }

  void list_state(StateList& state) override {
    state.add("minres_r", w.r);
    state.add("minres_v", v);
    state.add("minres_r1", r1);
    state.add("minres_r2", r2);
    state.add("minres_w1", w1);
    state.add("minres_w2", w2);
    state.add("minres_scalars", scalars);
  }

  std::int64_t bytes_per_iteration() const override { return w.traffic(1, 1, 22); }

 private:
  // y = M^-1 r2, square = r2 . y
  View<const T> precondition_r2() {
    const View<const T> y = w.precondition_and_dot(r2, w.scratch, square.shares());
    square.combine();
    return y;
  }

  // w = (v - epsilon w1 - delta w2) / gamma, x += phi w, v = y / beta
  void advance(View<const T> y) { w.run(MinresAdvance<T>{scalars.data(), y, v, w1, w2, w.x}); }

  Workspace<T>& w;
  Vectors<T> v;
  Vectors<T> r1;
  Vectors<T> r2;
  Vectors<T> w1;
  Vectors<T> w2;
  Buffer<MinresScalars> scalars;
  Sums alpha;
  Sums square;
  Sums rr;
};

}  // namespace

template <class T>
std::unique_ptr<Method> make_minres(Workspace<T>& workspace) {
  return std::make_unique<Minres<T>>(workspace);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_minres(Workspace<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
