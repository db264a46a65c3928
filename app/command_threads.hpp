#pragma once

#include "base/log.hpp"
#include "comm/threading/rank_threads.hpp"

namespace echelon {

// While it lives, a command's work has its threads.
class CommandThreads {
 public:
  // Nothing stands for `auto`. Collective.
  CommandThreads(const Communicator& comm, std::optional<int> setting, Log& log)
      : threads_(comm, setting), scope_(threads_.team()) {
    if (!threads_.warning().empty()) log.warn(threads_.warning());
  }

  int count() const { return threads_.count(); }

 private:
  RankThreads threads_;
  ThreadScope scope_;
};

}  // namespace echelon
