#include "base/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace echelon {
namespace {

// Empty when it cannot be told.
std::string output_of(int process) {
  std::error_code unknown;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", process), unknown);
}

int parent_of(int process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  int parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:") status >> parent;
  }
  return parent;
}

// mpirun gives its ranks a pseudo-terminal even in a batch job, so what counts is where mpirun
// itself writes. It is the nearest ancestor whose output is not ours.
bool launcher_writes_to_terminal() {
  const std::string ours = output_of(getpid());
  for (int process = getppid(); process > 0; process = parent_of(process)) {
    const std::string theirs = output_of(process);
    if (theirs != ours) return theirs.starts_with("/dev/pts/") || theirs.starts_with("/dev/tty");
  }
  return false;
}

}  // namespace

bool output_is_terminal() {
  const char* kind = std::getenv("TERM");
  if (isatty(STDOUT_FILENO) == 0 || kind == nullptr || std::string_view(kind) == "dumb") {
    return false;
  }
  return std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr || launcher_writes_to_terminal();
}

int terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace echelon
