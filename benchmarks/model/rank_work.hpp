#pragma once

#include <cstdlib>
#include <functional>
#include <utility>

#include "comm/communicator.hpp"

namespace echelon {

// Work for simulated ranks. An error ends the program, since no exception can leave a rank's stack.
inline std::function<void()> on_each_rank(std::function<void(const Communicator&)> work) {
  return [work = std::move(work)] {
    try {
      work(Communicator());
    } catch (...) {
      print_error(current_error());
      std::_Exit(static_cast<int>(current_error().code()));
    }
  };
}

}  // namespace echelon
