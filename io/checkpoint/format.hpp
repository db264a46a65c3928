#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/checkpoint/fingerprint.hpp"
#include "io/files/descriptor.hpp"
#include "io/hdf5/skeleton.hpp"

// What the writer and the reader of checkpoints share. docs/checkpoints.md describes the format.
namespace echelon {

constexpr std::int64_t checkpoint_format_version = 2;
constexpr std::int64_t page_bytes = 4096;

constexpr std::int64_t whole_pages(std::int64_t bytes) {
  return (bytes + page_bytes - 1) / page_bytes * page_bytes;
}

struct ResultShape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;  // 0 if the result is not kept
  bool complex = false;
};

struct StepRecord {
  Fingerprint fingerprint;
  std::string report;  // empty until the step has finished
  ResultShape result;
};

// Shared by the checkpoints that may replace each other.
struct Series {
  std::int64_t problem = 0;      // the first step's inputs, and what the case says of every step
  std::int64_t later_files = 0;  // the files of the other steps, as they stood at the launch
  bool operator==(const Series&) const = default;
};

struct CheckpointHeader {
  Series series;
  std::vector<StepRecord> steps;  // the finished ones, then perhaps a solve under way
  std::int64_t repeat = 0;        // of that solve, counting from 0
  std::int64_t iteration = 0;
  std::string resolved_case;
  std::string echelon_version;
  bool reproducible = true;  // no launch so far has given up the same bits everywhere
};

inline constexpr const char* checksum_path = "/checksum";
inline constexpr const char* numbers_group = "/numbers";
inline constexpr const char* vectors_group = "/vectors";
std::string result_path(std::size_t step);

std::vector<hdf5::Skeleton::Attribute> attributes_of(const CheckpointHeader& header);

// The share of a file's checksum that whole pages at this offset bring. Shares are added.
std::uint64_t checksum_of_pages(std::int64_t offset, std::span<const std::byte> pages);

// For bytes within the file's length. Throws a machine error that gives the cause alone.
void read_exactly(const Descriptor& file, std::int64_t offset, std::span<std::byte> bytes);

}  // namespace echelon
