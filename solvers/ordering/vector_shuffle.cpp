#include "solvers/ordering/vector_shuffle.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace echelon {

VectorShuffle::VectorShuffle(const Communicator& comm, const Renumbering& renumbering)
    : old_{renumbering.from}, new_{renumbering.to} {
  Mail<GlobalIndex> numbers;
  // Runs of rows usually go to one rank.
  const LocalIndex count = old_.layout.local_size();
  const auto shares = new_.layout.shares();
  for (LocalIndex row = 0; row < count;) {
    const std::size_t share = new_.layout.share_of(renumbering.numbers[row]);
    const auto [begin, owner] = shares[share];
    const GlobalIndex end =
        share + 1 < shares.size() ? shares[share + 1].begin : new_.layout.global_size();
    std::vector<LocalIndex>& rows = old_.rows[owner];
    std::vector<GlobalIndex>& letter = numbers[owner];
    if (owner == comm.rank() && rows.empty()) {
      rows.reserve(count);
      letter.reserve(count);
    }
    for (; row < count && renumbering.numbers[row] >= begin && renumbering.numbers[row] < end;
         ++row) {
      rows.push_back(row);
      letter.push_back(renumbering.numbers[row]);
    }
  }
  for (const auto& [sender, letter] : comm.exchange(std::move(numbers))) {
    std::vector<LocalIndex>& rows = new_.rows[sender];
    rows.resize(letter.size());
    for_each_index(rows.size(), [&, arrived = letter.data()](std::size_t k) {
      rows[k] = new_.layout.to_local(arrived[k]);
    });
  }
}

GlobalIndex VectorShuffle::origin_of(const Communicator& comm, GlobalIndex number) const {
  const int owner = new_.layout.owner(number);
  int sender = 0;
  std::ptrdiff_t place = 0;
  for (const auto& [rank, rows] : new_.rows) {
    const auto found = std::ranges::find(rows, new_.layout.to_local(number));
    if (found == rows.end()) continue;
    sender = rank;
    place = found - rows.begin();
  }
  comm.broadcast(sender, owner);
  comm.broadcast(place, owner);
  return comm.max(comm.rank() == sender ? old_.layout.to_global(old_.rows.at(owner)[place]) : 0);
}

template <class T>
HostVectors<T> VectorShuffle::carry(const Communicator& comm, const HostVectors<T>& vectors,
                                    const Side& from, const Side& to) {
  if (vectors.layout != from.layout) throw std::logic_error("vectors do not fit a renumbering");
  HostVectors<T> result;
  comm.agree([&] { result = HostVectors<T>(to.layout, vectors.columns); });
  for (int c = 0; c < vectors.columns; ++c) {
    const std::span<const T> source = vectors.column(c);
    const std::span<T> target = result.column(c);
    Mail<T> outgoing;
    for (const auto& [receiver, rows] : from.rows) {
      if (receiver == comm.rank()) {
        for_each_index(rows.size(),
                       [source, target, old = rows.data(), places = to.rows.at(receiver).data()](
                           std::size_t k) { target[places[k]] = source[old[k]]; });
        continue;
      }
      std::vector<T>& letter = outgoing[receiver];
      letter.reserve(rows.size());
      for (const LocalIndex row : rows) letter.push_back(source[row]);
    }
    for (const auto& [sender, letter] : comm.exchange(std::move(outgoing))) {
      auto value = letter.begin();
      for (const LocalIndex row : to.rows.at(sender)) target[row] = *value++;
    }
  }
  return result;
}

#define INSTANTIATE(T)                                                                     \
  template HostVectors<T> VectorShuffle::carry(const Communicator&, const HostVectors<T>&, \
                                               const Side&, const Side&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
