#include "io/async/durable_write.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <numeric>
#include <vector>

#include "io/files/descriptor.hpp"

namespace echelon {
namespace {

constexpr std::size_t longest_write = std::size_t{4} << 20U;

std::deque<Write> in_pieces(std::span<const Write> writes) {
  std::deque<Write> pieces;
  for (const auto& [offset, bytes] : writes) {
    for (std::size_t done = 0; done < bytes.size(); done += longest_write) {
      pieces.push_back({offset + static_cast<std::int64_t>(done),
                        bytes.subspan(done, std::min(longest_write, bytes.size() - done))});
    }
  }
  return pieces;
}

}  // namespace

int write_all(WriteEngine& engine, int descriptor, std::span<const Write> writes) {
  std::deque<Write> waiting = in_pieces(writes);
  std::array<Write, WriteEngine::depth> under_way{};
  std::vector<int> free_tickets(WriteEngine::depth);
  std::iota(free_tickets.begin(), free_tickets.end(), 0);
  int error = 0;
  while (true) {
    while (error == 0 && !waiting.empty() && !free_tickets.empty()) {
      const int ticket = free_tickets.back();
      under_way.at(ticket) = waiting.front();
      waiting.pop_front();
      error = engine.submit(descriptor, under_way.at(ticket), ticket);
      if (error == 0) free_tickets.pop_back();
    }
    if (free_tickets.size() == WriteEngine::depth) return error;

    const auto [ticket, result] = engine.reap();
    const Write& write = under_way.at(ticket);
    free_tickets.push_back(ticket);
    if (result == -EINTR) {
      waiting.push_front(write);
    } else if (result <= 0) {
      if (error == 0) error = result < 0 ? static_cast<int>(-result) : ENOSPC;
    } else if (result < std::ssize(write.bytes)) {
      waiting.push_front({write.offset + result, write.bytes.subspan(result)});
    }
  }
}

int write_durably(WriteEngine& engine, const std::filesystem::path& file,
                  std::span<const Write> writes) {
  if (writes.empty()) return 0;
  // Neither mode lets an NFS client widen a write over what another node has written.
  int mode = O_DIRECT;
  while (true) {
    Descriptor descriptor(file, O_WRONLY | mode);
    const int error = descriptor.is_open() ? write_all(engine, descriptor.number(), writes) : errno;
    // A failed fsync is final: a second one may succeed though the data is lost.
    if (error == 0) return ::fsync(descriptor.number()) == 0 && descriptor.close() ? 0 : errno;
    // A file system refuses direct writes at the open or at the first of them. The kernel may also
    // refuse them from memory that a driver has mapped.
    if (mode == O_DIRECT && (error == EINVAL || error == EFAULT || error == EOPNOTSUPP)) {
      mode = O_DSYNC;
    } else if (descriptor.is_open() && engine.give_way(error)) {
      mode = O_DIRECT;
    } else {
      return error;
    }
  }
}

}  // namespace echelon
