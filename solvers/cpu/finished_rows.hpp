#pragma once

#include "base/threads.hpp"
#include "solvers/backend/sequel.hpp"

namespace echelon {

// Passes a thread's finished rows on to a sequel, which may be null. Where other threads do the
// same, it joins neighbouring stretches, since each call may contend for a sum.
class FinishedRows {
 public:
  explicit FinishedRows(const Sequel* sequel)
      : sequel_(sequel), fewest_rows_(sequel != nullptr && is_within_part() ? 4096 : 0) {}

  void add(Stretch rows) {
    if (sequel_ == nullptr) return;
    if (rows.first != held_.first + held_.count && rows.first + rows.count != held_.first) flush();
    held_ = {held_.count == 0 ? rows.first : std::min(held_.first, rows.first),
             held_.count + rows.count};
    if (held_.count >= fewest_rows_) flush();
  }
  void flush() {
    if (held_.count > 0) (*sequel_)(std::exchange(held_, {0, 0}));
  }

 private:
  const Sequel* sequel_;
  LocalIndex fewest_rows_;
  Stretch held_{0, 0};
};

}  // namespace echelon
