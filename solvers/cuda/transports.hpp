#pragma once

#include <memory>
#include <string>

#include "base/log.hpp"
#include "comm/transport.hpp"
#include "solvers/backend/cuda_plugin.hpp"
#include "solvers/cuda/nccl_communicator.hpp"
#include "solvers/cuda/queue.hpp"

namespace echelon::gpu {

// MPI through pinned host memory. The host waits for the GPU at every exchange.
std::unique_ptr<Transport> make_staged_transport(const Communicator& comm, const Queue& queue);

// The host only enqueues. Collective.
std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm, Queue& queue,
                                               std::unique_ptr<NcclCommunicator> nccl);

struct Link {
  std::unique_ptr<Transport> transport;
  std::string name;     // "nccl", "mpi", or "none" for a lone rank that asked for neither
  bool blocks = false;  // whether the host waits in it, which rules out graphs
};

// The same choice on every rank, named in the log. Collective.
Link choose_link(const Communicator& comm, Queue& queue, Collectives wanted, const GpuClaim& claim,
                 Log& log);

}  // namespace echelon::gpu
