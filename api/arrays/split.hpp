#pragma once

#include <vector>

#include "base/host_array.hpp"
#include "comm/layout.hpp"

namespace echelon {

// Some of this rank's rows or entries, by their local numbers, that one rank has on the other side.
struct Portion {
  int rank;
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
};

// Consecutive rows for each rank, in the order of the ranks. Unlike a Layout's, they start
// anywhere.
class RankSplit {
 public:
  RankSplit() = default;
  explicit RankSplit(std::span<const std::int64_t> rows_of_ranks);
  // Of a contiguous layout.
  RankSplit(const Layout& layout, int ranks);

  GlobalIndex size() const { return starts_.back(); }
  GlobalIndex start(int rank) const { return starts_[rank]; }
  // A rank's rows, by who has them in the other split.
  std::vector<Portion> portions(int rank, const RankSplit& other) const;

 private:
  std::vector<GlobalIndex> starts_{0};  // and the end
};

// Moves items from one split to another. read(portion, out) writes those of a leaving portion, and
// place(portion) is where those of an arriving one go. What stays on its rank is both, and is
// skipped if its place is null. Collective.
template <class Item, class Read, class Place>
void carry(const Communicator& comm, std::span<const Portion> leaving,
           std::span<const Portion> arriving, Read read, Place place) {
  std::vector<HostArray<Item>> letters(leaving.size());
  comm.agree([&] {
    for (std::size_t i = 0; i < leaving.size(); ++i) {
      if (leaving[i].rank == comm.rank()) continue;
      letters[i].resize(leaving[i].size());
      read(leaving[i], letters[i].data());
    }
  });
  Requests transfers(comm, Tag::letter);
  Item* own_place = nullptr;
  for (const Portion& portion : arriving) {
    if (portion.rank == comm.rank()) {
      own_place = place(portion);
    } else {
      transfers.receive(portion.rank, place(portion), portion.size() * sizeof(Item));
    }
  }
  for (std::size_t i = 0; i < leaving.size(); ++i) {
    transfers.send(leaving[i].rank, letters[i].data(), size_in_bytes(letters[i]));
  }
  for (const Portion& portion : leaving) {
    if (portion.rank == comm.rank() && own_place != nullptr) read(portion, own_place);
  }
  transfers.wait();
}

}  // namespace echelon
