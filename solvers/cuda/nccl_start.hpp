#pragma once

#include "solvers/cuda/nccl_communicator.hpp"
#include "solvers/cuda/watchdog.hpp"

namespace echelon::gpu {

// Whether NCCL would take the current cards of any two ranks for one. It goes by host and PCI bus,
// which the MIG slices of a card have in common. Collective.
bool nccl_sees_a_card_twice(const Communicator& ranks);

// Connects the ranks, and tries a sum and a message. If that fails or hangs anywhere, all abort and
// throw the same error, and MPI can take over. Where NCCL holds a rank in a call, the watchdog ends
// the job instead. Collective.
void start_nccl(const Communicator& ranks, NcclCommunicator& nccl, Watchdog& watchdog,
                std::chrono::seconds timeout);

}  // namespace echelon::gpu
