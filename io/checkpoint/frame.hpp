#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "io/async/engine.hpp"
#include "io/files/whole_file.hpp"

namespace echelon {

// The pages of a checkpoint that hold no vectors, in memory: HDF5's own records and the small
// datasets. Rank 0 writes them again like all others, so that the checksum covers every byte and
// one mode of writing serves the whole file.
class Frame {
 public:
  struct Gap {
    std::int64_t begin;
    std::int64_t end;
  };

  Frame() = default;
  // Takes all but the gaps, which ascend, from a file that has been laid out, and claims the disk
  // space for the whole of it.
  Frame(PartialFile& file, std::span<const Gap> gaps);

  // Returns the pages that it changed.
  Write put(std::int64_t offset, std::span<const std::byte> bytes);
  const std::vector<Write>& writes() const { return writes_; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };

  std::span<std::byte> memory_of(const Write& write);

  std::unique_ptr<std::byte, Free> memory_;
  std::vector<Write> writes_;
};

}  // namespace echelon
