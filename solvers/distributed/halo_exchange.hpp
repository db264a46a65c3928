#pragma once

#include <span>

#include "comm/halo_plan.hpp"
#include "solvers/backend/buffer.hpp"
#include "solvers/sparse/view.hpp"

namespace echelon {

// Fills a rank's ghosts in back-end memory, at once or in several rounds.
template <class T>
class HaloExchange {
 public:
  HaloExchange(Device& device, std::span<const LocalIndex> exported, Offset ghost_count,
               int columns);

  // Packs and starts one round. Its sends must be neighbouring stretches of `exported`, in order.
  void begin(View<const T> x, std::span<const Segment> sends, std::span<const Segment> receives);
  // After this, the round's ghosts may be read. It does nothing if no round is under way.
  void end();
  // After the last round.
  void finish();

  const T* ghosts() const { return ghosts_.data(); }

 private:
  void describe(std::span<const Segment> segments, T* base, std::vector<Message>& messages) const;

  Device& device_;
  int columns_;
  Buffer<LocalIndex> exported_;
  Buffer<T> packed_;
  Buffer<T> ghosts_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
};

}  // namespace echelon
