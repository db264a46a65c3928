#pragma once

#include "options/settings/case.hpp"
#include "options/yaml/fields.hpp"

// The forms in which a case names its matrix and its vectors.
namespace echelon {

MatrixSource read_matrix_source(const Field& field);
// `other_words` are those that the key takes besides, for a message.
VectorSource read_vector_source(const Field& field, const Words& other_words = {});
// Vectors from the matrix's own file have its `scalar`, unless they state theirs.
void share_scalar(const MatrixSource& matrix, VectorSource& vectors);

}  // namespace echelon
