#include "app/file_commands.hpp"
#include "base/terminal.hpp"
#include "io/files/whole_file.hpp"
#include "io/matrix_file.hpp"

namespace echelon {

void convert_command(const Communicator& comm, const ConvertArguments& arguments, Log& log) {
  comm.agree([&] {
    if (comm.is_root()) check_not_input(arguments.output, arguments.input.file);
  });
  check_output(comm, arguments.output);
  const FileContent content = read_content(comm, arguments.input, log);
  if (output_is_terminal()) log.status("writing");
  write_content(comm, arguments.output, content);
  log.line(fmt::format("wrote {}: {}", arguments.output.string(), describe_content(comm, content)));
}

}  // namespace echelon
