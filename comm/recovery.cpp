#include "comm/recovery.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <thread>

#include "comm/mpi_status.hpp"

namespace echelon {
namespace {

// How long a failed rank waits for the others to fail too, before it interrupts them.
constexpr std::chrono::seconds patience_before_notice{2};
constexpr int notice_tag = 0;

struct RankState {
  std::int64_t started;
  Collective latest;
  bool sent_notices;
  bool left_transfers;
};

bool has_ended(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

bool ends_within(MPI_Request& request, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!has_ended(request)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

void wait_for_all(std::vector<MPI_Request>& requests) {
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  requests.clear();
}

}  // namespace

MPI_Op mpi_operation(Combine how) {
  if (how == Combine::sum) return MPI_SUM;
  return how == Combine::min ? MPI_MIN : MPI_MAX;
}

MPI_Datatype mpi_type(NumberKind kind) {
  if (kind == NumberKind::real) return MPI_DOUBLE;
  return kind == NumberKind::signed_integer ? MPI_INT64_T : MPI_UINT64_T;
}

void Recovery::start(Collective collective, void* values) {
  check_mpi(collective.count == 0
                ? MPI_Ibarrier(work_, &pending_)
                : MPI_Iallreduce(MPI_IN_PLACE, values, collective.count, mpi_type(collective.kind),
                                 mpi_operation(collective.how), work_, &pending_));
  latest_ = collective;
  ++started_;
}

bool Recovery::collective_is_done() { return has_ended(pending_); }

void Recovery::throw_if_broken() {
  if (verdict_) throw Error(*verdict_);
  if (!met_) return;
  const Error lost(ExitCode::bug, "a bug in Echelon, please report it: a failure was dropped");
  throw settle(&lost);
}

void Recovery::listen() {
  throw_if_broken();
  int arrived = 0;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, notice_tag, failures_, &arrived, MPI_STATUS_IGNORE));
  if (arrived == 0) return;
  meet(Cause::notice);
  throw settle(nullptr);
}

void Recovery::abandon_transfers() {
  if (!met_ && !verdict_) meet(Cause::own_transfers);
}

Error Recovery::share(const Error& error) {
  if (verdict_) return *verdict_;
  if (!met_) meet(Cause::own_failure);
  return settle(&error);
}

void Recovery::meet(Cause cause) {
  met_ = true;
  std::vector<MPI_Request> requests(1);
  MPI_Ibarrier(failures_, requests.data());
  const bool sends_notices =
      cause == Cause::own_transfers ||
      (cause == Cause::own_failure && !ends_within(requests[0], patience_before_notice));
  for (int to = 0; sends_notices && to < size_; ++to) {
    MPI_Isend(nullptr, 0, MPI_BYTE, to, notice_tag, failures_, &requests.emplace_back());
  }
  MPI_Waitall(1, requests.data(), MPI_STATUSES_IGNORE);

  // Senders keep their memory until after the gathering, so a receive under way can end.
  const RankState mine{started_, latest_, sends_notices, cancel_receives()};
  std::vector<RankState> all(size_);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, failures_);
  for (int from = 0; from < size_; ++from) {
    const RankState& other = all[from];
    broken_ = broken_ || other.sent_notices || other.left_transfers || other.started != started_;
    if (!other.sent_notices) continue;
    MPI_Recv(nullptr, 0, MPI_BYTE, from, notice_tag, failures_, MPI_STATUS_IGNORE);
  }
  wait_for_all(requests);

  // No collective ends before all have started it, so no rank is more than one ahead.
  const RankState& furthest = *std::ranges::max_element(all, {}, &RankState::started);
  if (furthest.started > started_) catch_up_with(furthest.latest);
  MPI_Waitall(1, &pending_, MPI_STATUSES_IGNORE);
  if (!broken_) return;
  for (Transfers* transfers : watched_) {
    for (MPI_Request& send : transfers->sends) {
      if (send != MPI_REQUEST_NULL) MPI_Request_free(&send);
    }
    transfers->sends.clear();
  }
}

// Whether there were any.
bool Recovery::cancel_receives() {
  bool any = false;
  for (Transfers* transfers : watched_) {
    for (MPI_Request& receive : transfers->receives) {
      if (receive != MPI_REQUEST_NULL) MPI_Cancel(&receive);
      any = true;
    }
    wait_for_all(transfers->receives);
  }
  return any;
}

void Recovery::catch_up_with(Collective collective) {
  MPI_Waitall(1, &pending_, MPI_STATUSES_IGNORE);
  std::vector<std::int64_t> zeros(collective.count);
  start(collective, zeros.data());
  MPI_Waitall(1, &pending_, MPI_STATUSES_IGNORE);
}

Error Recovery::settle(const Error* own) {
  met_ = false;
  // A fault strikes anywhere, so it may have left a message that nobody will receive.
  const bool is_fault = own != nullptr && own->is_grave();
  std::array<int, 2> least{own != nullptr ? rank_ : size_, is_fault ? 0 : 1};
  MPI_Allreduce(MPI_IN_PLACE, least.data(), 2, MPI_INT, MPI_MIN, failures_);
  const int first = least[0];
  broken_ = broken_ || least[1] == 0;
  std::string text = first == rank_ ? own->packed() : "";
  int length = static_cast<int>(text.size());
  MPI_Bcast(&length, 1, MPI_INT, first, failures_);
  text.resize(length);
  MPI_Bcast(text.data(), length, MPI_BYTE, first, failures_);
  if (!broken_) return Error::unpacked(text);
  return verdict_.emplace(Error::unpacked(text).at(fmt::format("rank {}", first)));
}

}  // namespace echelon
