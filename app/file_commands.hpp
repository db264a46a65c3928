#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "comm/communicator.hpp"
#include "comm/index.hpp"
#include "io/matrix_file.hpp"

// The commands that work on files. Each is collective, and fails by throwing on every rank.
namespace echelon {

struct ConvertArguments {
  FileObject input;
  std::filesystem::path output;
};
void convert_command(const Communicator& comm, const ConvertArguments& arguments, Log& log);

struct GenerateArguments {
  std::string kind;
  GlobalIndex size = 0;
  std::filesystem::path output;
};
void generate_command(const Communicator& comm, const GenerateArguments& arguments, Log& log);

struct InfoArguments {
  FileObject input;
  bool json = false;
  std::filesystem::path spy;  // empty for no picture
};
void info_command(const Communicator& comm, const InfoArguments& arguments, Log& log);

struct CompareArguments {
  std::filesystem::path first;
  std::filesystem::path second;
  std::optional<double> rtol;
};
void compare_command(const Communicator& comm, const CompareArguments& arguments, Log& log);

struct ReportArguments {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
};
void report_command(const Communicator& comm, const ReportArguments& arguments, Log& log);

}  // namespace echelon
