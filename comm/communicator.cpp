#include "comm/communicator.hpp"

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <thread>

#include "comm/mpi_status.hpp"
#include "comm/waiting.hpp"

namespace echelon {
namespace {

// How long a failed rank waits to learn that the others failed too.
constexpr std::chrono::seconds failure_patience{10};

bool finished(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

// A guest's way to wait. Listening costs as much as a test, so it is done seldom.
template <class Test>
void poll_until(Recovery& recovery, Test has_ended) {
  constexpr unsigned tests_between_listening = 64;
  for (unsigned tests = 1; !has_ended(); ++tests) {
    if (tests % tests_between_listening == 0) recovery.listen();
  }
}

Incoming incoming_of(const MPI_Status& status) {
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  return {status.MPI_SOURCE, static_cast<std::size_t>(bytes)};
}

}  // namespace

MpiSession::MpiSession() {
  // Registered buffers have hung NCCL in replayed graphs. This is the last moment with one thread.
  setenv("NCCL_GRAPH_REGISTER", "0", 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
}

MpiSession::~MpiSession() { MPI_Finalize(); }

Communicator::Communicator(MPI_Comm parent, Role role) : role_(role) {
  for (MPI_Comm* copy : {&comm_, &failures_}) {
    check_mpi(MPI_Comm_dup(parent, copy));
    MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN);
  }
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
  if (role == Role::guest && size_ > 1) {
    recovery_ = std::make_unique<Recovery>(comm_, failures_, rank_, size_);
  }
}

Communicator::~Communicator() {
  if (comm_ == MPI_COMM_NULL) return;
  int finalised = 0;
  MPI_Finalized(&finalised);
  if (finalised != 0) return;
  MPI_Comm_free(&failures_);
  // MPI would give the messages left in a broken one to the next that took its place.
  if (!is_broken()) MPI_Comm_free(&comm_);
}

int Communicator::rank_on_node() const {
  if (size_ == 1) return 0;
  guard_blocking_call();
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node));
  int rank = 0;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

void Communicator::barrier() const {
  if (size_ == 1) return;
  const Waiting waiting;
  if (!recovery_) return check_mpi(MPI_Barrier(comm_));
  start_barrier();
  finish_collective();
}

void Communicator::start_barrier() const {
  if (size_ == 1) return;
  if (!recovery_) return check_mpi(MPI_Ibarrier(comm_, &barrier_));
  recovery_->throw_if_broken();
  recovery_->start({}, nullptr);
}

bool Communicator::barrier_is_done() const {
  if (size_ == 1) return true;
  if (!recovery_) return finished(barrier_);
  if (recovery_->collective_is_done()) return true;
  recovery_->listen();
  return false;
}

void Communicator::finish_collective() const {
  poll_until(*recovery_, [this] { return recovery_->collective_is_done(); });
}

// Comes before such a call, and after one that a rank can leave before all have entered it. No rank
// can then fail while another is inside.
void Communicator::guard_blocking_call() const {
  if (recovery_) barrier();
}

void Communicator::reduce(Combine how, NumberKind kind, void* values, std::size_t count) const {
  if (size_ == 1) return;
  const Waiting waiting;
  for_each_piece(count, [&](std::size_t first, int length) {
    void* const piece = static_cast<std::int64_t*>(values) + first;
    if (!recovery_) {
      return check_mpi(
          MPI_Allreduce(MPI_IN_PLACE, piece, length, mpi_type(kind), mpi_operation(how), comm_));
    }
    recovery_->throw_if_broken();
    recovery_->start({length, how, kind}, piece);
    finish_collective();
  });
}

void Communicator::combine(Combine how, std::span<std::int64_t> values) const {
  reduce(how, NumberKind::signed_integer, values.data(), values.size());
}

void Communicator::combine(Combine how, std::span<std::uint64_t> values) const {
  reduce(how, NumberKind::unsigned_integer, values.data(), values.size());
}

void Communicator::combine(Combine how, std::span<double> values) const {
  reduce(how, NumberKind::real, values.data(), values.size());
}

std::int64_t Communicator::sum_before(std::int64_t value) const {
  std::int64_t through = value;
  sum_through({&through, 1});
  return through - value;
}

void Communicator::sum_through(std::span<std::int64_t> values) const {
  if (size_ == 1) return;
  const Waiting waiting;
  guard_blocking_call();
  check_mpi(MPI_Scan(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                     MPI_SUM, comm_));
  guard_blocking_call();
}

void Communicator::all_gather_bytes(const void* own, int bytes, void* all) const {
  if (size_ == 1) {
    std::memcpy(all, own, bytes);
    return;
  }
  const Waiting waiting;
  guard_blocking_call();
  check_mpi(MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_));
}

void Communicator::broadcast_bytes(void* data, std::size_t bytes, int root) const {
  if (size_ == 1) return;
  const Waiting waiting;
  guard_blocking_call();
  for_each_piece(bytes, [&](std::size_t first, int count) {
    check_mpi(MPI_Bcast(static_cast<char*>(data) + first, count, MPI_BYTE, root, comm_));
  });
  guard_blocking_call();
}

std::optional<Incoming> Communicator::probe(Tag tag) const {
  if (size_ == 1) return std::nullopt;
  int arrived = 0;
  MPI_Status status;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, static_cast<int>(tag), comm_, &arrived, &status));
  return arrived != 0 ? std::optional(incoming_of(status)) : std::nullopt;
}

Incoming Communicator::wait_for_message(int from, Tag tag) const {
  const Waiting waiting;
  MPI_Status status;
  if (recovery_) {
    poll_until(*recovery_, [&] {
      int arrived = 0;
      check_mpi(MPI_Iprobe(from, static_cast<int>(tag), comm_, &arrived, &status));
      return arrived != 0;
    });
  } else {
    check_mpi(MPI_Probe(from, static_cast<int>(tag), comm_, &status));
  }
  return incoming_of(status);
}

void Communicator::receive(Incoming message, Tag tag, void* data) const {
  const Waiting waiting;
  check_mpi(MPI_Recv(data, static_cast<int>(message.bytes), MPI_BYTE, message.from,
                     static_cast<int>(tag), comm_, MPI_STATUS_IGNORE));
}

// Sizes travel by synchronous sends; a rank whose sends have all been taken joins a barrier, and
// keeps listening until the barrier completes. Then every rank knows what it will receive.
void Communicator::exchange_bytes(std::span<const Letter> letters,
                                  const std::function<void*(int, std::size_t)>& make_room) const {
  if (size_ == 1) return;
  const Waiting waiting;
  // A quick rank may be one exchange ahead, so neighbouring exchanges use different tags.
  const Tag tag = exchanges_++ % 2 == 0 ? Tag::letter_size_even : Tag::letter_size_odd;
  std::vector<std::uint64_t> sizes(letters.size());
  Requests announcements(*this, tag);
  for (std::size_t i = 0; i < letters.size(); ++i) {
    sizes[i] = letters[i].bytes.size();
    announcements.hand_over(letters[i].to, &sizes[i], sizeof sizes[i]);
  }

  std::map<int, std::uint64_t> expected;
  bool mine_taken = false;
  while (!mine_taken || !barrier_is_done()) {
    if (const auto message = probe(tag)) receive(*message, tag, &expected[message->from]);
    if (!mine_taken && announcements.done()) {
      mine_taken = true;
      start_barrier();
    }
  }

  Requests transfers(*this, Tag::letter);
  for (const auto& [from, bytes] : expected) transfers.receive(from, make_room(from, bytes), bytes);
  for (const Letter& letter : letters) {
    transfers.send(letter.to, letter.bytes.data(), letter.bytes.size());
  }
  transfers.wait();
}

Error Communicator::error_of(int rank, const Error& mine) const {
  std::string bytes = mine.packed();
  broadcast(bytes, rank);
  return Error::unpacked(bytes);
}

void Communicator::agree(const std::function<void()>& local_work) const {
  Error mine(ExitCode::ok, "");
  try {
    if (interruption_) interruption_();
    local_work();
  } catch (...) {
    mine = current_error();
  }
  const int first_failed = min(mine.code() == ExitCode::ok ? size_ : rank_);
  if (first_failed < size_) throw error_of(first_failed, mine);
}

Error Communicator::share(const Error& error) const {
  if (error.shared()) return error;
  if (size_ == 1) return error_of(0, error);
  if (recovery_) return recovery_->share(error);
  MPI_Request all_failed = MPI_REQUEST_NULL;
  MPI_Ibarrier(failures_, &all_failed);
  const auto deadline = std::chrono::steady_clock::now() + failure_patience;
  while (!finished(all_failed)) {
    if (std::chrono::steady_clock::now() > deadline) {
      print_error(error.at(fmt::format("rank {}", rank_)));
      MPI_Abort(comm_, static_cast<int>(error.code()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return error_of(0, error);
}

Requests::Requests(const Communicator& comm, Tag tag)
    : comm_(comm.native()), recovery_(comm.recovery_.get()), tag_(static_cast<int>(tag)) {
  if (recovery_ != nullptr) recovery_->watch(*transfers_);
}

Requests::~Requests() {
  if (recovery_ == nullptr || !transfers_) return;
  try {
    if (std::uncaught_exceptions() == 0) {
      wait();
    } else if (!have_ended()) {
      recovery_->abandon_transfers();
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the communicator's next use throws it again
  }
  recovery_->forget(*transfers_);
}

void Requests::send(int to, const void* data, std::size_t bytes) {
  if (recovery_ != nullptr) recovery_->throw_if_broken();
  for_each_piece(bytes, [&](std::size_t first, int count) {
    check_mpi(MPI_Isend(static_cast<const char*>(data) + first, count, MPI_BYTE, to, tag_, comm_,
                        &transfers_->sends.emplace_back(MPI_REQUEST_NULL)));
  });
}

void Requests::hand_over(int to, const void* data, int bytes) {
  if (recovery_ != nullptr) recovery_->throw_if_broken();
  check_mpi(MPI_Issend(data, bytes, MPI_BYTE, to, tag_, comm_,
                       &transfers_->sends.emplace_back(MPI_REQUEST_NULL)));
}

void Requests::receive(int from, void* data, std::size_t bytes) {
  if (recovery_ != nullptr) recovery_->throw_if_broken();
  for_each_piece(bytes, [&](std::size_t first, int count) {
    check_mpi(MPI_Irecv(static_cast<char*>(data) + first, count, MPI_BYTE, from, tag_, comm_,
                        &transfers_->receives.emplace_back(MPI_REQUEST_NULL)));
  });
}

bool Requests::have_ended() {
  for (std::vector<MPI_Request>* requests : {&transfers_->receives, &transfers_->sends}) {
    if (requests->empty()) continue;
    int ended = 0;
    check_mpi(MPI_Testall(static_cast<int>(requests->size()), requests->data(), &ended,
                          MPI_STATUSES_IGNORE));
    if (ended == 0) return false;
    requests->clear();
  }
  return true;
}

bool Requests::done() {
  if (have_ended()) return true;
  if (recovery_ != nullptr) recovery_->listen();
  return false;
}

void Requests::wait() {
  if (transfers_->receives.empty() && transfers_->sends.empty()) return;
  const Waiting waiting;
  if (recovery_ != nullptr) return poll_until(*recovery_, [this] { return have_ended(); });
  for (std::vector<MPI_Request>* requests : {&transfers_->receives, &transfers_->sends}) {
    check_mpi(
        MPI_Waitall(static_cast<int>(requests->size()), requests->data(), MPI_STATUSES_IGNORE));
    requests->clear();
  }
}

}  // namespace echelon
