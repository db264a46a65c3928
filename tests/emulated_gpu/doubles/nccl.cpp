// libnccl.so.2, over MPI.

#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <thread>

#include "tests/emulated_gpu/device/control.hpp"
#include "tests/emulated_gpu/device/memory.hpp"
#include "tests/emulated_gpu/device/streams.hpp"
#include "tests/emulated_gpu/doubles/nccl_exchange.hpp"
#include "tests/emulated_gpu/doubles/runtime_device.hpp"

using namespace echelon::emulated;

// Never freed, so that work which outlives it can be told.
struct ncclComm {
  enum class State { ready, finalized, destroyed, aborted };

  MPI_Comm mpi = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  std::atomic<State> state = State::ready;  // another thread may abort
  bool broken = false;
  bool blocking = true;
  // What is left of a call that did not block, and after how many more looks it is done.
  std::function<ncclResult_t()> pending;
  unsigned looks_left = 0;
  ncclResult_t outcome = ncclSuccess;
  std::shared_ptr<int> graph_share = std::make_shared<int>();  // captured work holds a copy
  std::set<std::pair<int, int>> connections;                   // peer and signature's kind
};

namespace {

using State = ncclComm::State;
using Deliver = std::function<void(const Exchange&)>;

constexpr int operations_before_failure = 20;
const std::thread::id loading_thread = std::this_thread::get_id();
const char* last_complaint = "";

enum Kind { receive, send, all_reduce, all_gather };

struct Group {
  int depth = 0;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Transfer> transfers;
} group;

int signature_of(Kind kind, ncclDataType_t type) { return std::max(kind, send) * 100 + type; }

std::size_t size_of(ncclDataType_t type) {
  if (type == ncclInt8 || type == ncclUint8) return 1;
  if (type == ncclInt32 || type == ncclUint32 || type == ncclFloat32) return 4;
  require(type == ncclInt64 || type == ncclUint64 || type == ncclFloat64, "NCCL",
          "this type is not emulated");
  return 8;
}

std::byte* device_bytes(std::string_view call, const void* data, std::size_t bytes) {
  require_device_range(call, "the buffer", data, bytes);
  return static_cast<std::byte*>(const_cast<void*>(data));
}

void require_settled(std::string_view call, ncclComm_t comm) {
  require(!comm->pending, call, "the last call is in progress: poll ncclCommGetAsyncError first");
  require(comm->outcome == ncclSuccess, call, "the communicator has failed: abort it");
}

// Does the rest of a call: now if the communicator blocks, and otherwise at a later look. A rest
// that says ncclInProgress never ends.
ncclResult_t carry_out(ncclComm_t comm, std::function<ncclResult_t()> rest) {
  if (comm->blocking) {
    comm->outcome = rest();
    while (comm->outcome == ncclInProgress) std::this_thread::sleep_for(std::chrono::seconds(1));
    return comm->outcome;
  }
  comm->pending = std::move(rest);
  comm->looks_left = choose(3);
  return ncclInProgress;
}

void connect(std::string_view call, ncclComm_t comm, Kind kind, int peer, cudaStream_t stream) {
  require(comm != nullptr && comm->state == State::ready, call, "the communicator is shut down");
  require_settled(call, comm);
  require(peer >= 0 && peer < comm->size, call, "there is no such peer");
  require(!comm->connections.emplace(peer, kind).second || !is_capturing(stream), call,
          "a connection is made on first use, so use it once before a capture");
}

Poll start_exchange(ncclComm_t comm, const std::vector<Transfer>& transfers,
                    const Deliver& deliver) {
  require(comm->state == State::ready || comm->state == State::aborted, "NCCL",
          "work ran after its communicator was shut down");
  const bool fails = failure() == Failure::nccl_error || failure() == Failure::nccl_silence;
  if (++counters().nccl_operations > operations_before_failure && fails) comm->broken = true;
  if (comm->broken || comm->state == State::aborted) {
    return [comm] { return comm->state == State::aborted; };
  }
  return [=, exchange = std::make_shared<Exchange>(comm->mpi, transfers)] {
    if (comm->state == State::aborted) {
      static std::vector<std::shared_ptr<Exchange>> abandoned;  // MPI may still write to them
      abandoned.push_back(exchange);
      return true;
    }
    if (!exchange->has_finished()) return false;
    deliver(*exchange);
    return true;
  };
}

void enqueue_exchange(const char* call, ncclComm_t comm, cudaStream_t stream,
                      const std::vector<Transfer>& transfers, const Deliver& deliver) {
  const auto share = is_capturing(stream) ? comm->graph_share : nullptr;
  const auto start = [comm, transfers, deliver, share] {
    return start_exchange(comm, transfers, deliver);
  };
  enqueue(stream, {call, start, true});
}

ncclResult_t begin_collective(const char* call, ncclComm_t comm, cudaStream_t stream,
                              const std::vector<Transfer>& transfers, const Deliver& deliver) {
  return carry_out(comm, [=] {
    enqueue_exchange(call, comm, stream, transfers, deliver);
    return ncclSuccess;
  });
}

void store_messages(const Exchange& exchange) {
  for (std::size_t t = 0; t < exchange.transfers().size(); ++t) {
    const Transfer& transfer = exchange.transfers()[t];
    if (transfer.sends) continue;
    check_access(transfer.data, transfer.bytes, Access::write);
    std::ranges::copy(exchange.payload(t), transfer.data);
  }
}

// The order of the terms changes from call to call, though all ranks share it.
template <class T>
void store_sum(const Exchange& exchange, std::size_t ranks, std::size_t first_rank) {
  const Transfer& into = exchange.transfers().front();
  std::vector<T> sums(into.bytes / sizeof(T));
  for (std::size_t r = 0; r < ranks; ++r) {
    const std::byte* terms = exchange.payload(2 * ((first_rank + r) % ranks)).data();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      T term;
      std::memcpy(&term, terms + i * sizeof(T), sizeof(T));
      sums[i] += term;
    }
  }
  check_access(into.data, into.bytes, Access::write);
  std::memcpy(into.data, sums.data(), into.bytes);
}

// A receive from each rank, `stride` apart, and a send to it.
std::vector<Transfer> all_to_all(const char* call, Kind kind, const void* mine, void* all,
                                 std::size_t bytes, std::size_t stride, ncclDataType_t type,
                                 ncclComm_t comm, cudaStream_t stream) {
  require(group.depth == 0, call, "collectives inside a group are not emulated");
  connect(call, comm, kind, 0, stream);
  std::byte* from = device_bytes(call, mine, bytes);
  std::byte* to = device_bytes(call, all, (comm->size - 1) * stride + bytes);
  std::vector<Transfer> transfers;
  for (int peer = 0; peer < comm->size; ++peer) {
    transfers.push_back({false, peer, to + peer * stride, bytes, signature_of(kind, type)});
    transfers.push_back({true, peer, from, bytes, signature_of(kind, type)});
  }
  return transfers;
}

ncclResult_t add_to_group(const char* call, Kind kind, const void* data, std::size_t count,
                          ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  if (group.depth == 0) fault("ungrouped {}: it can deadlock outside ncclGroupStart", call);
  connect(call, comm, kind, peer, stream);
  require(group.transfers.empty() || (group.comm == comm && group.stream == stream), call,
          "a group on several communicators or streams is not emulated");
  group.comm = comm;
  group.stream = stream;
  const std::size_t bytes = count * size_of(type);
  group.transfers.push_back(
      {kind == send, peer, device_bytes(call, data, bytes), bytes, signature_of(kind, type)});
  return ncclSuccess;
}

void require_drained(std::string_view call) {
  require(!communication_is_pending(), call, "NCCL work is pending: drain the stream, or abort");
}

struct Member {
  ncclUniqueId id;
  int rank;
  std::size_t host;
  std::int32_t bus;
  bool fails;
};

// A rank that fails tells nobody, so the others wait for ever.
ncclResult_t outcome_of_start(const std::vector<Member>& members, int rank) {
  if (members[rank].fails) {
    last_complaint = "the emulated rank has no network interface";
    return ncclSystemError;
  }
  if (std::ranges::any_of(members, &Member::fails)) return ncclInProgress;
  std::set<std::pair<std::size_t, std::int32_t>> cards;
  for (const Member& member : members) cards.emplace(member.host, member.bus);
  if (cards.size() == members.size()) return ncclSuccess;
  last_complaint = "Duplicate GPU detected";
  return ncclInvalidUsage;
}

ncclResult_t start_communicator(const char* call, ncclComm_t* made, int ranks,
                                const ncclUniqueId& id, int rank, bool blocking) {
  forbid_capture(call);
  if (context_status(call) != cudaSuccess) return ncclUnhandledCudaError;
  int world_size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  require(ranks == 1 || ranks == world_size, call, "only one rank, or all, are emulated");
  auto* comm = *made = new ncclComm{MPI_COMM_NULL, rank, ranks};
  const char* const overriding = std::getenv("NCCL_COMM_BLOCKING");
  comm->blocking = overriding == nullptr ? blocking : std::string_view(overriding) != "0";
  MPI_Comm_split(ranks == 1 ? MPI_COMM_SELF : MPI_COMM_WORLD, 0, rank, &comm->mpi);
  MPI_Comm_set_errhandler(comm->mpi, MPI_ERRORS_RETURN);

  const char* const host = std::getenv("NCCL_HOSTID");
  const Member me{id, rank, std::hash<std::string_view>()(host == nullptr ? "" : host),
                  current_bus(), failure() == Failure::nccl_no_start};
  std::vector<Member> members(ranks);
  MPI_Allgather(&me, sizeof(me), MPI_BYTE, members.data(), sizeof(me), MPI_BYTE, comm->mpi);
  for (int r = 0; r < ranks; ++r) {
    require(std::ranges::equal(members[r].id.internal, id.internal) && members[r].rank == r, call,
            "the ranks need the same id, and a different rank each");
  }
  return carry_out(comm, [=] { return outcome_of_start(members, rank); });
}

ncclResult_t end_group(ncclComm_t comm, cudaStream_t stream,
                       const std::vector<Transfer>& transfers) {
  if (failure() == Failure::nccl_refusal) return ncclRemoteError;
  if (failure() == Failure::nccl_hang) return ncclInProgress;
  enqueue_exchange("a group of ncclSend and ncclRecv", comm, stream, transfers, store_messages);
  // A rank that only sends may have no reason to wait for its device, yet others wait for it.
  if (std::ranges::all_of(transfers, &Transfer::sends) && !is_capturing(stream)) {
    run_without_waiting({});
  }
  return ncclSuccess;
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  *version = failure() == Failure::old_nccl ? NCCL_VERSION(2, 7, 8) : NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int made = 0;
  std::memset(id, ++made + world_rank(), sizeof(*id));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int ranks, ncclUniqueId id, int rank) {
  return start_communicator(__func__, made, ranks, id, rank, true);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const ncclConfig_t proper = NCCL_CONFIG_INITIALIZER;
  // Fields that are younger than the stated version are not read.
  const std::size_t least = config->version < NCCL_VERSION(2, 17, 0)
                                ? offsetof(ncclConfig_t, cgaClusterSize)
                                : sizeof proper;
  require(config->magic == proper.magic && config->version >= NCCL_VERSION(2, 14, 0) &&
              config->size >= least,
          __func__, "the configuration is not initialised");
  return start_communicator(__func__, made, ranks, id, rank, config->blocking != 0);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  require_drained(__func__);
  require(comm->state == State::ready, __func__, "the communicator is already shut down");
  require_settled(__func__, comm);
  comm->state = State::finalized;
  return carry_out(comm, [] { return ncclSuccess; });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require(comm->state == State::finalized, __func__, "call ncclCommFinalize first, or abort");
  require_settled(__func__, comm);
  comm->state = State::destroyed;
  MPI_Comm_free(&comm->mpi);
  return ncclSuccess;
}

// Kernels quit at once, but it returns only when no graph holds any of them.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const State before = comm->state.exchange(State::aborted);
  require(before == State::ready || before == State::finalized, __func__,
          "the communicator is already gone");
  const auto is_in_a_graph = [comm] { return comm->graph_share.use_count() > 1; };
  if (std::this_thread::get_id() == loading_thread) {
    run_without_waiting(everything());
    require(!is_in_a_graph(), __func__, "it waits for a graph that this thread has yet to destroy");
  }
  while (is_in_a_graph()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  require(comm->state == State::ready || comm->state == State::finalized, __func__,
          "the communicator is gone");
  if (comm->pending && comm->looks_left-- == 0) comm->outcome = std::exchange(comm->pending, {})();
  if (comm->broken && failure() == Failure::nccl_error) comm->outcome = ncclRemoteError;
  *error = comm->pending ? ncclInProgress : comm->outcome;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclRemoteError) return "the emulated network failed";
  if (result == ncclSystemError) return "unhandled system error";
  return result == ncclSuccess ? "no error" : "invalid use of the emulated NCCL";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_complaint; }

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  require(group.depth > 0, __func__, "no group is open");
  if (--group.depth > 0 || group.transfers.empty()) return ncclSuccess;
  const std::vector<Transfer> transfers = std::exchange(group.transfers, {});
  int to_self = 0;
  for (const Transfer& transfer : transfers) {
    if (transfer.peer == group.comm->rank) to_self += transfer.sends ? 1 : -1;
  }
  require(to_self == 0, __func__, "a send to the same rank needs its receive in the same group");
  return carry_out(group.comm, [transfers, comm = group.comm, stream = group.stream] {
    return end_group(comm, stream, transfers);
  });
}

ncclResult_t ncclSend(const void* data, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_to_group(__func__, send, data, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* data, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add_to_group(__func__, receive, data, count, type, peer, comm, stream);
}

ncclResult_t ncclAllReduce(const void* mine, void* total, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  if (count == 0) return ncclSuccess;
  require(operation == ncclSum && size_of(type) == 8, __func__, "only 64-bit sums are emulated");
  const auto sum = type == ncclFloat64 ? store_sum<double> : store_sum<std::uint64_t>;
  return begin_collective(
      __func__, comm, stream,
      all_to_all(__func__, all_reduce, mine, total, count * size_of(type), 0, type, comm, stream),
      [sum, comm, calls = std::make_shared<std::size_t>(count)](const Exchange& exchange) {
        sum(exchange, comm->size, ++*calls);
      });
}

ncclResult_t ncclAllGather(const void* mine, void* all, std::size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  if (count == 0) return ncclSuccess;
  const std::size_t bytes = count * size_of(type);
  return begin_collective(
      __func__, comm, stream,
      all_to_all(__func__, all_gather, mine, all, bytes, bytes, type, comm, stream),
      store_messages);
}
