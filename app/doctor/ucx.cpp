#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <sstream>

#include "app/doctor/examinations.hpp"
#include "options/keys/ucx_keys.hpp"

// UCX runs in a child process, since it prints to standard output, takes over signals, and may be
// another version than the one that MPI is about to load.
namespace echelon::doctor {
namespace {

constexpr unsigned ucx_patience_seconds = 30;
constexpr const char* ucx_advice =
    "unset UCX_TLS and UCX_NET_DEVICES, run the doctor again, and choose among the transports and "
    "devices that it then lists";

// A file in memory, which a child process shares.
class MemoryFile {
 public:
  MemoryFile() : stream_(fdopen(memfd_create("ucx", 0), "w+"), std::fclose) {
    if (!stream_) throw machine_error("UCX cannot be examined: {}", std::strerror(errno));
  }

  std::FILE* stream() const { return stream_.get(); }
  std::string text() const {
    std::fflush(stream());
    std::string text;
    std::array<char, 4096> piece{};
    for (ssize_t count = 0;
         (count = pread(fileno(stream()), piece.data(), piece.size(), std::ssize(text))) > 0;) {
      text.append(piece.data(), count);
    }
    return text;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
};

// The start of ucp_params_t. UCX reads only the fields that the mask names.
struct UcpParameters {
  std::uint64_t field_mask = 1;  // UCP_PARAM_FIELD_FEATURES
  std::uint64_t features = 1;    // UCP_FEATURE_TAG, which MPI uses
  std::array<std::uint64_t, 32> unused{};
};

// UCX's statuses are one byte wide.
using UcsStatus = std::int8_t;

void add_ucx_settings(const Library& ucp, const void* config, Json& ucx) {
  constexpr int print_values = 1;  // UCS_CONFIG_PRINT_CONFIG
  const MemoryFile listing;
  ucp.function<void(const void*, std::FILE*, const char*, int)>("ucp_config_print")(
      config, listing.stream(), "", print_values);
  std::istringstream lines(listing.text());
  for (std::string line; std::getline(lines, line);) {
    for (const UcxKey& key : ucx_keys) {
      const std::string start = fmt::format("{}=", key.variable);
      if (line.starts_with(start)) ucx[std::string(key.name)] = line.substr(start.size());
    }
  }
}

// From lines such as "#  resource 1  :  md 1  dev 1  flags -- tcp/eth0".
void add_ucx_resources(const Library& ucp, void* context, Json& ucx) {
  const MemoryFile listing;
  ucp.function<void(void*, std::FILE*)>("ucp_context_print_info")(context, listing.stream());
  std::set<std::string> transports;
  std::set<std::string> devices;
  std::istringstream lines(listing.text());
  for (std::string line; std::getline(lines, line);) {
    const std::string last_word = line.substr(line.rfind(' ') + 1);
    const std::size_t slash = last_word.find('/');
    if (line.find(" resource ") == std::string::npos || slash == std::string::npos) continue;
    transports.insert(last_word.substr(0, slash));
    devices.insert(last_word.substr(slash + 1));
  }
  ucx["transports"] = transports;
  ucx["devices"] = devices;
}

// The process ends next, so nothing is released.
void start_ucx(Findings& findings) {
  const Library ucp(ucx_library());
  Json& ucx = findings.present("ucx", ucp, ucp.function<const char*()>("ucp_get_version_string")());
  const auto check = [&](UcsStatus status, std::string_view failure, std::string_view advice) {
    if (status == 0) return;
    throw machine_error("UCX {}: {}\n  {}", failure,
                        ucp.function<const char*(UcsStatus)>("ucs_status_string")(status), advice);
  };
  void* config = nullptr;
  check(ucp.function<UcsStatus(const char*, const char*, void**)>("ucp_config_read")(
            nullptr, nullptr, &config),
        "refuses its settings", "correct or unset the UCX_ variable that its message names");
  add_ucx_settings(ucp, config, ucx);

  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp.function<void(unsigned*, unsigned*, unsigned*)>("ucp_get_version")(&major, &minor, &release);
  const UcpParameters parameters;
  void* context = nullptr;
  check(ucp.function<UcsStatus(unsigned, unsigned, const UcpParameters*, const void*, void**)>(
            "ucp_init_version")(major, minor, &parameters, config, &context),
        "does not start", ucx_advice);
  add_ucx_resources(ucp, context, ucx);
}

[[noreturn]] void answer_as_child(const MemoryFile& answer, const MemoryFile& messages) {
  alarm(ucx_patience_seconds);
  dup2(fileno(messages.stream()), STDOUT_FILENO);
  dup2(fileno(messages.stream()), STDERR_FILENO);
  setenv("UCX_LOG_LEVEL", "warn", 1);
  unsetenv("UCX_LOG_FILE");
  Findings findings;
  try {
    start_ucx(findings);
  } catch (...) {
    findings.absent("ucx", current_error(), false);
  }
  std::fputs(to_text(findings.parts).c_str(), answer.stream());
  std::fflush(nullptr);
  _exit(0);
}

// Its warnings and errors, without the time and place in front of each.
std::vector<std::string> ucx_messages(const std::string& log) {
  std::vector<std::string> messages;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    for (const std::string_view level : {" WARN  ", " ERROR "}) {
      const std::size_t place = line.find(level);
      if (place != std::string::npos) messages.push_back(line.substr(place + level.size()));
    }
  }
  return messages;
}

void ask_child(Findings& findings) {
  const MemoryFile answer;
  const MemoryFile messages;
  const pid_t child = fork();
  if (child < 0) throw machine_error("UCX cannot be examined: {}", std::strerror(errno));
  if (child == 0) answer_as_child(answer, messages);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

  const Json parts = Json::parse(answer.text(), nullptr, false);
  if (parts.is_discarded()) {
    throw machine_error("UCX crashes or hangs as it starts ({})\n  {}\n  or set {} to another one",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no answer",
                        ucx_library().install, ucx_library().variable);
  }
  findings.parts = parts;
  for (const std::string& message : ucx_messages(messages.text())) {
    findings.complaints.push_back({"UCX says: " + message, ucx_advice});
  }
  const Json& ucx = parts["ucx"];
  if (ucx.contains("hint") && (ucx.contains("path") || ucx_library().is_chosen())) {
    findings.complain(Error(ExitCode::machine, ucx["hint"].get<std::string>()));
  }
}

}  // namespace

Findings examine_ucx() {
  Findings findings;
  try {
    ask_child(findings);
  } catch (const Error& error) {
    findings.absent("ucx", error, true);
  }
  return findings;
}

}  // namespace echelon::doctor
