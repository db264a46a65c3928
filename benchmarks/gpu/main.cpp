// Times products and triangular solves by the card's clock: the native kernels beside cuSPARSE,
// other builds of the plugin and a plain copy. With 0 rounds each runs just once, for a profiler.

#include <algorithm>
#include <cmath>

#include "benchmarks/gpu/heat.hpp"
#include "comm/threading/rank_threads.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/open_device.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon::benchmark {
namespace {

struct Model {
  std::string kind;
  GlobalIndex size;
};

struct Request {
  int rounds = 0;
  std::vector<Model> models;
  Rivals rivals;
};

Error usage() {
  return bad_input(
      "usage: gpu_benchmark ROUNDS KIND:SIZE... [--no-cusparse] [--variant PLUGIN]...");
}

int count_in(const std::string& text) {
  if (text.empty() || text.size() > 6 || text.find_first_not_of("0123456789") != text.npos) {
    throw usage();
  }
  return std::stoi(text);
}

Request parse_request(std::span<char*> arguments) {
  if (arguments.empty()) throw usage();
  Request request{count_in(arguments[0])};
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string word = arguments[i];
    if (word == "--variant" && i + 1 < arguments.size()) {
      request.rivals.variants.emplace_back(arguments[++i]);
    } else if (word == "--no-cusparse") {
      request.rivals.cusparse = false;
    } else if (const std::size_t colon = word.find(':'); colon != word.npos) {
      request.models.push_back({word.substr(0, colon), count_in(word.substr(colon + 1))});
    } else {
      throw usage();
    }
  }
  if (request.models.empty()) throw usage();
  return request;
}

// A diagonal that does not dominate is raised, since a random graph's solve would overflow.
HostMatrix<double> solvable_triangle(const HostMatrix<double>& matrix) {
  HostMatrix<double> lower = triangle_of(matrix, Triangle::lower);
  Csr<double>& local = lower.local;
  for (LocalIndex row = 0; row < local.rows(); ++row) {
    double others = 0;
    towards_diagonal(local, Triangle::lower, row,
                     [&](Offset k) { others += std::fabs(local.values[k]); });
    double& diagonal = local.values[diagonal_position(local, Triangle::lower, row)];
    if (diagonal <= others) diagonal = others + 1;
  }
  return lower;
}

// One matrix's times. Each heat is printed as it ends, so that a later fault loses nothing.
class Table {
 public:
  Table(const Field& field, Device& cpu, int rounds, Log& log)
      : field_(field), cpu_(cpu), rounds_(rounds), log_(log) {}

  void begin(const Model& model, const HostMatrix<double>& matrix) {
    const Contender& native = field_.contenders.front();
    const std::string& device = native.device->info().device;
    log_.line(fmt::format(
        "{}:{}, {} rows, {} nonzeros, on {} rank(s) of {}", model.kind, model.size, matrix.rows(),
        cpu_.comm().sum(matrix.local.nonzeros()), cpu_.comm().size(),
        device == "emulated" ? "the emulated device, whose times say nothing of a GPU" : device));
    if (rounds_ == 0) return;
    copy_rate_ = copy_bandwidth(native, matrix.local.values, rounds_);
    log_.line(fmt::format("{:<36} {:>9} {:>9} {:>8} {:>7} {:>7} {:>8}",
                          fmt::format("  a copy moves {:.1f} GB/s", copy_rate_ / 1e9), "median ms",
                          "least ms", "/ native", "GB/s", "of copy", "set-up s"));
  }

  void add(std::string_view heat, Task task, const HostMatrix<double>& matrix,
           std::span<const GlobalIndex> block_starts = {}) {
    HostVectors<double> input(matrix.row_layout);
    input.layout.for_each(
        [&](LocalIndex i, GlobalIndex row) { input.values[i] = random_fraction(1, row); });
    const auto outcomes =
        run_heat(field_.contenders, cpu_, {{task, matrix, input}, block_starts}, rounds_);
    const auto native = std::ranges::find(outcomes, field_.contenders.front().name, &Outcome::name);
    for (const Outcome& outcome : outcomes) {
      log_.line(fmt::format("  {:<13} {:<20} {}", heat, outcome.name, figures(outcome, *native)));
      faults_ += outcome.fault.empty() ? 0 : 1;
    }
  }

  int faults() const { return faults_; }

 private:
  std::string figures(const Outcome& outcome, const Outcome& native) const {
    if (!outcome.fault.empty()) return "FAILED: " + outcome.fault;
    if (rounds_ == 0) return "is right";
    const double seconds = outcome.median_seconds;
    const double rate = static_cast<double>(outcome.bytes_moved) / seconds;
    return fmt::format(
        "{:9.3f} {:9.3f} {:>8} {:7.1f} {:6.0f}% {:8.2f}", 1e3 * seconds,
        1e3 * outcome.fastest_seconds,
        native.fault.empty() ? fmt::format("{:.2f}", seconds / native.median_seconds) : "-",
        rate / 1e9, 100 * rate / copy_rate_, outcome.setup_seconds);
  }

  const Field& field_;
  Device& cpu_;
  int rounds_;
  Log& log_;
  double copy_rate_ = 0;
  int faults_ = 0;
};

void run_benchmark(const Communicator& comm, std::span<char*> arguments) {
  const Request request = parse_request(arguments);
  Log log(comm.is_root() ? Log::Level::all : Log::Level::silent);
  const RankThreads threads(comm, std::nullopt);
  const ThreadScope scope(threads.team());
  const auto cpu = open_device(comm, {Backend::cpu}, log);
  const Field field = open_field(comm, request.rivals);
  for (const std::string& reason : field.absent) log.warn(reason);
  Table table(field, *cpu, request.rounds, log);
  for (const Model& model : request.models) {
    const HostMatrix<double> matrix = generate(comm, model.kind, model.size);
    table.begin(model, matrix);
    table.add("product", Task::spmv, matrix);
    table.add("solve", Task::lower_solve, solvable_triangle(matrix));
    const auto [order, blocks] = block_ordering(comm, matrix);
    table.add("solve, blocks", Task::lower_solve,
              solvable_triangle(renumbered(comm, matrix, order, order)), blocks.block_starts);
  }
  if (table.faults() > 0 || !field.absent.empty()) {
    throw Error(ExitCode::mismatch,
                fmt::format("{} contender(s) did not open, and {} line(s) failed",
                            field.absent.size(), table.faults()),
                true);
  }
}

}  // namespace
}  // namespace echelon::benchmark

int main(int argc, char** argv) {
  using namespace echelon::benchmark;
  return run_under_mpi(run_benchmark, std::span(argv, argc).subspan(1));
}
