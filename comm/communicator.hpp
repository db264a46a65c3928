#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "comm/recovery.hpp"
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

// What a failure of only some ranks does. A host, which owns the process, ends the job. A guest in
// another's program throws on all ranks, as Recovery says.
enum class Role { host, guest };

// Point-to-point tags, kept apart so that no message meets another protocol's receive.
enum class Tag : int {
  letter_size_even,
  letter_size_odd,
  letter,
  transport,
  relay,
  block_request,
  block_reply
};

// A message that is ready to be received.
struct Incoming {
  int from;
  std::size_t bytes;
};

// What goes to each rank, or what came from each. Ranks with nothing are absent.
template <class T>
using Mail = std::map<int, std::vector<T>>;

// A group of ranks. Every member is collective, but for the accessors and the messages.
class Communicator {
 public:
  // This process alone, as a guest that never calls MPI.
  struct Serial {};

  explicit Communicator(MPI_Comm parent = MPI_COMM_WORLD, Role role = Role::host);
  explicit Communicator(Serial /*serial*/) : role_(Role::guest) {}
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  Role role() const { return role_; }
  // True after a guest's failure that leaves it of no use but to be destroyed.
  bool is_broken() const { return recovery_ && recovery_->is_broken(); }
  // Throws the error of a guest's rank that has failed, for a wait that is not on MPI.
  void listen() const {
    if (recovery_) recovery_->listen();
  }
  // A blocking call on it must follow a barrier, with nothing between them that can fail.
  MPI_Comm native() const { return comm_; }
  // Among the ranks that share this one's memory.
  int rank_on_node() const;

  void barrier() const;
  // A barrier in two parts, between which no other collective may come.
  void start_barrier() const;
  bool barrier_is_done() const;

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
  // In place: the sums over the ranks up to and including this one.
  void sum_through(std::span<std::int64_t> values) const;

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
    all_gather_bytes(&value, sizeof(T), values.data());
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

  // The next message from any rank, if there is one.
  std::optional<Incoming> probe(Tag tag) const;
  Incoming wait_for_message(int from, Tag tag) const;
  void receive(Incoming message, Tag tag, void* data) const;

  // Runs work that does not communicate. If it throws anywhere, the lowest failing rank's error
  // is thrown on every rank.
  void agree(const std::function<void()>& local_work) const;

  // From now on `agree` runs this first, so that an error from it ends long work on all ranks. It
  // may be empty. Not collective.
  void set_interruption(std::function<void()> check) { interruption_ = std::move(check); }

  // For a catch block, where it is unknown whether the other ranks failed too. Returns the one
  // error that they now share. If some did not fail, a host prints this one and ends the job.
  Error share(const Error& error) const;

 private:
  friend class Requests;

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
  void reduce(Combine how, NumberKind kind, void* values, std::size_t count) const;
  void finish_collective() const;
  void guard_blocking_call() const;
  void all_gather_bytes(const void* own, int bytes, void* all) const;
  void broadcast_bytes(void* data, std::size_t bytes, int root) const;
  void exchange_bytes(std::span<const Letter> letters,
                      const std::function<void*(int, std::size_t)>& make_room) const;
  Error error_of(int rank, const Error& mine) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Comm failures_ = MPI_COMM_NULL;  // apart, since failing ranks leave collectives unmatched
  Role role_;
  std::unique_ptr<Recovery> recovery_;  // for a guest with company
  std::function<void()> interruption_;
  mutable MPI_Request barrier_ = MPI_REQUEST_NULL;  // a host's
  int rank_ = 0;
  int size_ = 1;
  mutable int exchanges_ = 0;
};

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
  Requests(const Communicator& comm, Tag tag);
  Requests(Requests&&) = default;
  Requests& operator=(Requests&&) = delete;
  ~Requests();

  void send(int to, const void* data, std::size_t bytes);
  // Ends only when the receiver has taken it.
  void hand_over(int to, const void* data, int bytes);
  void receive(int from, void* data, std::size_t bytes);
  void wait();
  // Like wait if all have ended, and otherwise false at once.
  bool done();

 private:
  bool have_ended();

  MPI_Comm comm_;
  Recovery* recovery_;  // may be null
  int tag_;
  std::unique_ptr<Transfers> transfers_ = std::make_unique<Transfers>();
};

}  // namespace echelon
