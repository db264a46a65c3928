#pragma once

#include <memory>

#include "solvers/krylov/method.hpp"
#include "solvers/krylov/workspace.hpp"

// The Krylov methods, one to a file.
namespace echelon {

// For a Hermitian definite matrix and preconditioner.
template <class T>
std::unique_ptr<Method> make_cg(Workspace<T>& workspace);

// For a Hermitian matrix, and a Hermitian positive definite preconditioner.
template <class T>
std::unique_ptr<Method> make_minres(Workspace<T>& workspace);

// For any matrix, preconditioned on the right. The flexible form keeps a second basis, and so needs
// no preconditioner solve to form x, which is more accurate when that solve is ill-conditioned.
template <class T>
std::unique_ptr<Method> make_gmres(Workspace<T>& workspace, int restart, bool flexible);

// For any matrix, preconditioned on the right. An iteration takes two products.
template <class T>
std::unique_ptr<Method> make_bicgstab(Workspace<T>& workspace);

// For a preconditioner that is the inverse but for rounding. An iteration is one solve with it.
template <class T>
std::unique_ptr<Method> make_corrections(Workspace<T>& workspace);

}  // namespace echelon
