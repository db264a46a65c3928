#include "solvers/direct/front_solve.hpp"

#include "solvers/backend/buffer.hpp"
#include "solvers/backend/kernels.hpp"

namespace echelon {
namespace {

template <class T>
class FrontSolve final : public Operator<T> {
 public:
  FrontSolve(Device& device, SolvePlan plan, int columns, std::unique_ptr<Operator<T>> in,
             std::unique_ptr<Operator<T>> out)
      : transport_(device.transport()),
        columns_(columns),
        in_(std::move(in)),
        out_(std::move(out)),
        hops_(std::move(plan.hops)),
        stride_(((plan.size + dot_lanes + 15) / 16 | 1) * 16),
        work_(device, stride_ * columns),
        messages_(columns) {
    const LocalFactor& factor = plan.factor;
    for (const FactorPanel& panel : factor.panels) {
      bytes_ += (2 * panel.side_size() + panel.pivots) *
                (factor.single_precision ? sizeof(Narrow<T>) : sizeof(T));
    }
    fronts_ = device.kernels<T>().make_fronts(
        std::make_shared<const LocalFactor>(std::move(plan.factor)), columns);
  }

  void apply(View<const T> x, View<T> y) override {
    const View<T> w{work_.data(), stride_};
    const int last = static_cast<int>(hops_.size());
    in_->apply(x, w);
    for (int stage = 0; stage <= last; ++stage) {
      fronts_->forward(stage, w);
      if (stage < last) hop(hops_[stage], hops_[stage].sends, w);
    }
    transport_.wait_for_sends();
    for (int stage = last; stage >= 0; --stage) {
      if (stage < last) hop(hops_[stage], !hops_[stage].sends, w);
      fronts_->backward(stage, w);
    }
    transport_.wait_for_sends();
    out_->apply(w, y);
  }

  bool works_in_place() const override { return true; }
  std::int64_t bytes_moved() const override {
    return bytes_ + in_->bytes_moved() + out_->bytes_moved();
  }

 private:
  void hop(const Hop& hop, bool sends, View<T> w) {
    for (int c = 0; c < columns_; ++c)
      messages_[c] = {hop.peer, w[c] + hop.place, hop.count * sizeof(T)};
    if (sends) {
      transport_.start(messages_, {});
    } else {
      transport_.start({}, messages_);
    }
    transport_.wait_for_receives();
  }

  Transport& transport_;
  int columns_;
  std::unique_ptr<Operator<T>> in_;
  std::unique_ptr<Operator<T>> out_;
  std::vector<Hop> hops_;
  Offset stride_;
  Buffer<T> work_;
  std::vector<Message> messages_;
  std::unique_ptr<LocalFronts<T>> fronts_;
  std::int64_t bytes_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Operator<T>> make_front_solve(Device& device, SolvePlan plan, int columns,
                                              std::unique_ptr<Operator<T>> in,
                                              std::unique_ptr<Operator<T>> out) {
  std::unique_ptr<Operator<T>> solve;
  device.comm().agree([&] {
    solve = std::make_unique<FrontSolve<T>>(device, std::move(plan), columns, std::move(in),
                                            std::move(out));
  });
  return solve;
}

#define INSTANTIATE(T)                                    \
  template std::unique_ptr<Operator<T>> make_front_solve( \
      Device&, SolvePlan, int, std::unique_ptr<Operator<T>>, std::unique_ptr<Operator<T>>);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
