#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "comm/index.hpp"
#include "engine/settings/attachments.hpp"
#include "engine/settings/computation.hpp"
#include "options/settings/engine_kind.hpp"
#include "options/settings/file_object.hpp"
#include "solvers/sparse/scalar.hpp"

// A case with its defaults filled in, and its paths relative to the working folder.
namespace echelon {

// Numbers written in the case itself.
struct Table {
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  bool complex = false;
  std::vector<Complex64> entries;  // row after row

  Complex64 at(GlobalIndex row, GlobalIndex column) const {
    return entries[row * columns + column];
  }
};

struct GeneratedMatrix {
  std::string kind;
  GlobalIndex size = 0;
};

using MatrixSource = std::variant<FileObject, Table, GeneratedMatrix>;

enum class NamedVector { ones, zeros, pattern, manufactured, previous };

struct RandomVectors {
  std::int64_t seed = 0;
  int columns = 1;
};

using VectorSource = std::variant<FileObject, Table, NamedVector, RandomVectors>;

using AttachedSources = Attachments<VectorSource, MatrixSource>;

inline bool is_previous(const VectorSource& source) {
  const auto* name = std::get_if<NamedVector>(&source);
  return name != nullptr && *name == NamedVector::previous;
}

// One operation, and what it works on.
struct Step : Computation {
  MatrixSource matrix;
  VectorSource input;  // `vector` for spmv, otherwise `rhs`
  std::optional<VectorSource> initial_guess;
  std::int64_t repeat = 1;
  std::string name;                          // empty if its result is not to be kept
  AttachedSources attached;                  // to the preconditioner
  bool block_size_given = false;             // by the options, and not by a generator
  std::optional<VectorSource> null_vectors;  // for NullSpaceKind::given

  bool null_vectors_are_previous() const { return null_vectors && is_previous(*null_vectors); }
  bool uses_previous() const {
    return is_previous(input) || (initial_guess && is_previous(*initial_guess)) ||
           null_vectors_are_previous();
  }
};

struct OutputFiles {
  std::filesystem::path result;
  std::filesystem::path report;
};

// A number of iterations or a time. With neither, it never ends.
struct Interval {
  std::optional<std::int64_t> iterations;
  std::optional<double> seconds;
};

enum class Restart { automatic, never, required };

struct CheckpointOptions {
  std::filesystem::path directory;
  Interval every{.seconds = 600};
  std::int64_t keep = 2;
  EngineKind engine = EngineKind::automatic;
  bool wait = false;  // the solver stands still until each is on disk
  Restart restart = Restart::automatic;
  Interval stop_after;
};

// Values for UCX's variables. An empty one leaves its variable alone.
struct UcxOptions {
  std::string tls;
  std::string net_devices;
  std::string rndv_threshold;
};

struct Case : EngineOptions {
  std::vector<Step> steps;  // at least one
  bool has_steps = false;   // written as a list, not as one operation at the top level
  UcxOptions ucx;
  OutputFiles outputs;
  std::optional<CheckpointOptions> checkpoint;
};

}  // namespace echelon
