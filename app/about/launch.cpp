#include "app/about/launch.hpp"

#include <cstdlib>

#include "base/phrases.hpp"
#include "comm/mpi_facts.hpp"
#include "options/keys/ucx_keys.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

// Such as "UCX_TLS=sm,self UCX_RNDV_THRESH=64k".
std::string ucx_variables_in_force() {
  std::string text;
  for (const UcxKey& key : ucx_keys) {
    const char* value = std::getenv(key.variable);
    if (value == nullptr) continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", key.variable, value);
  }
  return text;
}

}  // namespace

void apply_ucx_options(const UcxOptions& options) {
  for (const UcxKey& key : ucx_keys) {
    const std::string& value = options.*key.value;
    if (!value.empty()) setenv(key.variable, value.c_str(), 0);
  }
}

std::vector<Complaint> launch_complaints(int ranks) {
  std::vector<Complaint> complaints;
  const MessageLayer layer = message_layer();
  if (const std::string given = ucx_variables_in_force();
      !given.empty() && layer.is_known() && !layer.is_ucx()) {
    complaints.push_back(
        {fmt::format("MPI is not using UCX but {}, so it ignores {}", layer.name, given),
         "add `--mca pml ucx` to mpirun, and without InfiniBand also "
         "`--mca pml_ucx_tls any --mca pml_ucx_devices any`; under srun, set each as "
         "OMPI_MCA_NAME"});
  }
  const char* text = std::getenv("SLURM_NTASKS");
  if (const auto tasks = parse_integer(text == nullptr ? "" : text); tasks && *tasks != ranks) {
    complaints.push_back(
        {fmt::format("Slurm counts {}, but MPI has {}", counted(*tasks, "task"),
                     counted(ranks, "rank")),
         "unless that is meant, start Echelon with `srun --mpi=pmix`, or with the mpirun of the "
         "MPI that it was built with"});
  }
  return complaints;
}

void log_launch(const UcxOptions& options, int ranks, Log& log) {
  const MessageLayer layer = message_layer();
  const std::string settings = layer.is_ucx() ? ucx_variables_in_force() : "";
  print(log, "transport",
        fmt::format("{} in {}{}{}", layer.text(), mpi_library_name(),
                    settings.empty() ? "" : ", with ", settings));
  for (const UcxKey& key : ucx_keys) {
    const std::string& wanted = options.*key.value;
    const char* value = std::getenv(key.variable);
    if (wanted.empty() || value == nullptr || wanted == value) continue;
    log.note(fmt::format("{}={} from the environment wins over `ucx.{}: {}`", key.variable, value,
                         key.name, wanted));
  }
  for (const auto& [what, fix] : launch_complaints(ranks)) {
    log.warn(fmt::format("{}\n  {}", what, fix));
  }
}

}  // namespace echelon
