#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What a run's JSON report says. One from a failure or an older version says less.
namespace echelon::page {

inline constexpr std::array phase_names{"read", "setup", "run", "validate", "write"};
constexpr std::size_t setup_phase = 1;
constexpr std::size_t run_phase = 2;

struct SavedPhase {
  double seconds = 0;
  double busy_seconds = 0;  // outside MPI, as a mean over the ranks
  double imbalance = 0;     // 0 if unknown
  double gigabytes_per_second = 0;
};

struct SavedStep {
  std::string name;
  std::string operation;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t nonzeros = 0;
  std::string matrix_hash;  // empty in the reports of older releases
  std::string solver;       // empty unless it is a solve
  std::int64_t iterations = 0;
  std::int64_t resumed_from = 0;
  double relative_residual = 0;
  std::optional<double> estimated_error;
  bool singular = false;
  std::int64_t factor_nonzeros = 0;  // 0 without a direct factor
  double factor_flops = 0;
  std::vector<double> history;  // NaN where a residual was not finite
  std::string hash;             // empty without a result
  std::optional<bool> passed;   // validation
  double backward_error = 0;
  double fastest_repeat = 0;
  std::array<SavedPhase, phase_names.size()> phases;
};

struct SavedRun {
  std::string label;
  std::string status;
  std::string message;
  std::string version;
  std::int64_t ranks = 0;
  std::int64_t threads = 1;
  std::string backend;
  std::string device;
  std::string kernels;
  std::string precision;
  std::string transport;
  std::vector<double> peak_memory_bytes;
  std::vector<std::string> notices;
  std::vector<SavedStep> steps;
};

// Labels each run with the parts of its file's path that tell it from the others.
std::vector<SavedRun> read_saved_runs(const std::vector<std::filesystem::path>& files);

}  // namespace echelon::page
