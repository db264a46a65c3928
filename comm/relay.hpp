#pragma once

#include <deque>

#include "comm/communicator.hpp"

namespace echelon {

// Streams items between ranks during a sweep in which each rank waits for others' results as it
// comes to need them. A rank never waits while holding items back, so the sweep cannot deadlock if
// its dependencies have no cycle. Every item posted must be received.
template <class T>
class Relay {
 public:
  explicit Relay(const Communicator& comm) : comm_(comm), sends_(comm, Tag::relay) {}

  void post(int to, const T& item) { unsent_[to].push_back(item); }

  void flush() {
    for (auto& [to, items] : unsent_) {
      const std::vector<T>& batch = sent_.emplace_back(std::move(items));
      sends_.send(to, batch.data(), batch.size() * sizeof(T));
    }
    unsent_.clear();
  }

  // The next items that `from` flushed, in order.
  std::vector<T> receive(int from) {
    flush();
    const Incoming message = comm_.wait_for_message(from, Tag::relay);
    std::vector<T> items(message.bytes / sizeof(T));
    comm_.receive(message, Tag::relay, items.data());
    return items;
  }

  void finish() {
    flush();
    sends_.wait();
  }

 private:
  // A large batch travels in pieces, which must end on whole items.
  static_assert(std::is_trivially_copyable_v<T> && (sizeof(T) & (sizeof(T) - 1)) == 0);

  const Communicator& comm_;
  Mail<T> unsent_;
  std::deque<std::vector<T>> sent_;
  Requests sends_;
};

}  // namespace echelon
