#include "solvers/cuda/transports.hpp"

namespace echelon::gpu {
namespace {

Link over_mpi(const Communicator& comm, const Queue& queue, std::string name = "mpi") {
  Link link{nullptr, std::move(name), comm.size() > 1};
  comm.agree([&] { link.transport = make_staged_transport(comm, queue); });
  return link;
}

Link over_nccl(const Communicator& comm, Queue& queue, bool cards_shared, Log& log) {
  std::unique_ptr<const NcclApi> nccl;
  // Starting NCCL waits for every rank, so all must be known to have it first.
  comm.agree([&] {
    if (cards_shared) {
      throw machine_error(
          "ranks share a GPU, which NCCL does not allow\n"
          "  start one rank for each GPU, or use `cuda: {{collectives: mpi}}`");
    }
    nccl = std::make_unique<const NcclApi>();
  });
  const std::string description = nccl->description();
  Link link{make_nccl_transport(comm, queue, std::move(nccl)), "nccl"};
  log.note(fmt::format("sums and halos go over {}", description));
  return link;
}

}  // namespace

Link choose_link(const Communicator& comm, Queue& queue, Collectives wanted, const GpuClaim& claim,
                 Log& log) {
  const bool cards_shared = claim.shared;
  if (wanted == Collectives::nccl) return over_nccl(comm, queue, cards_shared, log);
  if (comm.size() == 1) return over_mpi(comm, queue, wanted == Collectives::mpi ? "mpi" : "none");
  std::string why;
  if (wanted == Collectives::automatic) {
    const bool nccl_was_chosen = comm.any(nccl_library().is_chosen()) && !cards_shared;
    try {
      return over_nccl(comm, queue, cards_shared, log);
    } catch (const Error& error) {
      if (nccl_was_chosen || !error.shared()) throw;
      why = fmt::format(": {}", first_line(error));
    }
  }
  log.note(fmt::format("sums and halos go over MPI, through host memory{}", why));
  return over_mpi(comm, queue);
}

}  // namespace echelon::gpu
