#pragma once

#include <string_view>
#include <vector>

#include "comm/index.hpp"

// What AmgX adds to Matrix Market: a line of options, and numbers after the entries.
namespace echelon {

struct AmgxOptions {
  bool present = false;
  bool diagonal = false;  // its blocks follow the entries
  bool rhs = false;
  bool solution = false;
  bool from_zero = false;
  GlobalIndex block_rows = 1;
  GlobalIndex block_columns = 1;

  // Passes over any other comment than `%%AMGX ...` or `%%NVAMG ...`.
  void read(std::string_view comment);
  bool has_tail() const { return diagonal || rhs || solution; }
};

// A complex value takes two numbers.
struct AmgxTail {
  std::vector<double> diagonal;  // block after block, each by rows
  std::vector<double> rhs;
  std::vector<double> solution;
};

// `numbers` are all that follow the entries, and a value takes `parts` of them.
AmgxTail split_amgx_tail(const std::vector<double>& numbers, const AmgxOptions& options,
                         GlobalIndex rows, GlobalIndex columns, int parts);

}  // namespace echelon
