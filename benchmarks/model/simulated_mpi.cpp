#include "benchmarks/model/simulated_mpi.hpp"

#include <mpi.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/host_array.hpp"

namespace echelon {
namespace {

constexpr std::size_t stack_bytes = 256 << 10;

// Set when a transfer has ended.
using Flag = std::shared_ptr<bool>;
using Channel = std::pair<int, int>;  // the tag, then the sender

struct Envelope {
  std::vector<char> bytes;
  Flag taken;
};

struct Posting {
  void* place;
  Flag filled;
};

struct SimulatedRank {
  ucontext_t context{};
  HostArray<char> stack = HostArray<char>(stack_bytes);
  bool finished = false;
  std::function<bool()> may_go_on;  // empty if it is not waiting
  std::multimap<Channel, Envelope> arrived;
  std::multimap<Channel, Posting> posted;
  std::set<int> peers;
  void* operand = nullptr;  // of the collective under way
};

struct Simulation {
  const std::function<void()>& work;
  std::vector<SimulatedRank> ranks;
  ucontext_t scheduler{};
  int current = 0;
  int in_collective = 0;
  int collectives_done = 0;
  int in_barrier = 0;
  Flag barrier_done = std::make_shared<bool>(false);
  std::map<MPI_Request, Flag> requests;
  std::intptr_t next_request = 1;

  SimulatedRank& me() { return ranks[current]; }
  int size() const { return static_cast<int>(ranks.size()); }
};

Simulation* simulation = nullptr;

void give_way(std::function<bool()> until = {}) {
  SimulatedRank& me = simulation->me();
  me.may_go_on = std::move(until);
  swapcontext(&me.context, &simulation->scheduler);
}

void wait_for(const Flag& flag) {
  if (!*flag) give_way([&flag] { return *flag; });
}

MPI_Request request_for(Flag flag) {
  // A pointer in some libraries, and an integer in others.
  MPI_Request request{};
  const std::intptr_t number = simulation->next_request++;
  std::memcpy(static_cast<void*>(&request), &number, sizeof(MPI_Request));
  simulation->requests[request] = std::move(flag);
  return request;
}

// The last rank to arrive does the work for all, on their operands.
void collective(void* operand, const std::function<void()>& work) {
  simulation->me().operand = operand;
  const int number = simulation->collectives_done;
  if (++simulation->in_collective < simulation->size()) {
    give_way([number] { return simulation->collectives_done > number; });
    return;
  }
  work();
  simulation->in_collective = 0;
  ++simulation->collectives_done;
}

void copy_to_all(const void* from, std::size_t bytes) {
  for (const SimulatedRank& rank : simulation->ranks) std::memmove(rank.operand, from, bytes);
}

template <class T>
void scan_operands(int count, MPI_Op how) {
  for (int rank = 1; rank < simulation->size(); ++rank) {
    const auto* before = static_cast<const T*>(simulation->ranks[rank - 1].operand);
    auto* values = static_cast<T*>(simulation->ranks[rank].operand);
    std::transform(before, before + count, values, values, [how](T a, T b) {
      if (how == MPI_SUM) return a + b;
      return how == MPI_MIN ? std::min(a, b) : std::max(a, b);
    });
  }
}

void scan_operands(int count, MPI_Datatype type, MPI_Op how) {
  if (type == MPI_DOUBLE) return scan_operands<double>(count, how);
  if (type == MPI_UINT64_T) return scan_operands<std::uint64_t>(count, how);
  scan_operands<std::int64_t>(count, how);
}

// comm/ uses bytes, and three types of eight.
std::size_t bytes_of(int count, MPI_Datatype type) {
  return static_cast<std::size_t>(count) * (type == MPI_BYTE ? 1 : 8);
}

// The oldest of a channel, or of any with the tag.
template <class Queue>
auto first_in(Queue& queue, int tag, int sender) {
  const auto found = queue.lower_bound({tag, std::max(sender, 0)});
  const bool fits = found != queue.end() && found->first.first == tag &&
                    (sender == MPI_ANY_SOURCE || found->first.second == sender);
  return fits ? found : queue.end();
}

Flag send_to(int receiver, int tag, const void* data, std::size_t bytes) {
  simulation->me().peers.insert(receiver);
  SimulatedRank& other = simulation->ranks.at(receiver);
  const auto posting = first_in(other.posted, tag, simulation->current);
  Flag taken = std::make_shared<bool>(posting != other.posted.end());
  const auto* first = static_cast<const char*>(data);
  if (*taken) {
    std::copy_n(first, bytes, static_cast<char*>(posting->second.place));
    *posting->second.filled = true;
    other.posted.erase(posting);
  } else {
    other.arrived.emplace(Channel{tag, simulation->current},
                          Envelope{{first, first + bytes}, taken});
  }
  return taken;
}

Flag receive_from(int sender, int tag, void* place) {
  SimulatedRank& me = simulation->me();
  const auto envelope = first_in(me.arrived, tag, sender);
  Flag filled = std::make_shared<bool>(envelope != me.arrived.end());
  if (*filled) {
    std::ranges::copy(envelope->second.bytes, static_cast<char*>(place));
    *envelope->second.taken = true;
    me.arrived.erase(envelope);
  } else {
    me.posted.emplace(Channel{tag, sender}, Posting{place, filled});
  }
  return filled;
}

bool probe(int sender, int tag, MPI_Status* status) {
  SimulatedRank& me = simulation->me();
  const auto envelope = first_in(me.arrived, tag, sender);
  if (envelope == me.arrived.end()) return false;
  status->MPI_SOURCE = envelope->first.second;
  status->MPI_TAG = tag;
  status->MPI_ERROR = static_cast<int>(envelope->second.bytes.size());  // for MPI_Get_count
  return true;
}

void run_one_rank() {
  simulation->work();
  simulation->me().finished = true;
}

void prepare(SimulatedRank& rank) {
  getcontext(&rank.context);
  rank.context.uc_stack.ss_sp = rank.stack.data();
  rank.context.uc_stack.ss_size = stack_bytes;
  rank.context.uc_link = &simulation->scheduler;
  makecontext(&rank.context, run_one_rank, 0);
}

// False if no rank could go on.
bool give_each_a_turn() {
  bool ran = false;
  for (simulation->current = 0; simulation->current < simulation->size(); ++simulation->current) {
    SimulatedRank& rank = simulation->me();
    if (rank.finished || (rank.may_go_on && !rank.may_go_on())) continue;
    swapcontext(&simulation->scheduler, &rank.context);
    ran = true;
  }
  return ran;
}

}  // namespace

int run_simulated_ranks(int ranks, const std::function<void()>& work) {
  Simulation state{work, std::vector<SimulatedRank>(ranks)};
  simulation = &state;
  std::ranges::for_each(state.ranks, prepare);
  while (give_each_a_turn()) {
  }
  simulation = nullptr;
  std::size_t most_peers = 0;
  for (const SimulatedRank& rank : state.ranks) {
    if (!rank.finished) throw std::logic_error("the simulated ranks wait for each other");
    most_peers = std::max(most_peers, rank.peers.size());
  }
  return static_cast<int>(most_peers);
}

}  // namespace echelon

using namespace echelon;

// NOLINTBEGIN(readability-*): the names are MPI's, and each library has its own for the parameters
extern "C" {

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  *copy = comm;
  return MPI_SUCCESS;
}

int MPI_Comm_free(MPI_Comm*) { return MPI_SUCCESS; }

int MPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler) { return MPI_SUCCESS; }

int MPI_Finalized(int* finalised) {
  *finalised = 0;
  return MPI_SUCCESS;
}

// Only a guest or a failure needs these, and the model has neither.
int MPI_Error_string(int, char*, int*) { return MPI_ERR_OTHER; }
int MPI_Cancel(MPI_Request*) { return MPI_ERR_OTHER; }
int MPI_Request_free(MPI_Request*) { return MPI_ERR_OTHER; }
int MPI_Iallreduce(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request*) {
  return MPI_ERR_OTHER;
}

int MPI_Comm_rank(MPI_Comm, int* rank) {
  *rank = simulation->current;
  return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm, int* size) {
  *size = simulation->size();
  return MPI_SUCCESS;
}

int MPI_Barrier(MPI_Comm) {
  collective(nullptr, [] {});
  return MPI_SUCCESS;
}

int MPI_Ibarrier(MPI_Comm, MPI_Request* request) {
  *request = request_for(simulation->barrier_done);
  if (++simulation->in_barrier < simulation->size()) return MPI_SUCCESS;
  simulation->in_barrier = 0;
  *std::exchange(simulation->barrier_done, std::make_shared<bool>(false)) = true;
  return MPI_SUCCESS;
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm) {
  collective(data, [&] { copy_to_all(simulation->ranks[root].operand, bytes_of(count, type)); });
  return MPI_SUCCESS;
}

int MPI_Scan(const void* in, void* out, int count, MPI_Datatype type, MPI_Op how, MPI_Comm) {
  if (in != MPI_IN_PLACE) std::memcpy(out, in, bytes_of(count, type));
  collective(out, [&] { scan_operands(count, type, how); });
  return MPI_SUCCESS;
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op how,
                  MPI_Comm comm) {
  MPI_Scan(in, out, count, type, how, comm);
  return MPI_Bcast(out, count, type, simulation->size() - 1, comm);
}

int MPI_Allgather(const void* in, int count, MPI_Datatype type, void* out, int, MPI_Datatype,
                  MPI_Comm) {
  const std::size_t bytes = bytes_of(count, type);
  std::memcpy(static_cast<char*>(out) + simulation->current * bytes, in, bytes);
  collective(out, [&] {
    for (std::size_t rank = 0; rank < simulation->ranks.size(); ++rank) {
      std::memmove(static_cast<char*>(out) + rank * bytes,
                   static_cast<char*>(simulation->ranks[rank].operand) + rank * bytes, bytes);
    }
    copy_to_all(out, simulation->ranks.size() * bytes);
  });
  return MPI_SUCCESS;
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm,
               MPI_Request* request) {
  *request = request_for(send_to(to, tag, data, bytes_of(count, type)));
  return MPI_SUCCESS;
}

// As strict as MPI allows: it ends only once the message has been taken.
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return MPI_Issend(data, count, type, to, tag, comm, request);
}

int MPI_Irecv(void* data, int, MPI_Datatype, int from, int tag, MPI_Comm, MPI_Request* request) {
  *request = request_for(receive_from(from, tag, data));
  return MPI_SUCCESS;
}

int MPI_Recv(void* data, int, MPI_Datatype, int from, int tag, MPI_Comm, MPI_Status*) {
  wait_for(receive_from(from, tag, data));
  return MPI_SUCCESS;
}

int MPI_Iprobe(int from, int tag, MPI_Comm, int* found, MPI_Status* status) {
  *found = probe(from, tag, status) ? 1 : 0;
  if (*found == 0) give_way();
  return MPI_SUCCESS;
}

int MPI_Probe(int from, int tag, MPI_Comm, MPI_Status* status) {
  if (!probe(from, tag, status)) give_way([=] { return probe(from, tag, status); });
  return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status* status, MPI_Datatype, int* count) {
  *count = status->MPI_ERROR;
  return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status*) {
  for (int i = 0; i < count; ++i) {
    if (requests[i] == MPI_REQUEST_NULL) continue;
    wait_for(simulation->requests.extract(std::exchange(requests[i], MPI_REQUEST_NULL)).mapped());
  }
  return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request requests[], int* ended, MPI_Status*) {
  const auto has_ended = [](MPI_Request request) {
    return request == MPI_REQUEST_NULL || *simulation->requests.at(request);
  };
  *ended = std::all_of(requests, requests + count, has_ended) ? 1 : 0;
  if (*ended != 0) return MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  give_way();
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request* request, int* ended, MPI_Status*) {
  return MPI_Testall(1, request, ended, MPI_STATUSES_IGNORE);
}
}
// NOLINTEND(readability-*)
