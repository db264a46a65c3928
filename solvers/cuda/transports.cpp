#include "solvers/cuda/transports.hpp"

#include "solvers/cuda/nccl_start.hpp"

namespace echelon::gpu {
namespace {

Link over_mpi(const Communicator& comm, const Queue& queue, std::string name = "mpi") {
  Link link{nullptr, std::move(name), comm.size() > 1};
  comm.agree([&] { link.transport = make_staged_transport(comm, queue); });
  return link;
}

Error one_card_for_nccl(const GpuClaim& claim) {
  return machine_error("{}, which NCCL does not allow\n  {}, or use `cuda: {{collectives: mpi}}`",
                       claim.shared ? "ranks share a GPU" : "ranks have MIG slices of one GPU",
                       claim.shared ? "start one rank for each GPU" : "ask for whole GPUs");
}

Link over_nccl(const Communicator& comm, Queue& queue, Log& log) {
  std::unique_ptr<NcclCommunicator> nccl;
  // Starting NCCL waits for every rank, so all must be known to have it first.
  comm.agree([&] { nccl = std::make_unique<NcclCommunicator>(); });
  const std::string description = nccl->description();
  Link link{make_nccl_transport(comm, queue, std::move(nccl)), "nccl"};
  log.note(fmt::format("sums and halos go over {}", description));
  return link;
}

}  // namespace

Link choose_link(const Communicator& comm, Queue& queue, Collectives wanted, const GpuClaim& claim,
                 Log& log) {
  if (comm.size() == 1 && wanted != Collectives::nccl) {
    return over_mpi(comm, queue, wanted == Collectives::mpi ? "mpi" : "none");
  }
  std::string why;
  if (wanted != Collectives::mpi) {
    const bool refused = nccl_sees_a_card_twice(comm);
    const bool required =
        wanted == Collectives::nccl || (comm.any(nccl_library().is_chosen()) && !refused);
    try {
      comm.agree([&] {
        if (refused) throw one_card_for_nccl(claim);
      });
      return over_nccl(comm, queue, log);
    } catch (const Error& error) {
      if (required || !error.shared() || error.code() == ExitCode::stopped) throw;
      why = fmt::format(": {}", first_line(error));
    }
  }
  log.note(fmt::format("sums and halos go over MPI, through host memory{}", why));
  return over_mpi(comm, queue);
}

}  // namespace echelon::gpu
