#include "app/command_line.hpp"

#include <CLI/CLI.hpp>
#include <limits>
#include <memory>

#include "app/about/version.hpp"
#include "app/check_command.hpp"
#include "app/command_threads.hpp"
#include "app/doctor_command.hpp"
#include "app/file_commands.hpp"
#include "app/run/stopping/stop_requests.hpp"
#include "app/run_command.hpp"
#include "app/support_files.hpp"
#include "options/yaml/numbers.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon {
namespace {

Command printing(std::string text) {
  while (text.ends_with('\n')) text.pop_back();
  return {[text](const Communicator& /*comm*/, Log& log) { log.line(text); }};
}

Command failing(const Error& error) {
  return {[error](const Communicator& /*comm*/, Log& /*log*/) { throw error; }};
}

// A subcommand that, when it is the one given, sets `chosen` to call `work` with its arguments.
template <class Arguments>
Arguments& on_choice(CLI::App& subcommand, Command& chosen,
                     void (*work)(const Communicator&, const Arguments&, Log&)) {
  auto arguments = std::make_shared<Arguments>();
  subcommand.callback([&chosen, arguments, work] {
    chosen.run = [arguments, work](const Communicator& comm, Log& log) {
      const CommandThreads threads(comm, std::nullopt, log);
      work(comm, *arguments, log);
    };
  });
  return *arguments;
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& purpose,
                      const std::string& example) {
  return *app.add_subcommand(name, purpose)->footer("Example:\n  " + example);
}

std::shared_ptr<CaseRequest> add_case_options(CLI::App& command) {
  auto request = std::make_shared<CaseRequest>();
  command.add_option("CASE", request->file, "A YAML file")->required();
  command.add_option("--set", request->overrides, "Override or add a key; VALUE is YAML")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--output-dir", request->output_directory,
                  "Put the result, report and checkpoints here")
      ->type_name("DIR");
  return request;
}

void add_run(CLI::App& app, Command& chosen) {
  CLI::App& command =
      add_command(app, "run", "Multiply or solve as a case file says, and validate the result",
                  "mpirun -n 2 echelon run inputs/quickstart.yaml --set solver.rtol=1e-10");
  const auto request = add_case_options(command);
  command.add_flag("--quiet", chosen.quiet, "Print only warnings and errors");
  command.callback([&chosen, request] {
    catch_stop_signals();
    chosen.run = [loaded = load_case(*request)](const Communicator& comm, Log& log) {
      run_command(comm, loaded, log);
    };
  });
}

// CLI11 would read 010 as eight, and refuse 1e3.
std::string make_decimal(std::string& text) {
  const auto number = parse_integer(text);
  if (!number) return fmt::format("`{}` is not a whole number", text);
  text = std::to_string(*number);
  return "";
}

void add_check(CLI::App& app, Command& chosen) {
  CLI::App& command = add_command(
      app, "check", "Check a case and its files, and say what would run in how much memory",
      "echelon check inputs/quickstart.yaml --ranks 64");
  const auto request = add_case_options(command);
  auto ranks = std::make_shared<std::optional<int>>();
  command.add_option("--ranks", *ranks, "How many ranks the job will have")
      ->type_name("N")
      ->transform(CLI::Validator(make_decimal, ""))
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  command.callback([&chosen, request, ranks] {
    chosen.run = [loaded = load_case(*request), ranks](const Communicator& comm, Log& log) {
      // The case's `threads` is for the job's nodes, and this may be none of them.
      const CommandThreads threads(comm, std::nullopt, log);
      check_command(comm, loaded, *ranks, log);
    };
  });
}

template <class Kind, class Names>
void add_choice(CLI::App& command, const std::string& name, std::optional<Kind>& choice,
                const Names& names, const std::string& purpose) {
  std::vector<std::string> words;
  words.reserve(names.size());
  for (const auto& [word, kind] : names) words.emplace_back(word);
  const auto choose = [&choice, &names](const std::string& given) {
    for (const auto& [word, kind] : names) {
      if (word == given) choice = kind;
    }
  };
  command.add_option_function<std::string>(name, choose, purpose)
      ->type_name("WORD")
      ->check(CLI::IsMember(words));
}

void add_reading_options(CLI::App& command, FileObject& source) {
  add_choice(command, "--scalar", source.scalar, stored_scalar_names,
             "The type of the values, for a file that does not say");
  add_choice(command, "--symmetry", source.symmetry, stated_symmetry_names,
             "For a file that holds one triangle and does not say so");
}

void add_convert(CLI::App& app, Command& chosen) {
  CLI::App& command = add_command(app, "convert", "Write a matrix or vector as .h5 or .mtx",
                                  "echelon convert bcsstk17.mtx.gz bcsstk17.h5");
  auto& arguments = on_choice(command, chosen, convert_command);
  command.add_option("IN", arguments.input.file, "A file of any readable format")->required();
  command.add_option("OUT", arguments.output, "The new file, ending in .h5 or .mtx")->required();
  command.add_option("--path", arguments.input.path, "Which object of IN, if it holds several")
      ->type_name("GROUP");
  add_reading_options(command, arguments.input);
}

void add_generate(CLI::App& app, Command& chosen) {
  CLI::App& command = add_command(app, "generate", "Write a model problem, in parallel",
                                  "mpirun -n 2 echelon generate diffusion7 --size 64 diffusion.h5");
  auto& arguments = on_choice(command, chosen, generate_command);
  std::string kinds = "One of:";
  for (const GeneratorInfo& generator : generators()) {
    kinds += fmt::format("\n  {}: {}", generator.kind, generator.description);
  }
  kinds +=
      "\n  elasticity_modes: the rigid-body modes of elasticity, as vectors for `near_nullspace`";
  command.add_option("KIND", arguments.kind, kinds)->required();
  command.add_option("OUT", arguments.output, "The new file, ending in .h5 or .mtx")->required();
  command.add_option("--size", arguments.size, "Grid points along each side")
      ->type_name("N")
      ->transform(CLI::Validator(make_decimal, ""))
      ->required();
}

void add_info(CLI::App& app, Command& chosen) {
  CLI::App& command =
      add_command(app, "info", "Describe a matrix: size, symmetry, diagonal, bandwidth and levels",
                  "echelon info bcsstk17.mtx.gz --spy bcsstk17.svg");
  auto& arguments = on_choice(command, chosen, info_command);
  command.add_option("MATRIX", arguments.input.file, "A file of any readable format")->required();
  command.add_option("--path", arguments.input.path, "Which matrix, if the file holds several")
      ->type_name("GROUP");
  add_reading_options(command, arguments.input);
  command.add_flag("--json", arguments.json, "Print JSON");
  command.add_option("--spy", arguments.spy, "Draw where the nonzeros are")->type_name("FILE.svg");
}

void add_compare(CLI::App& app, Command& chosen) {
  CLI::App& command =
      add_command(app, "compare", "Check that two result files agree; exit 4 if they do not",
                  "echelon compare first/result.h5 second/result.h5 --rtol 1e-12");
  auto& arguments = on_choice(command, chosen, compare_command);
  command.add_option("A", arguments.first, "A result file")->required();
  command.add_option("B", arguments.second, "Another result file")->required();
  command
      .add_option("--rtol", arguments.rtol,
                  "Allow differences up to R times the largest entry, in place of equal bits")
      ->type_name("R");
}

void add_report(CLI::App& app, Command& chosen) {
  CLI::App& command =
      add_command(app, "report", "Draw the reports of one or more runs on one HTML page",
                  "echelon report cpu/case.report.json gpu/case.report.json -o runs.html");
  auto& arguments = on_choice(command, chosen, report_command);
  command.add_option("RUN", arguments.inputs, "Reports; the others are set against the first")
      ->required();
  command.add_option("-o,--output", arguments.output, "The page")
      ->type_name("FILE.html")
      ->required();
}

void add_doctor(CLI::App& app, Command& chosen) {
  CLI::App& command = add_command(
      app, "doctor", "Show what this machine offers, what is missing, and how to get it",
      "mpirun -n 2 echelon doctor --directory /scratch/me");
  auto arguments = std::make_shared<DoctorArguments>();
  CLI::Option* json = command.add_flag("--json", arguments->json, "Print JSON");
  command.add_flag("--env", arguments->env, "Print `export` lines for a job script")
      ->excludes(json);
  command
      .add_option("--directory", arguments->directory,
                  "Try the checkpoint engines here, and not in the working folder")
      ->type_name("DIR");
  command.callback([&chosen, arguments] { chosen.run = prepare_doctor(*arguments); });
}

std::vector<CommandWords> listed_commands(const CLI::App& app) {
  std::vector<CommandWords> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    CommandWords& words = commands.emplace_back(CommandWords{command->get_name()});
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) words.options.push_back("--" + name);
    }
  }
  return commands;
}

// For the build, and hidden from the help.
void add_support_files(CLI::App& app, Command& chosen) {
  CLI::App& command = *app.add_subcommand("write-support-files")->group("");
  auto folder = std::make_shared<std::filesystem::path>();
  command.add_option("FOLDER", *folder)->required();
  command.callback([&app, &chosen, folder] {
    write_support_files(*folder, listed_commands(app));
    chosen.is_done = true;
  });
}

Error usage_error(const CLI::App& app, std::string_view problem) {
  const auto given = app.get_subcommands();
  return bad_input("{}\n  see `echelon {}--help`", problem,
                   given.empty() ? "" : given.front()->get_name() + " ");
}

}  // namespace

Command parse_command_line(int argc, const char* const* argv) {
  Command chosen;
  CLI::App app("Echelon: sparse products, triangular solves and linear solves across MPI ranks",
               "echelon");
  app.footer("Example:\n  mpirun -n 2 echelon run inputs/quickstart.yaml");
  app.set_version_flag("--version", build_description, "Print the version, commit and libraries");
  app.require_subcommand(0, 1);
  add_run(app, chosen);
  add_check(app, chosen);
  add_convert(app, chosen);
  add_generate(app, chosen);
  add_info(app, chosen);
  add_compare(app, chosen);
  add_report(app, chosen);
  add_doctor(app, chosen);
  add_support_files(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return printing(app.help());
  } catch (const CLI::CallForVersion& request) {
    return printing(request.what());
  } catch (const CLI::ParseError& error) {
    return failing(usage_error(app, error.what()));
  } catch (...) {
    return failing(current_error());
  }
  return chosen.run || chosen.is_done ? chosen : failing(usage_error(app, "no command was given"));
}

}  // namespace echelon
