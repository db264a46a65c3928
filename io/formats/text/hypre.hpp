#pragma once

#include "io/formats/bytes/line_reader.hpp"
#include "io/formats/common/loaded_matrix.hpp"

// hypre's IJ matrices and vectors, in text or binary, of which each rank writes one part.
namespace echelon {

// A text vector looks much like two columns, so it takes either hypre's own way of printing numbers
// or the word of the file's name.
bool is_hypre(std::string_view head, bool named_like_part);

// Joins the parts, which come in order.
class HypreParts {
 public:
  explicit HypreParts(std::optional<StoredScalar> scalar) : stated_scalar_(scalar) {}

  void add(ByteSource& bytes);
  LoadedMatrix finish();

 private:
  // Indices as the file counts them.
  struct Span {
    GlobalIndex first = 0;
    GlobalIndex end = 0;

    GlobalIndex size() const { return end - first; }
    void extend(const Span& part, std::string_view what);
  };
  // What all parts have in common.
  struct Form {
    bool binary = false;
    bool vector = false;
    bool complex = false;
    GlobalIndex rows = 0;  // of the whole; text does not say
    GlobalIndex columns = 0;

    bool operator==(const Form&) const = default;
  };

  void start_part(const Form& form, const Span& rows, const Span& columns);
  StoredScalar scalar_for(std::int64_t value_bytes) const;
  void add_binary_matrix(std::string_view bytes);
  void add_binary_vector(std::string_view bytes);
  void add_text(LineReader& lines);
  void add_text_vector(LineReader& lines, const Span& rows);
  void add_position(GlobalIndex row, GlobalIndex column, const Span& rows);

  std::optional<StoredScalar> stated_scalar_;
  Form form_;
  int parts_ = 0;
  Span rows_;
  Span columns_;
  LoadedMatrix whole_;
};

}  // namespace echelon
