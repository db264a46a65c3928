#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "comm/waiting.hpp"

namespace echelon {

// Starts MPI and ends it. Only the thread that made it may call MPI.
class MpiSession {
 public:
  MpiSession();
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
};

enum class Combine { sum, min, max };

// What goes to each rank, or what came from each. Ranks with nothing are absent.
template <class T>
using Mail = std::map<int, std::vector<T>>;

// A group of ranks. Every member but rank, size, is_root and native is collective.
class Communicator {
 public:
  explicit Communicator(MPI_Comm parent = MPI_COMM_WORLD);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  MPI_Comm native() const { return comm_; }

  void barrier() const;

  // In place. A sum of doubles depends on the rank count, so no result may rest on one.
  void combine(Combine how, std::span<std::int64_t> values) const;
  void combine(Combine how, std::span<std::uint64_t> values) const;
  void combine(Combine how, std::span<double> values) const;

  template <class T>
  T sum(T value) const {
    return combined(Combine::sum, value);
  }
  template <class T>
  T min(T value) const {
    return combined(Combine::min, value);
  }
  template <class T>
  T max(T value) const {
    return combined(Combine::max, value);
  }
  bool any(bool value) const { return max<std::int64_t>(value ? 1 : 0) != 0; }
  bool all(bool value) const { return !any(!value); }
  // The sum over the ranks before this one.
  std::int64_t sum_before(std::int64_t value) const;

  template <class T>
  void broadcast(T& value, int root = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    broadcast_bytes(&value, sizeof(T), root);
  }
  template <class T>
  void broadcast(std::vector<T>& values, int root = 0) const {
    broadcast_sequence(values, root);
  }
  void broadcast(std::string& text, int root = 0) const { broadcast_sequence(text, root); }

  // One value from each rank, in rank order, on all of them.
  template <class T>
  std::vector<T> all_gather(const T& value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values(size_);
    const Waiting waiting;
    MPI_Allgather(&value, sizeof(T), MPI_BYTE, values.data(), sizeof(T), MPI_BYTE, comm_);
    return values;
  }

  // Delivers mail of any size between ranks that need not know who writes to them. The cost
  // follows the number of letters, not of ranks.
  template <class T>
  Mail<T> exchange(Mail<T> outgoing) const {
    static_assert(std::is_trivially_copyable_v<T>);
    Mail<T> incoming;
    std::vector<Letter> letters;
    for (auto& [to, items] : outgoing) {
      if (items.empty()) continue;
      if (to == rank_) {
        incoming[to] = std::move(items);
      } else {
        letters.push_back({to, std::as_bytes(std::span(items))});
      }
    }
    exchange_bytes(letters, [&incoming](int from, std::size_t bytes) -> void* {
      incoming[from].resize(bytes / sizeof(T));
      return incoming[from].data();
    });
    return incoming;
  }

  // Runs work that does not communicate. If it throws anywhere, the lowest failing rank's error
  // is thrown on every rank.
  void agree(const std::function<void()>& local_work) const;

  // For a catch block, where it is unknown whether the other ranks failed too. If they all arrive,
  // it returns the one error that they now share. If not, it prints this one and ends the job.
  Error share(const Error& error) const;

 private:
  struct Letter {
    int to;
    std::span<const std::byte> bytes;
  };

  template <class T>
  T combined(Combine how, T value) const {
    using Whole = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    std::conditional_t<std::is_floating_point_v<T>, double, Whole> wide = value;
    combine(how, std::span(&wide, 1));
    return static_cast<T>(wide);
  }
  template <class Sequence>
  void broadcast_sequence(Sequence& items, int root) const {
    std::size_t count = items.size();
    broadcast(count, root);
    items.resize(count);
    broadcast_bytes(items.data(), std::as_bytes(std::span(items)).size(), root);
  }
  void broadcast_bytes(void* data, std::size_t bytes, int root) const;
  void exchange_bytes(std::span<const Letter> letters,
                      const std::function<void*(int, std::size_t)>& make_room) const;
  Error error_of(int rank, const Error& mine) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Comm failures_ = MPI_COMM_NULL;  // apart, since failing ranks leave collectives unmatched
  int rank_ = 0;
  int size_ = 1;
  mutable int exchanges_ = 0;
};

// Point-to-point tags, kept apart so that no message meets another protocol's receive.
enum class Tag : int { letter_size_even, letter_size_odd, letter, transport, relay };

// MPI counts are ints: calls piece(offset, count) for parts of a transfer that each fit in one.
template <class Piece>
void for_each_piece(std::size_t bytes, Piece piece) {
  constexpr std::size_t most = std::size_t{1} << 30U;
  for (std::size_t done = 0; done < bytes; done += most) {
    piece(done, static_cast<int>(bytes - done < most ? bytes - done : most));
  }
}

// Sends and receives under way, of any size. Their memory must outlive the wait.
class Requests {
 public:
  Requests(const Communicator& comm, Tag tag) : comm_(comm.native()), tag_(static_cast<int>(tag)) {}

  void send(int to, const void* data, std::size_t bytes);
  void receive(int from, void* data, std::size_t bytes);
  void wait();
  // Like wait if all have ended, and otherwise false at once.
  bool done();

 private:
  MPI_Comm comm_;
  int tag_;
  std::vector<MPI_Request> requests_;
};

}  // namespace echelon
