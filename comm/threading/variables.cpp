#include "comm/threading/variables.hpp"

#include <cctype>
#include <cstdlib>
#include <sstream>

namespace echelon {
namespace {

std::istringstream variable_text(const char* name) {
  const char* text = std::getenv(name);
  return std::istringstream(text == nullptr ? "" : text);
}

// The list is such as "4(x2),3": two nodes with four tasks, and then one with three.
std::optional<int> slurm_tasks_on_node() {
  int node = count_in_variable("SLURM_NODEID").value_or(0);
  std::istringstream list = variable_text("SLURM_STEP_TASKS_PER_NODE");
  for (std::string entry; std::getline(list, entry, ',');) {
    std::istringstream words(entry);
    int tasks = 0;
    int nodes = 0;
    if (!(words >> tasks) || tasks < 1) break;
    if (!(words.ignore(2) >> nodes) || nodes < 1) nodes = 1;
    if (node < nodes) return tasks;
    node -= nodes;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> count_in_variable(const char* name) {
  std::istringstream text = variable_text(name);
  int count = 0;
  char next = ',';
  if (!(text >> count) || count < 1) return std::nullopt;
  text >> next;
  return next == ',' ? std::optional(count) : std::nullopt;
}

std::optional<int> launched_on_node() {
  // Slurm comes last, since under mpirun its tasks are mpirun's daemons.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                           "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE"}) {
    if (const std::optional<int> ranks = count_in_variable(name)) return ranks;
  }
  return slurm_tasks_on_node();
}

std::optional<std::size_t> openmp_stack_bytes() {
  for (const char* name : {"OMP_STACKSIZE", "GOMP_STACKSIZE"}) {
    std::istringstream text = variable_text(name);
    std::size_t size = 0;
    unsigned char unit = 'k';
    if (!(text >> size)) continue;
    text >> unit;
    const std::size_t power = std::string_view("bkmg").find(static_cast<char>(std::tolower(unit)));
    if (power != std::string_view::npos) return size << (10 * power);
  }
  return std::nullopt;
}

}  // namespace echelon
