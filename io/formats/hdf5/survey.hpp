#pragma once

#include <optional>
#include <span>
#include <vector>

#include "io/formats/common/format.hpp"
#include "solvers/sparse/refusals.hpp"

// Looking at an HDF5 matrix or vector without holding it.
namespace echelon {

// What decides whether a matrix suits a triangular solve.
struct TriangleSurvey {
  Sides sides;
  std::optional<GlobalIndex> first_zero_diagonal;  // or missing
};

struct Survey {
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  Offset entries = 0;  // as stored, with any duplicates
  bool complex = false;
  bool dense = false;
  bool by_columns = false;
  std::optional<TriangleSurvey> scanned;

  // A measure of the memory that reading it would take.
  Offset weight() const { return dense ? entries : entries + rows; }
};

// Nothing unless it is HDF5, and dense or plain CSR or CSC. A sparse matrix whose weight is above
// `scan_above` is also passed through in pieces, and refused as read_matrix would refuse it.
// Collective.
std::optional<Survey> survey_file(const Communicator& comm, const FileObject& source, Wanted wanted,
                                  Offset scan_above, Log& log);

// Makes a TriangleSurvey from each rank's rows, or columns, in ascending order.
class TriangleScan {
 public:
  explicit TriangleScan(bool by_columns) : by_columns_(by_columns) {}

  // The indices may be in any order, and duplicates are summed.
  template <class T>
  void add(GlobalIndex line, std::span<const GlobalIndex> indices, std::span<const T> values);
  // Collective.
  TriangleSurvey finish(const Communicator& comm);

 private:
  void count_nonzero(GlobalIndex line, GlobalIndex index);

  bool by_columns_;
  TriangleSurvey found_;
  std::vector<std::size_t> order_;
};

}  // namespace echelon
