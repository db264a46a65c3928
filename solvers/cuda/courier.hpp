#pragma once

#include <array>

#include "solvers/cuda/queue.hpp"

namespace echelon::gpu {

// Copies between ordinary memory and the card, by way of two pinned trays. The host fills one while
// the other travels, and goes on with its set-up while the last does.
class Courier {
 public:
  explicit Courier(const Queue& queue) : queue_(queue) {}
  ~Courier() { queue_.free(std::move(memory_)); }
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;

  // As for Device.
  void upload(void* to, const void* host, std::size_t bytes);
  void download(void* host, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t tray_bytes = 2U << 20U;

  // Room for work that is enqueued before the next call.
  std::byte* room_for(std::size_t bytes);

  const Queue& queue_;
  PinnedMemory memory_ = allocate_pinned(2 * tray_bytes);
  std::array<Event, 2> emptied_{make_event(), make_event()};
  std::size_t tray_ = 0;
  std::size_t used_ = 0;
};

}  // namespace echelon::gpu
