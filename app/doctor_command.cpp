#include "app/doctor_command.hpp"

#include "app/doctor/examinations.hpp"
#include "app/doctor/job.hpp"
#include "app/doctor/printing.hpp"
#include "comm/threading/rank_threads.hpp"

namespace echelon {
namespace {

void doctor_command(const Communicator& comm, const DoctorArguments& arguments,
                    const doctor::Findings& of_ucx, Log& log) {
  doctor::Findings findings;
  doctor::examine_cpu(findings);
  const RankThreads threads(comm, std::nullopt);
  if (!threads.warning().empty()) findings.complain(machine_error("{}", threads.warning()));
  doctor::examine_mpi(comm, findings);
  findings.parts.update(of_ucx.parts);
  std::ranges::copy(of_ucx.complaints, std::back_inserter(findings.complaints));
  doctor::examine_hdf5(findings);
  doctor::examine_async_io(arguments.directory, findings);
  doctor::examine_sharing(comm, arguments.directory, findings);
  const std::optional<GpuCard> card = doctor::examine_cuda(comm, findings);
  doctor::examine_cusparse(findings);
  doctor::examine_nccl(findings);

  const doctor::Json answer =
      doctor::examine_job(comm, findings, doctor::own_place(card, threads.count()));
  if (!comm.is_root()) return;
  if (arguments.json) {
    log.line(doctor::to_text(answer, 1));
  } else if (arguments.env) {
    doctor::print_exports(answer, log);
  } else {
    doctor::print_answer(answer, log);
  }
}

}  // namespace

std::function<void(const Communicator&, Log&)> prepare_doctor(const DoctorArguments& arguments) {
  doctor::Findings of_ucx = doctor::examine_ucx();
  // MPI's own UCX would otherwise write its warnings into the answer.
  setenv("UCX_LOG_FILE", "stderr", 0);
  return [arguments, of_ucx = std::move(of_ucx)](const Communicator& comm, Log& log) {
    doctor_command(comm, arguments, of_ucx, log);
  };
}

}  // namespace echelon
