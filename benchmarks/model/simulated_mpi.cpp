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

using Flag = std::shared_ptr<MessageEnd>;
using Channel = std::pair<int, int>;  // the tag, then the sender

struct Envelope {
  std::vector<char> bytes;
  Flag taken;
  Moment arrival;
  bool is_synchronous;
};

struct Posting {
  void* place;
  Flag filled;
  Moment posted;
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
  Timeline& timeline;
  std::vector<SimulatedRank> ranks;
  ucontext_t scheduler{};
  int current = 0;
  int in_collective = 0;
  int collectives_done = 0;
  int in_barrier = 0;
  Flag barrier_done = std::make_shared<MessageEnd>();
  std::map<MPI_Request, Flag> requests;
  std::intptr_t next_request = 1;

  SimulatedRank& me() { return ranks[current]; }
  int size() const { return static_cast<int>(ranks.size()); }
};

Simulation* simulation = nullptr;

// Stops the rank's clock while the simulation does its own work, and others have their turns.
class MpiCall {
 public:
  enum Kind { plain, poll };

  explicit MpiCall(Kind kind = plain) : polls_(kind == poll) {
    simulation->timeline.enter_mpi(simulation->current, polls_);
  }
  ~MpiCall() { simulation->timeline.leave_mpi(simulation->current, polls_); }
  MpiCall(const MpiCall&) = delete;
  MpiCall& operator=(const MpiCall&) = delete;

 private:
  bool polls_;
};

void give_way(std::function<bool()> until = {}) {
  SimulatedRank& me = simulation->me();
  me.may_go_on = std::move(until);
  swapcontext(&me.context, &simulation->scheduler);
}

MPI_Request request_for(Flag flag) {
  // A pointer in some libraries, and an integer in others.
  MPI_Request request{};
  const std::intptr_t number = simulation->next_request++;
  std::memcpy(static_cast<void*>(&request), &number, sizeof(MPI_Request));
  simulation->requests[request] = std::move(flag);
  return request;
}

void wait_for(std::span<MPI_Request> requests) {
  std::vector<MessageEnd> endings;
  endings.reserve(requests.size());
  for (MPI_Request& request : requests) {
    if (request == MPI_REQUEST_NULL) continue;
    const Flag flag =
        simulation->requests.extract(std::exchange(request, MPI_REQUEST_NULL)).mapped();
    if (!flag->is_known) give_way([&flag] { return flag->is_known; });
    endings.push_back(*flag);
  }
  simulation->timeline.wait(simulation->current, endings);
}

// The last rank to arrive does the work for all, on their operands.
void meet(void* operand, const std::function<void()>& work) {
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

// Each level of its tree passes so many bytes on.
void collective(void* operand, std::size_t bytes, const std::function<void()>& work) {
  meet(operand, [&] {
    work();
    simulation->timeline.collective(bytes);
  });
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

void deliver(const Envelope& envelope, std::span<const char> bytes, const Posting& posting) {
  std::copy_n(bytes.data(), bytes.size(), static_cast<char*>(posting.place));
  simulation->timeline.match(envelope.arrival, posting.posted, bytes.size(),
                             envelope.is_synchronous, *envelope.taken, *posting.filled);
}

// As strict as MPI allows: a rank that waits for it goes on only once the message has been taken.
MPI_Request send_to(int receiver, int tag, const void* data, std::size_t size,
                    bool is_synchronous) {
  simulation->me().peers.insert(receiver);
  SimulatedRank& other = simulation->ranks.at(receiver);
  const std::span bytes(static_cast<const char*>(data), size);
  const Flag taken = std::make_shared<MessageEnd>();
  Envelope envelope{
      {}, taken, simulation->timeline.send(simulation->current, size), is_synchronous};
  const auto posting = first_in(other.posted, tag, simulation->current);
  if (posting != other.posted.end()) {
    deliver(envelope, bytes, posting->second);
    other.posted.erase(posting);
  } else {
    envelope.bytes.assign(bytes.begin(), bytes.end());
    other.arrived.emplace(Channel{tag, simulation->current}, std::move(envelope));
  }
  return request_for(taken);
}

MPI_Request receive_from(int sender, int tag, void* place) {
  SimulatedRank& me = simulation->me();
  const Posting posting{place, std::make_shared<MessageEnd>(),
                        simulation->timeline.now(simulation->current)};
  const auto envelope = first_in(me.arrived, tag, sender);
  if (envelope != me.arrived.end()) {
    deliver(envelope->second, envelope->second.bytes, posting);
    me.arrived.erase(envelope);
  } else {
    me.posted.emplace(Channel{tag, sender}, posting);
  }
  return request_for(posting.filled);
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
  simulation->timeline.leave_mpi(simulation->current, false);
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

int run_simulated_ranks(Timeline& timeline, const std::function<void()>& work) {
  Simulation state{work, timeline, std::vector<SimulatedRank>(timeline.ranks())};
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

int run_simulated_ranks(int ranks, const std::function<void()>& work) {
  Timeline timeline(ranks);
  return run_simulated_ranks(timeline, work);
}

void end_simulated_phase(PhaseCost& cost) {
  const MpiCall call;
  meet(nullptr, [&] { cost = simulation->timeline.end_phase(); });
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
  const MpiCall call;
  collective(nullptr, 0, [] {});
  return MPI_SUCCESS;
}

int MPI_Ibarrier(MPI_Comm, MPI_Request* request) {
  const MpiCall call;
  *request = request_for(simulation->barrier_done);
  Moment& last = simulation->barrier_done->moment;
  last = later(last, simulation->timeline.now(simulation->current));
  if (++simulation->in_barrier < simulation->size()) return MPI_SUCCESS;
  simulation->in_barrier = 0;
  *simulation->barrier_done = {true, simulation->timeline.collective_from(last, 0)};
  simulation->barrier_done = std::make_shared<MessageEnd>();
  return MPI_SUCCESS;
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm) {
  const MpiCall call;
  const std::size_t bytes = bytes_of(count, type);
  collective(data, bytes, [&] { copy_to_all(simulation->ranks[root].operand, bytes); });
  return MPI_SUCCESS;
}

int MPI_Scan(const void* in, void* out, int count, MPI_Datatype type, MPI_Op how, MPI_Comm) {
  const MpiCall call;
  if (in != MPI_IN_PLACE) std::memcpy(out, in, bytes_of(count, type));
  collective(out, bytes_of(count, type), [&] { scan_operands(count, type, how); });
  return MPI_SUCCESS;
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op how, MPI_Comm) {
  const MpiCall call;
  const std::size_t bytes = bytes_of(count, type);
  if (in != MPI_IN_PLACE) std::memcpy(out, in, bytes);
  collective(out, bytes, [&] {
    scan_operands(count, type, how);
    copy_to_all(simulation->ranks.back().operand, bytes);
  });
  return MPI_SUCCESS;
}

int MPI_Allgather(const void* in, int count, MPI_Datatype type, void* out, int, MPI_Datatype,
                  MPI_Comm) {
  const MpiCall call;
  const std::size_t bytes = bytes_of(count, type);
  const std::size_t all_bytes = simulation->ranks.size() * bytes;
  std::memcpy(static_cast<char*>(out) + simulation->current * bytes, in, bytes);
  collective(out, all_bytes / std::max(simulation->timeline.tree_levels(), 1), [&] {
    for (std::size_t rank = 0; rank < simulation->ranks.size(); ++rank) {
      std::memmove(static_cast<char*>(out) + rank * bytes,
                   static_cast<char*>(simulation->ranks[rank].operand) + rank * bytes, bytes);
    }
    copy_to_all(out, all_bytes);
  });
  return MPI_SUCCESS;
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm,
               MPI_Request* request) {
  const MpiCall call;
  *request = send_to(to, tag, data, bytes_of(count, type), true);
  return MPI_SUCCESS;
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm,
              MPI_Request* request) {
  const MpiCall call;
  *request = send_to(to, tag, data, bytes_of(count, type), false);
  return MPI_SUCCESS;
}

int MPI_Irecv(void* data, int, MPI_Datatype, int from, int tag, MPI_Comm, MPI_Request* request) {
  const MpiCall call;
  *request = receive_from(from, tag, data);
  return MPI_SUCCESS;
}

int MPI_Recv(void* data, int, MPI_Datatype, int from, int tag, MPI_Comm, MPI_Status*) {
  const MpiCall call;
  MPI_Request request = receive_from(from, tag, data);
  wait_for({&request, 1});
  return MPI_SUCCESS;
}

int MPI_Iprobe(int from, int tag, MPI_Comm, int* found, MPI_Status* status) {
  const MpiCall call(MpiCall::poll);
  *found = probe(from, tag, status) ? 1 : 0;
  if (*found == 0) give_way();
  return MPI_SUCCESS;
}

int MPI_Probe(int from, int tag, MPI_Comm, MPI_Status* status) {
  const MpiCall call;
  if (!probe(from, tag, status)) give_way([=] { return probe(from, tag, status); });
  return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status* status, MPI_Datatype, int* count) {
  *count = status->MPI_ERROR;
  return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status*) {
  const MpiCall call;
  wait_for(std::span(requests, count));
  return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request requests[], int* ended, MPI_Status*) {
  const MpiCall call(MpiCall::poll);
  const auto has_ended = [](MPI_Request request) {
    return request == MPI_REQUEST_NULL || simulation->requests.at(request)->is_known;
  };
  *ended = std::all_of(requests, requests + count, has_ended) ? 1 : 0;
  if (*ended != 0) {
    wait_for(std::span(requests, count));
  } else {
    give_way();
  }
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request* request, int* ended, MPI_Status*) {
  return MPI_Testall(1, request, ended, MPI_STATUSES_IGNORE);
}
}
// NOLINTEND(readability-*)
