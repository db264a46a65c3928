#pragma once

#include <optional>
#include <string>

#include "bindings/petsc/matrices.hpp"

namespace echelon::petsc {

// What a KSP or a PC is to work with. Only `matrix` must be there.
struct Operators {
  Mat matrix = nullptr;
  Mat for_preconditioner = nullptr;
  MatNullSpace null_space = nullptr;
  MatNullSpace near_null_space = nullptr;
  bool keep_preconditioner = false;
};

enum class Role { solver, preconditioner };

// One Echelon solver, which follows PETSc's matrices as they change. All but the accessors are
// collective.
class Session {
 public:
  Session(PetscObject owner, Role role, bool transposed)
      : owner_(owner), role_(role), transposed_(transposed) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close(); }

  // The user's options override the defaults. Other options than the last make a new solver.
  PetscErrorCode configure(const std::string& options, const std::string& defaults);
  // Sets up, updates or does nothing, by what has changed. A numerical failure is no error, and
  // leaves it not ready.
  PetscErrorCode follow(const Operators& operators);
  // Raises Echelon's failures, but for those of the numbers, which become `failure()`.
  PetscErrorCode check(int status);
  PetscErrorCode view(PetscViewer viewer) const;
  void close();

  bool ready() const { return ready_; }
  echelon_solver* solver() const { return solver_; }
  // Why the last call failed, or nothing.
  const std::string& failure() const { return failure_; }

 private:
  struct SpaceVersion {
    PetscObjectId id = 0;
    std::uint64_t hash = 0;
  };

  PetscErrorCode open(const std::string& options);
  PetscErrorCode follow_space(const char* key, MatNullSpace space, Mat matrix, SpaceVersion& known,
                              bool& changed);
  PetscErrorCode update(const Operators& operators, bool with_pattern, bool keep);
  PetscErrorCode set_up(const Operators& operators);
  MPI_Comm comm() const { return PetscObjectComm(owner_); }

  PetscObject owner_;
  Role role_;
  bool transposed_;
  echelon_solver* solver_ = nullptr;
  std::optional<std::string> options_;  // once the solver has taken them
  std::string defaults_;
  std::string failure_;
  bool ready_ = false;
  MatrixVersion matrix_;
  MatrixVersion preconditioned_;  // the matrix that the preconditioner was made from
  SpaceVersion null_space_;
  SpaceVersion near_null_space_;
  int set_ups_ = 0;
  int updates_ = 0;
  int updates_of_matrix_alone_ = 0;
};

// What a KSP and a PC of type echelon hold.
struct Sessions {
  Sessions(PetscObject owner, Role role)
      : plain(owner, role, false), transposed(owner, role, true) {}

  // `Items` differs between PETSc's releases, whose macros look for the argument by its name.
  template <class Items>
  static PetscErrorCode read_options(Sessions* sessions, Items PetscOptionsObject) {
    std::string& options = sessions->options;
    std::string text(1 << 16, '\0');
    PetscBool given = PETSC_FALSE;
    PetscFunctionBegin;
    PetscOptionsHeadBegin(PetscOptionsObject, "Echelon options");
    PetscCall(PetscOptionsString("-echelon_options", "A case's keys, as YAML", nullptr,
                                 options.c_str(), text.data(), text.size(), &given));
    const std::size_t length = text.find('\0');
    PetscCheck(length + 1 < text.size(), PetscOptionsObject->comm, PETSC_ERR_ARG_SIZ,
               "-echelon_options is too long");
    if (given) options = text.substr(0, length);
    PetscOptionsHeadEnd();
    PetscFunctionReturn(success);
  }

  // Collective. Does without a second set-up where PETSc knows that the matrices are symmetric.
  PetscErrorCode choose(const Operators& operators, bool transpose, Session*& session);
  PetscErrorCode view(PetscViewer viewer) const;
  void close();

  std::string options;
  Session plain;
  Session transposed;
};

// The near-null space of the preconditioner's matrix, or else that of the system's.
PetscErrorCode find_near_null_space(Mat system, Mat for_preconditioner, MatNullSpace& space);

}  // namespace echelon::petsc
