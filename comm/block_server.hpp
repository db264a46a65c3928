#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/index.hpp"

namespace echelon {

// Lets ranks ask each other for results that they could not know in advance they would need. A
// rank answers whenever it polls or waits, and holds a request until the result is ready. Nothing
// deadlocks as long as a result needs only results with lower numbers.
class BlockServer {
 public:
  using Bytes = std::vector<std::byte>;
  // One of this rank's results, or nothing if it is not ready.
  using Source = std::function<Bytes(GlobalIndex block)>;

  // Collective.
  BlockServer(const Communicator& comm, Source source);

  void poll();
  Bytes fetch(int owner, GlobalIndex block);
  // Serves until every rank has called it. Collective.
  void finish();

 private:
  struct Request {
    int from;
    GlobalIndex block;
  };
  struct Reply {
    Bytes bytes;
    std::uint64_t size;
    Requests sends;
  };

  const Communicator& comm_;
  Source source_;
  std::vector<Request> held_;
  std::deque<Reply> replies_;
};

}  // namespace echelon
