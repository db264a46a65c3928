#pragma once

#include <optional>
#include <span>

#include "app/doctor/findings.hpp"
#include "solvers/backend/cuda_plugin.hpp"

// Where ranks run, and what they have to share.
namespace echelon::doctor {

struct Place {
  std::string host;
  std::vector<int> cpus;   // the hardware threads that the rank may use
  std::vector<int> cores;  // their cores, each by its first thread
  int mpiruns_cores = 0;   // of its node; 0 under another launcher
  int threads = 1;         // with `threads: auto`
  std::string gpu;         // its UUID; empty for none
};

Place own_place(const std::optional<GpuCard>& card, int threads);

// Ranks that cannot each have a core or a GPU, and cores that no rank may use. The places are in
// rank order.
std::vector<Complaint> sharing_complaints(std::span<const Place> places);

// Ascending numbers as "0-3,8".
std::string ranges_text(std::span<const int> numbers);
// "rank 1 on n01", or "ranks 0-63 on n01 and 1 other node".
std::string ranks_text(std::span<const int> ranks, std::span<const Place> places);

}  // namespace echelon::doctor
