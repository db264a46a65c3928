#pragma once

#include <chrono>
#include <cstdint>

#include "base/log.hpp"

namespace echelon {

// Tells how far a long read has come: in place on a terminal, else in an occasional plain line.
class ReadProgress {
 public:
  explicit ReadProgress(Log& log);
  ~ReadProgress() { log_.status({}); }
  ReadProgress(const ReadProgress&) = delete;
  ReadProgress& operator=(const ReadProgress&) = delete;

  void show(std::int64_t done, std::int64_t total);

 private:
  Log& log_;
  bool in_place_;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

}  // namespace echelon
