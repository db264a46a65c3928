#pragma once

#include <mpi.h>

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/error.hpp"

namespace echelon {

enum class Combine { sum, min, max };
enum class NumberKind { signed_integer, unsigned_integer, real };

MPI_Op mpi_operation(Combine how);
MPI_Datatype mpi_type(NumberKind kind);

// A reduction of numbers of eight bytes, or a barrier if there are none.
struct Collective {
  int count = 0;
  Combine how = Combine::sum;
  NumberKind kind = NumberKind::signed_integer;
};

struct Transfers {
  std::vector<MPI_Request> sends;
  std::vector<MPI_Request> receives;
};

// Brings all ranks out of a failure that only some of them had, without ending the job.
//
// No rank blocks in MPI unless the others are sure to come: it polls, and calls `listen`. A rank
// that has failed sends the others a notice. They cancel their receives, complete the one
// collective that can be under way, and throw its error. Messages may be left over, so the
// communicator is broken from then on. Ranks that all fail together need no notice, and go on.
class Recovery {
 public:
  Recovery(MPI_Comm work, MPI_Comm failures, int rank, int size)
      : work_(work), failures_(failures), rank_(rank), size_(size) {}

  // One at a time. `values` must last until it is done or `listen` has thrown.
  void start(Collective collective, void* values);
  bool collective_is_done();

  void watch(Transfers& transfers) { watched_.insert(&transfers); }
  void forget(Transfers& transfers) { watched_.erase(&transfers); }

  // Throws if the communicator is broken, or another rank has failed.
  void listen();
  void throw_if_broken();
  // For a rank that is failing, before the memory of its transfers goes. `share` must follow.
  void abandon_transfers();
  // The error that all ranks now have.
  Error share(const Error& error);
  bool is_broken() const { return broken_; }

 private:
  enum class Cause { own_failure, own_transfers, notice };

  void meet(Cause cause);
  bool cancel_receives();
  void catch_up_with(Collective collective);
  Error settle(const Error* own);

  MPI_Comm work_;
  MPI_Comm failures_;
  int rank_;
  int size_;
  std::set<Transfers*> watched_;
  MPI_Request pending_ = MPI_REQUEST_NULL;
  Collective latest_;
  std::int64_t started_ = 0;  // collectives
  bool met_ = false;          // and not yet settled
  bool broken_ = false;
  std::optional<Error> verdict_;  // of a broken communicator
};

}  // namespace echelon
