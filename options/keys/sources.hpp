#pragma once

#include "options/settings/case.hpp"
#include "options/table/forms.hpp"

// The forms in which a case names its matrices and its vectors.
namespace echelon::keys {

Form<MatrixSource> matrix_form();
// `other_words` are those that the key takes besides, for a message.
Form<VectorSource> vectors_form(Words other_words = {});
// Only a file, or numbers in the case.
Form<VectorSource> stored_vectors_form();

// What comes from the matrix's own file has its `scalar`, unless it states one.
template <class Source>
void share_scalar(const MatrixSource& matrix, Source& source) {
  const auto* from = std::get_if<FileObject>(&matrix);
  auto* to = std::get_if<FileObject>(&source);
  if (from == nullptr || to == nullptr || to->scalar) return;
  if (from->file.lexically_normal() == to->file.lexically_normal()) to->scalar = from->scalar;
}

template <class Source>
void share_scalar(const MatrixSource& matrix, std::optional<Source>& source) {
  if (source) share_scalar(matrix, *source);
}

}  // namespace echelon::keys
