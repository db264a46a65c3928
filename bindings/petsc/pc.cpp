// -pc_type echelon

#include <petsc/private/pcimpl.h>

#include <limits>

#include "bindings/petsc/session.hpp"
#include "bindings/petsc/types.hpp"

namespace echelon::petsc {
namespace {

struct PcData {
  explicit PcData(PC pc) : sessions(object(pc), Role::preconditioner) {}

  Sessions sessions;
  Session* for_transpose = nullptr;  // null until it is first needed after a set-up
};

PcData& data_of(PC pc) { return *static_cast<PcData*>(pc->data); }

// PETSc's method removes the null space itself.
PetscErrorCode follow_matrix(PC pc, bool transpose, Session*& session) {
  Sessions& sessions = data_of(pc).sessions;
  Operators operators{.matrix = pc->pmat};
  PetscCall(find_near_null_space(pc->mat, pc->pmat, operators.near_null_space));
  PetscCall(sessions.choose(operators, transpose, session));
  PetscCall(session->configure(sessions.options, ""));
  PetscCall(session->follow(operators));
  pc->failedreason = session->ready() ? PC_NOERROR : PC_FACTOR_NUMERIC_ZEROPIVOT;
  PetscCheck(session->ready() || !pc->erroriffailure, PetscObjectComm(object(pc)),
             PETSC_ERR_MAT_LU_ZRPVT, "Echelon: %s", session->failure().c_str());
  return success;
}

PetscErrorCode set_up_pc(PC pc) {
  Session* session = nullptr;
  PcData& data = data_of(pc);
  // A symmetric matrix's transpose needs no second look, by when its values may have changed.
  PetscCall(data.sessions.choose({.matrix = pc->pmat}, true, session));
  data.for_transpose = session == &data.sessions.plain ? session : nullptr;
  return follow_matrix(pc, false, session);
}

// A failure of the numbers spoils z, which is how PETSc's methods learn of it.
PetscErrorCode precondition(Session& session, Vec r, Vec z) {
  constexpr PetscReal spoilt = std::numeric_limits<PetscReal>::infinity();
  if (!session.ready()) return fill(z, spoilt);
  PetscInt rows = 0;
  PetscInt columns = 0;
  const PetscScalar* in = nullptr;
  PetscScalar* out = nullptr;
  PetscCall(VecGetLocalSize(r, &rows));
  PetscCall(VecGetLocalSize(z, &columns));
  PetscCall(VecGetArrayRead(r, &in));
  PetscCall(VecGetArrayWrite(z, &out));
  const echelon_vectors input = vectors_at(in, rows);
  const echelon_vectors output = vectors_at(out, columns);
  const int status = echelon_precondition(session.solver(), &input, &output);
  PetscCall(VecRestoreArrayWrite(z, &out));
  PetscCall(VecRestoreArrayRead(r, &in));
  if (status == ECHELON_OK) return success;

  PetscReal norm = 0;
  PetscCall(VecNorm(r, NORM_2, &norm));
  PetscCall(session.check(PetscIsInfOrNanReal(norm) ? ECHELON_NUMERICAL : status));
  return fill(z, spoilt);
}

PetscErrorCode apply(PC pc, Vec r, Vec z) { return precondition(data_of(pc).sessions.plain, r, z); }

PetscErrorCode apply_transpose(PC pc, Vec r, Vec z) {
  PcData& data = data_of(pc);
  if (data.for_transpose == nullptr) {
    Session* session = nullptr;
    PetscCall(follow_matrix(pc, true, session));
    data.for_transpose = session;
  }
  return precondition(*data.for_transpose, r, z);
}

PetscErrorCode view_pc(PC pc, PetscViewer viewer) { return data_of(pc).sessions.view(viewer); }

}  // namespace

PetscErrorCode create_pc(PC pc) {
  pc->data = new PcData(pc);
  pc->ops->setup = guarded<set_up_pc>;
  pc->ops->apply = guarded<apply>;
  pc->ops->applytranspose = guarded<apply_transpose>;
  pc->ops->view = guarded<view_pc>;
  pc->ops->setfromoptions = [](PC self, auto items) {
    return guarded<Sessions::read_options<decltype(items)>>(&data_of(self).sessions, items);
  };
  pc->ops->reset = [](PC self) {
    data_of(self).sessions.close();
    data_of(self).for_transpose = nullptr;
    return success;
  };
  pc->ops->destroy = [](PC self) {
    delete &data_of(self);
    self->data = nullptr;
    return success;
  };
  return success;
}

}  // namespace echelon::petsc
