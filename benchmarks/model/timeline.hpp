#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "solvers/distributed/sweep_model.hpp"

// The clocks of simulated ranks. Computing advances a rank's clock by the processor time that it
// took here, and communication by what the assumed network would take.
namespace echelon {

// A time, with the chain of work and messages that leads to it.
struct Moment {
  double seconds = 0;
  double computing = 0;  // the part that was not spent on the network
  int last_mark = -1;

  Moment after(double wait) const { return {seconds + wait, computing, last_mark}; }
};

inline Moment later(const Moment& a, const Moment& b) { return a.seconds < b.seconds ? b : a; }

// When a transfer or a barrier ends for one rank.
struct MessageEnd {
  bool is_known = false;
  Moment moment;
  std::size_t bytes_in = 0;
};

// Return addresses, innermost first.
using CallStack = std::vector<void*>;

struct SiteCost {
  double on_path = 0;         // since the site before it on the critical path
  double mean_computing = 0;  // of a rank
};

// Of a phase that all ranks begin together.
struct PhaseCost {
  double seconds = 0;         // the critical path
  double computing = 0;       // on that path
  double mean_computing = 0;  // of a rank
  std::int64_t messages = 0;  // of all ranks
  std::int64_t collectives = 0;
  std::map<CallStack, SiteCost> sites;  // by the call of MPI that ended the computing
};

// The same work may be run on it again. Each stretch between two calls of MPI then counts with its
// shortest time, for otherwise the critical path would collect every rank's interruptions.
class Timeline {
 public:
  explicit Timeline(int ranks, const AssumedMachine& machine = {});

  int ranks() const { return static_cast<int>(clocks_.size()); }
  void start_run(bool finds_sites);

  // Between these two the rank computes. What little it does between two polls is only waiting.
  void leave_mpi(int rank, bool polled);
  void enter_mpi(int rank, bool polls);

  const Moment& now(int rank) const { return clocks_[rank].now; }
  // Returns when the message can have arrived.
  Moment send(int rank, std::size_t bytes);
  // Gives a message's send and receive their endings.
  void match(Moment arrival, Moment posted, std::size_t bytes, bool is_synchronous,
             MessageEnd& send, MessageEnd& receive) const;
  void wait(int rank, std::span<MessageEnd> endings);

  // When a collective ends that the last rank has entered at `start`. It is a tree, each level of
  // which passes so many bytes on.
  Moment collective_from(Moment start, std::size_t bytes);
  // A collective that all ranks are in now.
  void collective(std::size_t bytes);
  int tree_levels() const;

  // Sets all clocks back to 0.
  PhaseCost end_phase();

 private:
  struct Clock {
    Moment now;
    double link_free = 0;
    double left_mpi = 0;  // in processor time
    bool polled = false;
    std::vector<float> stretches;
    std::size_t next_stretch = 0;
  };
  // The end of a long stretch.
  struct Mark {
    int previous;
    double seconds;
    SiteCost* site;
  };

  double processor_seconds();
  double on_wire(std::size_t bytes) const;
  Moment latest() const;
  void mark(Moment& now, double stretch);

  AssumedMachine machine_;
  std::vector<Clock> clocks_;
  bool finds_sites_ = false;
  PhaseCost phase_;
  std::vector<Mark> marks_;
  double last_wall_ = 0;
  double descheduled_ = 0;
};

}  // namespace echelon
