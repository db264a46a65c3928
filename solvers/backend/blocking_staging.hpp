#pragma once

#include <memory>

#include "base/host_array.hpp"
#include "solvers/backend/staging.hpp"

namespace echelon {

// Staging in ordinary memory, by plain downloads: all that a back end needs if it computes in the
// calling thread.
template <class Source>
class BlockingStaging final : public Staging {
 public:
  BlockingStaging(Source& source, std::size_t bytes) : source_(source), room_(bytes + alignment) {
    void* start = room_.data();
    std::size_t space = room_.size();
    memory_ = {static_cast<std::byte*>(std::align(alignment, bytes, start, space)), bytes};
  }

  std::span<std::byte> memory() override { return memory_; }
  void fetch(std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces) {
      source_.download(memory_.data() + piece.offset, piece.from, piece.bytes);
    }
  }
  void wait() override {}

 private:
  Source& source_;
  HostArray<std::byte> room_;
  std::span<std::byte> memory_;
};

}  // namespace echelon
