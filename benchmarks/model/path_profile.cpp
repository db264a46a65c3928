#include "benchmarks/model/path_profile.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <regex>
#include <string>

#include "base/error.hpp"

namespace echelon {
namespace {

constexpr double least_printed_share = 0.01;

// Without namespaces, template arguments and parameters. Empty for what only passes a call on.
std::string short_name(std::string name) {
  static const std::regex innermost(R"(<[^<>]*>|\([^()]*\)|echelon::|multigrid::|\[.*\]| const)");
  static const std::regex plumbing(
      "std::|lambda|MPI_|Timeline|MpiCall|Communicator::|Requests::|run_one_rank|_by_default|\\?");
  for (std::string longer; longer != name;) {
    longer = std::exchange(name, std::regex_replace(name, innermost, ""));
  }
  name = name.substr(0, name.find_last_not_of(" \n") + 1);
  name = name.substr(name.rfind(' ') + 1);
  return std::regex_search(name, plumbing) ? "" : name.substr(name.find_first_not_of(':'));
}

std::uintptr_t program_load_address() {
  std::uintptr_t address = 0;
  const auto take_first = [](dl_phdr_info* object, std::size_t /*size*/, void* place) {
    *static_cast<std::uintptr_t*>(place) = object->dlpi_addr;
    return 1;
  };
  dl_iterate_phdr(take_first, &address);
  return address;
}

// The symbols are hidden from dladdr.
std::map<void*, std::string> names_in(const PhaseCost& cost) {
  const std::uintptr_t base = program_load_address();
  std::map<void*, std::string> names;
  for (const auto& [stack, site] : cost.sites) {
    for (void* const address : stack) names[address];
  }
  std::string command = fmt::format("addr2line -f -C -e /proc/{}/exe", getpid());
  for (const auto& [address, name] : names) {
    command += fmt::format(" {:x}", reinterpret_cast<std::uintptr_t>(address) - 1 - base);
  }
  command += " </dev/null";
  const auto close = [](std::FILE* pipe) { pclose(pipe); };
  // NOLINTNEXTLINE(bugprone-command-processor): its arguments are numbers
  const std::unique_ptr<std::FILE, decltype(close)> lines(popen(command.c_str(), "r"));
  const auto next_line = [&] {
    std::string line(1 << 16, '\0');
    if (!lines || std::fgets(line.data(), static_cast<int>(line.size()), lines.get()) == nullptr) {
      throw machine_error("`--profile` needs `addr2line`\n  install binutils");
    }
    return line.substr(0, line.find('\0'));
  };
  for (auto& [address, name] : names) {
    name = short_name(next_line());
    next_line();  // the place in the source
  }
  return names;
}

struct CallTree {
  std::string name;
  SiteCost cost;
  std::vector<CallTree> callees;

  CallTree& callee(const std::string& called) {
    const auto found = std::ranges::find(callees, called, &CallTree::name);
    return found != callees.end() ? *found : callees.emplace_back(CallTree{called});
  }

  void print_callees(int depth, double least) {
    std::ranges::sort(callees, {}, [](const CallTree& tree) { return -tree.cost.on_path; });
    for (CallTree& tree : callees) {
      if (tree.cost.on_path < least) break;
      fmt::print(stderr, "{:9.2f} {:9.2f}  {:{}}{}\n", 1e3 * tree.cost.on_path,
                 1e3 * tree.cost.mean_computing, "", 2 * depth, tree.name);
      tree.print_callees(depth + 1, least);
    }
  }
};

}  // namespace

void print_path_profile(std::string_view title, const PhaseCost& cost) {
  const std::map<void*, std::string> names = names_in(cost);
  CallTree root;
  for (const auto& [stack, site] : cost.sites) {
    CallTree* tree = &root;
    for (auto address = stack.rbegin(); address != stack.rend(); ++address) {
      const std::string& name = names.at(*address);
      if (name.empty()) continue;
      tree = &tree->callee(name);
      tree->cost.on_path += site.on_path;
      tree->cost.mean_computing += site.mean_computing;
    }
  }
  fmt::print(stderr, " path, ms  mean, ms\n{:9.2f} {:9.2f}  {}\n", 1e3 * cost.seconds,
             1e3 * cost.mean_computing, title);
  root.print_callees(1, least_printed_share * cost.seconds);
}

}  // namespace echelon
