#include "app/file_commands.hpp"
#include "app/report/sections.hpp"
#include "base/phrases.hpp"
#include "io/files/whole_file.hpp"

namespace echelon {

void report_command(const Communicator& comm, const ReportArguments& arguments, Log& log) {
  comm.agree([&] {
    if (!comm.is_root()) return;
    // `-o *.json` is one slip away, and would replace the first report.
    if (const auto ending = arguments.output.extension(); ending != ".html" && ending != ".htm") {
      throw bad_input("{}: the page's name must end in .html", arguments.output.string());
    }
    for (const auto& input : arguments.inputs) check_not_input(arguments.output, input);
    const std::string html = page::html_page(page::read_saved_runs(arguments.inputs));
    check_writable(arguments.output);
    write_whole_file(arguments.output, html);
  });
  print(log, "page",
        fmt::format("{}, of {}", arguments.output.string(),
                    counted(std::ssize(arguments.inputs), "run")));
}

}  // namespace echelon
