#include "solvers/distributed/sums.hpp"
#include "solvers/krylov/methods.hpp"

namespace echelon {
namespace {

// Hestenes and Stiefel (1952).
template <class T>
class ConjugateGradient final : public Method {
 public:
  explicit ConjugateGradient(Workspace<T>& workspace)
      : w(workspace),
        p(w.make_vectors()),
        scalars(w.device, w.columns),
        pq(w.device, w.columns),
        rz_rr(w.device, 3 * w.columns),
        afresh(w.device, w.columns) {}

  void start() override {
    w.meet_fixed_rows();
    // z = M^-1 r, rz = r . z
    const View<const T> z = w.precondition_and_dot(w.r, w.scratch, rz_rr.shares());
    rz_rr.combine(w.columns);
    w.run_for_all(CgStart{w.control, rz_rr.values(), scalars.data(), afresh.data()});
    w.run_gated(Copy<T>{z, p}, afresh);  // p = z, unless the last direction still serves
  }

  void iterate() override {
    const View<T> q = w.scratch;
    w.apply_and_dot(w.A, p, q, pq.shares());  // q = A p, pq = p . q
    pq.combine();
    w.run(CgStepLength{w.control, pq.values(), scalars.data()});  // alpha = rz / pq
    // r -= alpha q
    w.run(CgResidual<T>{w.weighing, scalars.data(), q, w.r, rz_rr.shares(w.columns)});
    // z = M^-1 r, rz = r . z
    const View<const T> z = w.precondition_and_dot(w.r, w.scratch, rz_rr.shares());
    rz_rr.combine();
    // beta = rz / the rz before
    w.run(CgConclude{w.control, rz_rr.values(w.columns), rz_rr.values(), scalars.data()});
    w.keep_best();
    w.run(CgAdvance<T>{scalars.data(), z, p, w.x});  // x += alpha p, p = z + beta p
  }

  void list_state(StateList& state) override {
    state.add("cg_r", w.r);
    state.add("cg_p", p);
    state.add("cg_scalars", scalars);
  }

  std::int64_t bytes_per_iteration() const override { return w.traffic(1, 1, 9); }

 private:
  Workspace<T>& w;
  Vectors<T> p;
  Buffer<CgScalars> scalars;
  Sums pq;
  Sums rz_rr;  // one message carries rz and both norms
  Buffer<std::int32_t> afresh;
};

}  // namespace

template <class T>
std::unique_ptr<Method> make_cg(Workspace<T>& workspace) {
  return std::make_unique<ConjugateGradient<T>>(workspace);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_cg(Workspace<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
