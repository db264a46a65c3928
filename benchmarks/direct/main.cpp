// One turn of one direct solver, for race.py, which describes the files:
//   direct_benchmark SYSTEM_FILE ANSWER_FILE SOLVER [ORDERING [matching] [eliminate] [serve]]
// It prints seconds and bytes as a line of JSON.

#include <fmt/format.h>
#include <malloc.h>
#include <mpi.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <span>
#include <stdexcept>

#include "benchmarks/direct/entrants.hpp"

namespace echelon::benchmark {
namespace {

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

double now() {
  if (world_size() == 1) return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

template <class T>
std::vector<T> read_array(std::ifstream& file, std::int64_t start, std::int64_t from,
                          std::int64_t to) {
  constexpr std::int64_t width = sizeof(T);
  std::vector<T> array(to - from);
  file.seekg(start + from * width);
  file.read(reinterpret_cast<char*>(array.data()), (to - from) * width);
  if (!file) throw std::runtime_error("the system cannot be read");
  return array;
}

// An even share of the rows, or else all of them on rank 0.
Rows read_rows(const std::string& path, bool shared) {
  std::ifstream file(path, std::ios::binary);
  const std::vector<int> header = read_array<int>(file, 0, 0, 3);
  const std::int64_t n = header[1];
  const std::int64_t nonzeros = header[2];
  const auto boundary = [&](int rank) {
    return std::min(n, n * rank / (shared ? world_size() : 1));
  };
  const std::int64_t first = boundary(world_rank());
  const std::int64_t last = boundary(world_rank() + 1);
  const std::int64_t pointers_start = 12;
  const std::int64_t columns_start = pointers_start + 4 * (n + 1);
  const std::int64_t values_start = columns_start + 4 * nonzeros;

  Rows a{static_cast<Kind>(header[0]), read_array<int>(file, pointers_start, first, last + 1)};
  const int from = a.pointers.front();
  a.columns = read_array<int>(file, columns_start, from, a.pointers.back());
  const std::int64_t width = a.width();
  a.values = read_array<double>(file, values_start, width * from, width * a.pointers.back());
  a.b = read_array<double>(file, values_start + 8 * width * nonzeros, width * first, width * last);
  for (int& pointer : a.pointers) pointer -= from;
  return a;
}

void write_answer(const std::string& path, std::span<const double> x) {
  for (int rank = 0; rank < world_size(); ++rank) {
    if (rank == world_rank()) {
      std::ofstream(path, std::ios::binary | (rank == 0 ? std::ios::trunc : std::ios::app))
          .write(reinterpret_cast<const char*>(x.data()), std::ssize(std::as_bytes(x)));
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

void take_turn(const std::vector<std::string>& arguments) {
  const std::map<std::string, decltype(&run_echelon)> solvers{{"Echelon", run_echelon},
                                                              {"PARDISO", run_pardiso},
                                                              {"MUMPS", run_mumps},
                                                              {"CHOLMOD", run_cholmod},
                                                              {"UMFPACK", run_umfpack}};
  if (arguments.size() < 3 || !solvers.contains(arguments[2])) {
    throw std::runtime_error("expected SYSTEM_FILE ANSWER_FILE SOLVER [ORDERING [FLAG]...]");
  }
  const std::string& solver = arguments[2];
  const auto has = [&](const char* flag) { return std::ranges::count(arguments, flag) > 0; };
  const Settings settings{arguments.size() > 3 ? arguments[3] : "", has("matching"), has("serve")};
  Stopwatch watch;
  Rows a = read_rows(arguments[0], solver == "Echelon");
  if (has("eliminate")) {
    watch.start();
    a.eliminate_identity_rows();
    watch.lap("elimination");
  }
  write_answer(arguments[1], solvers.at(solver)(std::move(a), settings, watch));
  std::vector<std::string> members;
  members.reserve(watch.figures.size());
  for (const auto& [name, figure] : watch.figures) {
    members.push_back(fmt::format("\"{}\": {}", name, figure));
  }
  if (world_rank() == 0) fmt::print("{{{}}}\n", fmt::join(members, ", "));
}

}  // namespace

void Rows::eliminate_identity_rows() {
  std::vector<char> is_known(count());
  for (int i = 0; i < count(); ++i) is_known[i] = pointers[i + 1] - pointers[i] == 1 ? 1 : 0;
  int kept = 0;
  for (int i = 0, k = 0; i < count(); ++i) {
    for (; k < pointers[i + 1]; ++k) {
      if (columns[k] != i && is_known[columns[k]] != 0) {
        b[i] -= values[k] * b[columns[k]];
      } else {
        columns[kept] = columns[k];
        values[kept++] = values[k];
      }
    }
    pointers[i + 1] = kept;
  }
  columns.resize(kept);
  values.resize(kept);
}

void Rows::drop_mirror_image() {
  if (kind == Kind::general) return;
  int kept = 0;
  for (int i = 0, k = 0; i < count(); ++i) {
    for (; k < pointers[i + 1]; ++k) {
      if (columns[k] < i) continue;
      for (int part = 0; part < width(); ++part) {
        values[width() * kept + part] = values[width() * k + part];
      }
      columns[kept++] = columns[k];
    }
    pointers[i + 1] = kept;
  }
  columns = std::vector(columns.begin(), columns.begin() + kept);
  values = std::vector(values.begin(), values.begin() + std::ptrdiff_t{width()} * kept);
}

void Stopwatch::start() {
  malloc_trim(0);
  constexpr int reset_peak = 5;
  if (!(std::ofstream("/proc/self/clear_refs") << reset_peak << std::flush)) {
    throw std::runtime_error("the peak memory cannot be reset");
  }
  note_peak("held");
  last_ = now();
}

void Stopwatch::lap(const std::string& phase) {
  const double time = now();
  figures[phase] = time - last_;
  last_ = time;
}

void Stopwatch::note_peak(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  if (!(status >> kibibytes)) throw std::runtime_error("the peak memory cannot be read");
  MPI_Allreduce(MPI_IN_PLACE, &kibibytes, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  figures[name] = 1024 * kibibytes;
}

}  // namespace echelon::benchmark

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    echelon::benchmark::take_turn({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
