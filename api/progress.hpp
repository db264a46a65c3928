#pragma once

#include "comm/communicator.hpp"
#include "include/echelon/echelon.h"
#include "solvers/krylov/outcome.hpp"

namespace echelon {

// Shows a call's progress to the caller, who may cancel it on any rank.
class CallerProgress final : public SolveObserver {
 public:
  explicit CallerProgress(Communicator& comm) : comm_(comm) {}

  void set(echelon_progress_callback callback, void* user) {
    callback_ = callback;
    user_ = user;
  }
  bool is_set() const { return callback_ != nullptr; }
  void begin_call(bool set_on_any_rank) {
    set_on_any_rank_ = set_on_any_rank;
    cancelled_ = false;
  }

  Wish look(const SolvePosition& position, const std::function<SolveState()>& /*state*/) override {
    const bool stops =
        set_on_any_rank_ && comm_.any(ask({position.iteration, position.relative_residual}));
    return stops ? Wish::stop : Wish::go_on;
  }

  // A set-up has no looks, so the caller is asked wherever its ranks agree.
  void begin_set_up() {
    comm_.set_interruption([this] {
      if (ask({-1, -1})) throw Error(ExitCode::stopped, "cancelled during the set-up");
    });
  }
  Wish before_setup(const SolvePosition& /*position*/,
                    const std::function<SolveState()>& /*state*/) override {
    begin_set_up();
    return Wish::go_on;
  }
  void after_setup() override { comm_.set_interruption(nullptr); }

 private:
  bool ask(const echelon_progress& progress) {
    return cancelled_ = cancelled_ || (callback_ != nullptr && callback_(&progress, user_) != 0);
  }

  Communicator& comm_;
  echelon_progress_callback callback_ = nullptr;
  void* user_ = nullptr;
  bool set_on_any_rank_ = false;
  bool cancelled_ = false;
};

}  // namespace echelon
