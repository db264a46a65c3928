// -ksp_type echelon

#include <petsc/private/kspimpl.h>

#include <limits>

#include "bindings/petsc/session.hpp"
#include "bindings/petsc/stopping.hpp"
#include "bindings/petsc/types.hpp"

namespace echelon::petsc {
namespace {

struct KspData {
  explicit KspData(KSP ksp) : sessions(object(ksp), Role::solver) {}

  Sessions sessions;
  bool inside_echelon = false;  // which has the iterate meanwhile
  PetscReal rhs_norm = 0;
  PetscInt last_monitored = -1;
  PetscErrorCode monitor_error = success;
};

KspData& data_of(KSP ksp) { return *static_cast<KspData*>(ksp->data); }

PetscErrorCode follow_operators(KSP ksp, Session*& session) {
  Mat system = nullptr;
  Mat other = nullptr;
  PetscBool reuse = PETSC_FALSE;
  PetscCall(KSPGetOperators(ksp, &system, &other));
  PetscCall(KSPGetReusePreconditioner(ksp, &reuse));
  Operators operators{.matrix = system,
                      .for_preconditioner = other == system ? nullptr : other,
                      .keep_preconditioner = reuse == PETSC_TRUE};
  Sessions& sessions = data_of(ksp).sessions;
  PetscCall(sessions.choose(operators, ksp->transpose_solve, session));
  const auto get_null_space =
      session == &sessions.plain ? MatGetNullSpace : MatGetTransposeNullSpace;
  PetscCall(get_null_space(system, &operators.null_space));
  PetscCall(find_near_null_space(system, other, operators.near_null_space));
  const Tolerances tolerances{ksp->rtol, ksp->abstol, ksp->max_it,
                              ksp->normtype == KSP_NORM_UNPRECONDITIONED};
  PetscCall(session->configure(sessions.options, stopping_keys(tolerances, data_of(ksp).rhs_norm)));
  return session->follow(operators);
}

PetscErrorCode set_up_ksp(KSP ksp) {
  // PETSc sets up the PC next, which would go unused.
  PC pc = nullptr;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCNONE));
  PetscCall(PCSetFailedReason(pc, PC_NOERROR));
  // PETSc has yet to scale the matrix.
  if (ksp->dscale) return success;
  Session* session = nullptr;
  return follow_operators(ksp, session);
}

PetscErrorCode monitor(KSP ksp, PetscInt iteration, PetscReal residual_norm) {
  ksp->its = iteration;
  ksp->rnorm = residual_norm;
  data_of(ksp).last_monitored = iteration;
  PetscCall(KSPLogResidualHistory(ksp, residual_norm));
  return KSPMonitor(ksp, iteration, residual_norm);
}

int monitor_progress(const echelon_progress* progress, void* user) {
  KSP ksp = static_cast<KSP>(user);
  KspData& data = data_of(ksp);
  if (progress->iteration <= data.last_monitored) return 0;
  data.monitor_error = monitor(ksp, static_cast<PetscInt>(progress->iteration),
                               progress->relative_residual * data.rhs_norm);
  return data.monitor_error != success ? 1 : 0;
}

PetscErrorCode initial_residual_norm(KSP ksp, PetscReal& norm) {
  norm = data_of(ksp).rhs_norm;
  if (ksp->guess_zero) return success;
  Mat a = nullptr;
  Vec r = nullptr;
  PetscCall(KSPGetOperators(ksp, &a, nullptr));
  PetscCall(VecDuplicate(ksp->vec_rhs, &r));
  PetscCall(KSP_MatMult(ksp, a, ksp->vec_sol, r));
  PetscCall(VecAYPX(r, -1, ksp->vec_rhs));
  PetscCall(VecNorm(r, NORM_2, &norm));
  return VecDestroy(&r);
}

PetscErrorCode call_echelon(KSP ksp, Session& session, int& status) {
  KspData& data = data_of(ksp);
  const bool watched = ksp->numbermonitors > 0 || ksp->res_hist != nullptr;
  PetscInt rows = 0;
  PetscInt columns = 0;
  const PetscScalar* b = nullptr;
  PetscScalar* x = nullptr;
  PetscCall(session.check(
      echelon_set_progress(session.solver(), watched ? monitor_progress : nullptr, ksp)));
  PetscCall(VecGetLocalSize(ksp->vec_rhs, &rows));
  PetscCall(VecGetLocalSize(ksp->vec_sol, &columns));
  PetscCall(VecGetArrayRead(ksp->vec_rhs, &b));
  PetscCall(VecGetArray(ksp->vec_sol, &x));
  const echelon_vectors rhs = vectors_at(b, rows);
  const echelon_vectors solution = vectors_at(x, columns);
  data.monitor_error = success;
  data.inside_echelon = true;
  status = echelon_solve(session.solver(), &rhs, ksp->guess_zero ? nullptr : &solution, &solution);
  data.inside_echelon = false;
  PetscCall(VecRestoreArray(ksp->vec_sol, &x));
  PetscCall(VecRestoreArrayRead(ksp->vec_rhs, &b));
  PetscCall(data.monitor_error);
  return session.check(status);
}

// PETSc raises its own error if asked to, but that would lack the cause.
PetscErrorCode diverge(KSP ksp, KSPConvergedReason reason, const std::string& cause) {
  ksp->reason = reason;
  PetscCheck(!ksp->errorifnotconverged || reason == KSP_DIVERGED_ITS, PetscObjectComm(object(ksp)),
             PETSC_ERR_NOT_CONVERGED, "KSPSolve has not converged, reason %s. Echelon: %s",
             KSPConvergedReasons[reason], cause.c_str());
  return success;
}

// As PETSc's methods do, it spoils the answer, so that an outer iteration stops too.
PetscErrorCode end_with_no_answer(KSP ksp, KSPConvergedReason reason, const std::string& cause) {
  if (reason == KSP_DIVERGED_PC_FAILED) {
    PetscCall(PCSetFailedReason(ksp->pc, PC_FACTOR_NUMERIC_ZEROPIVOT));
  }
  PetscCall(fill(ksp->vec_sol, std::numeric_limits<PetscReal>::infinity()));
  return diverge(ksp, reason, cause);
}

PetscErrorCode take_outcome(KSP ksp, Session& session, bool converged) {
  const KspData& data = data_of(ksp);
  echelon_outcome outcome{};
  const std::string cause = session.failure();
  if (const int status = echelon_get_outcome(session.solver(), &outcome); status != ECHELON_OK) {
    return session.check(status);
  }
  const KSPConvergedReason shortfall = diverged_reason(outcome.reason);
  ksp->its = static_cast<PetscInt>(outcome.iterations);
  ksp->rnorm = outcome.relative_residual * data.rhs_norm;
  if (ksp->its > data.last_monitored) PetscCall(monitor(ksp, ksp->its, ksp->rnorm));

  const bool untested = ksp->normtype == KSP_NORM_NONE || ksp->converged == KSPConvergedSkip;
  if (ksp->rnorm < ksp->abstol) {
    ksp->reason = KSP_CONVERGED_ATOL;
  } else if (converged) {
    ksp->reason = KSP_CONVERGED_RTOL;
  } else if (untested && shortfall == KSP_DIVERGED_ITS) {
    ksp->reason = KSP_CONVERGED_ITS;
  } else {
    PetscCall(diverge(ksp, shortfall, cause));
  }
  return success;
}

PetscErrorCode solve(KSP ksp) {
  KspData& data = data_of(ksp);
  Session* session = nullptr;
  PetscCall(PCSetFailedReason(ksp->pc, PC_NOERROR));
  PetscCall(VecNorm(ksp->vec_rhs, NORM_2, &data.rhs_norm));
  PetscCall(follow_operators(ksp, session));
  PetscCall(initial_residual_norm(ksp, ksp->rnorm0));
  PetscCall(monitor(ksp, 0, ksp->rnorm0));
  if (!session->ready()) return end_with_no_answer(ksp, KSP_DIVERGED_PC_FAILED, session->failure());
  if (PetscIsInfOrNanReal(ksp->rnorm0)) {
    return end_with_no_answer(ksp, KSP_DIVERGED_NANORINF, "the first residual is not finite");
  }

  int status = ECHELON_OK;
  PetscCall(call_echelon(ksp, *session, status));
  if (status == ECHELON_OK || status == ECHELON_NOT_CONVERGED) {
    return take_outcome(ksp, *session, status == ECHELON_OK);
  }
  return end_with_no_answer(ksp, KSP_DIVERGED_BREAKDOWN, session->failure());
}

// A monitor that asks for the iterate in mid-solve gets NaN, and not the guess in its place.
PetscErrorCode build_solution(KSP ksp, Vec into, Vec* solution) {
  const bool inside = data_of(ksp).inside_echelon;
  if (into == nullptr && inside) {
    if (ksp->nwork == 0) PetscCall(KSPSetWorkVecs(ksp, 1));
    into = ksp->work[0];
  }
  if (into != nullptr) {
    PetscCall(inside ? fill(into, std::numeric_limits<PetscReal>::quiet_NaN())
                     : VecCopy(ksp->vec_sol, into));
  }
  if (solution != nullptr) *solution = into != nullptr ? into : ksp->vec_sol;
  return success;
}

PetscErrorCode view_ksp(KSP ksp, PetscViewer viewer) { return data_of(ksp).sessions.view(viewer); }

}  // namespace

PetscErrorCode create_ksp(KSP ksp) {
  for (const PCSide side : {PC_LEFT, PC_RIGHT}) {
    PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, side, 2));
    PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, side, 1));
  }
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_LEFT, 3));
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_NATURAL, PC_LEFT, 1));
  ksp->data = new KspData(ksp);
  ksp->setupnewmatrix = PETSC_TRUE;
  ksp->ops->setup = guarded<set_up_ksp>;
  ksp->ops->solve = guarded<solve>;
  ksp->ops->view = guarded<view_ksp>;
  ksp->ops->buildsolution = build_solution;
  ksp->ops->buildresidual = KSPBuildResidualDefault;
  ksp->ops->setfromoptions = [](KSP self, auto items) {
    return guarded<Sessions::read_options<decltype(items)>>(&data_of(self).sessions, items);
  };
  ksp->ops->reset = [](KSP self) {
    data_of(self).sessions.close();
    return success;
  };
  ksp->ops->destroy = [](KSP self) {
    delete &data_of(self);
    self->data = nullptr;
    return success;
  };
  return success;
}

}  // namespace echelon::petsc
