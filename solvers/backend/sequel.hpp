#pragma once

#include <functional>
#include <limits>

#include "comm/index.hpp"

namespace echelon {

// Whole blocks of one rank's rows. By default, all of them.
struct Stretch {
  LocalIndex first = 0;
  LocalIndex count = std::numeric_limits<LocalIndex>::max();
};

// Enqueues work on the rows of an operator's output. It is called for stretches that cover the
// rows once, in any order and perhaps on several threads, so that a CPU can do it while they are in
// cache.
using Sequel = std::function<void(Stretch)>;

}  // namespace echelon
