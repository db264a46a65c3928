#pragma once

#include <optional>
#include <string>

#include "base/threads.hpp"
#include "comm/communicator.hpp"

namespace echelon {

constexpr int most_threads = 1024;

// What the setting `threads` comes to on this rank.
class RankThreads {
 public:
  RankThreads() = default;
  // Nothing stands for `auto`. It starts the threads. Where the machine allows fewer, `auto` takes
  // fewer, and a number is an error. Collective.
  RankThreads(const Communicator& comm, std::optional<int> setting);

  int count() const;
  // For a ThreadScope. Each calling thread has a team of its own, which this may have to start.
  Threads team() const;

  // The same on all ranks, and empty unless one has been given more threads than it has CPUs.
  const std::string& warning() const { return warning_; }

 private:
  int start_team(const Communicator& comm) const;

  int count_ = 1;
  bool is_automatic_ = true;
  bool is_guest_ = false;
  std::string warning_;
};

}  // namespace echelon
