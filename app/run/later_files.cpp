#include "app/run/later_files.hpp"

#include <limits>
#include <set>

#include "app/run/sequence.hpp"
#include "io/case/case_file.hpp"
#include "io/formats/hdf5/survey.hpp"
#include "io/matrix_file.hpp"

namespace echelon {
namespace {

constexpr std::uintmax_t most_bytes_read_twice = std::uintmax_t{4} << 20U;

bool is_large_file(const std::filesystem::path& file) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(file, error);
  return !error && bytes > most_bytes_read_twice;
}

void check_later_file(const Communicator& comm, const InputFile& input) {
  Log silent;  // the step gives the notes
  if (comm.any(comm.is_root() && is_large_file(input.object.file))) {
    check_format(comm, input.object);
    survey_file(comm, input.object, input.is_matrix ? Wanted::matrix : Wanted::vectors,
                std::numeric_limits<Offset>::max(), silent);
  } else if (input.is_matrix) {
    read_matrix(comm, input.object, silent);
  } else {
    read_vectors(comm, input.object, silent);
  }
}

// All that the case says of it.
std::string later_file_identity(const InputFile& input) {
  Step step;
  step.matrix = GeneratedMatrix{};
  step.input = NamedVector::ones;
  if (input.is_matrix) {
    step.matrix = input.object;
  } else {
    step.input = input.object;
  }
  return resolved_step(step);
}

}  // namespace

void check_later_files(const Communicator& comm, const Case& settings) {
  std::set<std::string> seen;
  for (std::size_t index = 0; index < settings.steps.size(); ++index) {
    for (const InputFile& input : input_files(settings.steps[index])) {
      if (!seen.insert(later_file_identity(input)).second || index == 0) continue;
      try {
        check_later_file(comm, input);
      } catch (const Error& error) {
        throw in_step(error, settings, index);
      }
    }
  }
}

}  // namespace echelon
