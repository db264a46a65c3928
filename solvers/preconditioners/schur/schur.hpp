#pragma once

#include "solvers/preconditioners/common/task.hpp"

namespace echelon {

template <class T>
using MakePreconditioner = std::unique_ptr<Preconditioner<T>> (*)(const PreconditionerTask<T>&);

// A block preconditioner for a saddle point, which `make` gives the preconditioners of its two
// blocks. Collective.
template <class T>
std::unique_ptr<Preconditioner<T>> make_schur(const PreconditionerTask<T>& task,
                                              MakePreconditioner<T> make);

// These refuse as bad input.
void check_schur_fits(bool complex);
void check_fields_fit(GlobalIndex rows, GlobalIndex its_rows, int its_columns);

}  // namespace echelon
