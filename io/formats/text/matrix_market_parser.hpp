#pragma once

#include <array>
#include <optional>
#include <vector>

#include "io/formats/bytes/line_reader.hpp"
#include "io/formats/common/fields.hpp"
#include "io/formats/common/loaded_matrix.hpp"
#include "io/formats/text/amgx.hpp"

namespace echelon {

struct MatrixMarketHeader {
  enum class Field { real, integer, pattern, complex };

  bool vector = false;
  bool array = false;
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  GlobalIndex rows = 0;
  GlobalIndex columns = 0;
  Offset entries = 0;  // as stored, before symmetry is expanded
  AmgxOptions amgx;
};

bool is_matrix_market(std::string_view start);

// Turns a Matrix Market file into entries. It does not communicate.
class MatrixMarketParser {
 public:
  // Reads as far as the size line.
  explicit MatrixMarketParser(ByteSource& source);

  const MatrixMarketHeader& header() const { return header_; }
  bool finished() const { return finished_; }

  // About `count` more entries in file order, counting from 0, each followed by its mirror image.
  // T is complex exactly when the file is.
  template <class T>
  std::vector<Entry<T>> next_batch(std::size_t count);
  // In place of the entries: AmgX's `rhs`, or its `solution` if the path says so.
  LoadedMatrix read_amgx_vector(std::string_view path);

 private:
  std::optional<Fields> next_line();
  [[noreturn]] void fail_at_line(const Error& error) const;
  void read_banner(Fields fields);
  void read_sizes(Fields fields);
  void read_position(Fields& fields);
  void step_through_array();
  void note_triangle();
  template <class T>
  void read_end(std::vector<Entry<T>>& batch);
  void read_amgx_tail();
  template <class T>
  void read_entry(Fields& fields, std::vector<Entry<T>>& batch);

  LineReader lines_;
  MatrixMarketHeader header_;
  AmgxTail tail_;
  bool sized_ = false;
  Offset found_ = 0;
  GlobalIndex row_ = -1;
  GlobalIndex column_ = 0;
  std::array<std::int64_t, 2> first_line_on_side_{};  // below and above the diagonal
  bool finished_ = false;
};

}  // namespace echelon
