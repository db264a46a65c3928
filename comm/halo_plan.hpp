#pragma once

#include <span>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/layout.hpp"

namespace echelon {

// A stretch of a packed array that goes to one rank, or comes from one.
struct Segment {
  int peer;
  Offset begin;
  Offset count;
};

// Who sends which entries to whom, so that every rank gets its ghosts: the entries of other ranks
// that it reads.
struct HaloPlan {
  std::vector<LocalIndex> exported;  // own entries, in the order they are packed
  std::vector<Segment> sends;        // stretches of `exported`
  std::vector<Segment> receives;     // stretches of the ghosts
  Offset ghost_count = 0;
};

// Ghosts come grouped by owner, in ascending rank order. Collective.
HaloPlan plan_halo(const Communicator& comm, const Layout& layout,
                   std::span<const GlobalIndex> ghosts);

// One value for each ghost, from the owners' values on the host. For set-up. Collective.
template <class T>
std::vector<T> fetch_ghosts(const Communicator& comm, const HaloPlan& plan, const T* owned) {
  std::vector<T> packed;
  packed.reserve(plan.exported.size());
  for (const LocalIndex index : plan.exported) packed.push_back(owned[index]);
  std::vector<T> ghosts(plan.ghost_count);
  Requests transfers(comm, Tag::letter);
  for (const Segment& part : plan.receives) {
    transfers.receive(part.peer, &ghosts[part.begin], part.count * sizeof(T));
  }
  for (const Segment& part : plan.sends) {
    transfers.send(part.peer, &packed[part.begin], part.count * sizeof(T));
  }
  transfers.wait();
  return ghosts;
}

// The way back: each owner's value becomes join(it, a ghost's) for every ghost of it. The result
// must not depend on their order. `values` has a rank's own and then its ghosts'. Collective.
template <class T, class Join>
void join_into_owners(const Communicator& comm, const HaloPlan& plan, std::vector<T>& values,
                      Join join) {
  const T* ghosts = values.data() + (std::ssize(values) - plan.ghost_count);
  std::vector<T> arrived(plan.exported.size());
  Requests transfers(comm, Tag::letter);
  for (const Segment& part : plan.sends) {
    transfers.receive(part.peer, &arrived[part.begin], part.count * sizeof(T));
  }
  for (const Segment& part : plan.receives) {
    transfers.send(part.peer, ghosts + part.begin, part.count * sizeof(T));
  }
  transfers.wait();
  for (std::size_t k = 0; k < arrived.size(); ++k) {
    values[plan.exported[k]] = join(values[plan.exported[k]], arrived[k]);
  }
}

// The values of a rank's own columns, and then those of its ghosts. Collective.
template <class Value>
std::vector<Value> with_ghosts(const Communicator& comm, const HaloPlan& plan,
                               std::vector<Value> own) {
  const std::vector<Value> ghosts = fetch_ghosts(comm, plan, own.data());
  own.insert(own.end(), ghosts.begin(), ghosts.end());
  return own;
}

}  // namespace echelon
