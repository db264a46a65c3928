#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "solvers/sparse/assemble.hpp"

// Every parser of ours as a function from bytes, shared by the fuzzer and the property tests.
namespace echelon::testing {

// Valid input, written without the product's code, and what it means.
struct Sample {
  std::string bytes;
  std::string meaning;
};

struct FuzzTarget {
  std::string_view name;
  // Returns the meaning, or throws bad input. Anything else is a fault.
  std::string (*parse)(std::string_view bytes);
  Sample (*sample)(std::uint64_t seed);
};

std::span<const FuzzTarget> fuzz_targets();

// Parses, and lets only faults through.
void try_bytes(const FuzzTarget& target, std::string_view bytes);

// A matrix's meaning, whatever the order of its entries.
std::string meaning_of(GlobalIndex rows, GlobalIndex columns,
                       std::vector<Entry<Complex64>> entries);

Sample number_sample(std::uint64_t seed);
Sample yaml_sample(std::uint64_t seed);
Sample matrix_market_sample(std::uint64_t seed);
Sample harwell_boeing_sample(std::uint64_t seed);
Sample petsc_sample(std::uint64_t seed);
Sample npy_sample(std::uint64_t seed);
Sample npz_sample(std::uint64_t seed);
Sample text_columns_sample(std::uint64_t seed);
Sample binsparse_sample(std::uint64_t seed);
Sample matlab5_sample(std::uint64_t seed);
// What other solvers and spreadsheets leave, in several formats that are told apart by content.
Sample dump_sample(std::uint64_t seed);

// Stands between the files of a hypre dump.
constexpr std::string_view next_part = "\n-- next part --\n";

}  // namespace echelon::testing
