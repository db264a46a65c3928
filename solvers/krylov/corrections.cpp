#include "solvers/krylov/methods.hpp"

namespace echelon {
namespace {

// Iterative refinement, after Wilkinson (1963). The driver makes every residual.
template <class T>
class Corrections final : public Method {
 public:
  explicit Corrections(Workspace<T>& workspace) : w(workspace) {}

  void start() override {}
  void iterate() override { w.run(Add<T>{w.precondition(w.r, w.scratch), w.x}); }  // x += M^-1 r
  bool has_residual() const override { return false; }

  void list_state(StateList& state) override { state.add("direct_r", w.r); }
  std::int64_t bytes_per_iteration() const override { return w.traffic(0, 1, 3); }

 private:
  Workspace<T>& w;
};

}  // namespace

template <class T>
std::unique_ptr<Method> make_corrections(Workspace<T>& workspace) {
  return std::make_unique<Corrections<T>>(workspace);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_corrections(Workspace<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
