#include "app/run/forecast.hpp"

#include <limits>

#include "io/formats/hdf5/survey.hpp"
#include "solvers/generators/generators.hpp"

namespace echelon {
namespace {

constexpr double unknown_size = std::numeric_limits<double>::infinity();
// Such as a hundred iterations, each with a product and two triangular solves.
constexpr double passes_of_a_solve = 300;
// Few, as in a compressed file, since a GPU that is started in vain costs less than one left idle.
constexpr double file_bytes_of_a_number = 4;

std::optional<Survey> header_of(const Communicator& comm, const FileObject& source, Wanted wanted) {
  Log silent;
  return survey_file(comm, source, wanted, std::numeric_limits<Offset>::max(), silent);
}

double bytes_in(const Communicator& comm, const FileObject& stored) {
  double bytes = unknown_size;
  if (comm.is_root()) {
    std::error_code no_size;  // as of a pipe, or of the name that hypre's parts share
    const std::uintmax_t size = std::filesystem::file_size(stored.file, no_size);
    if (!no_size) bytes = static_cast<double>(size);
  }
  comm.broadcast(bytes);
  return bytes;
}

double foreseen_nonzeros(const Communicator& comm, const MatrixSource& source) {
  if (const auto* table = std::get_if<Table>(&source)) {
    return static_cast<double>(table->entries.size());
  }
  if (const auto* model = std::get_if<GeneratedMatrix>(&source)) {
    Offset nonzeros = 0;
    comm.agree([&] { nonzeros = generated_size(model->kind, model->size).nonzeros; });
    return static_cast<double>(nonzeros);
  }
  const auto& stored = std::get<FileObject>(source);
  if (const std::optional<Survey> header = header_of(comm, stored, Wanted::matrix)) {
    return static_cast<double>(header->entries);
  }
  return bytes_in(comm, stored) / file_bytes_of_a_number;
}

struct ForeseenVectors {
  GlobalIndex count = 1;
  // Of a file without a header, which may hold many vectors. A pass has work for each.
  double numbers = 0;
};

ForeseenVectors foreseen_vectors(const Communicator& comm, const VectorSource& source,
                                 GlobalIndex previous) {
  if (const auto* table = std::get_if<Table>(&source)) return {table->columns};
  if (const auto* random = std::get_if<RandomVectors>(&source)) return {random->columns};
  if (const auto* stored = std::get_if<FileObject>(&source)) {
    const std::optional<Survey> header = header_of(comm, *stored, Wanted::vectors);
    if (header) return {std::min(header->rows, header->columns)};
    return {1, bytes_in(comm, *stored) / file_bytes_of_a_number};
  }
  return {is_previous(source) ? previous : 1};
}

}  // namespace

std::vector<MatrixPasses> forecast_steps(const Communicator& comm, const Case& settings) {
  std::vector<MatrixPasses> steps;
  steps.reserve(settings.steps.size());
  GlobalIndex vectors = 1;
  try {
    for (const Step& step : settings.steps) {
      const ForeseenVectors input = foreseen_vectors(comm, step.input, vectors);
      vectors = std::max<GlobalIndex>(input.count, 1);
      const double passes = step.operation == Operation::solve ? passes_of_a_solve : 1;
      const double entries = std::max(
          foreseen_nonzeros(comm, step.matrix) * static_cast<double>(vectors), input.numbers);
      steps.push_back({entries, passes * static_cast<double>(step.repeat)});
    }
  } catch (const Error& error) {
    if (!error.shared() || error.code() != ExitCode::bad_input) throw;
    steps.push_back({unknown_size, 1});
  }
  return steps;
}

}  // namespace echelon
