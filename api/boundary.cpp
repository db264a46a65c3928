// The C functions. No exception gets past them.
#include <array>
#include <cfenv>

#include "api/handle.hpp"

struct echelon_solver : echelon::SolverHandle {
  using SolverHandle::SolverHandle;

  bool busy = false;
};

namespace echelon {
namespace {

thread_local std::string last_message;

enum class Call : std::int64_t {
  create,
  set_options,
  use_device,
  attach_vectors,
  attach_matrix,
  set_up,
  update,
  solve,
  multiply,
  precondition
};

// A caller may trap on overflow, round another way or flush small numbers to zero. Any of those
// would change the bits.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&callers_); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  std::fenv_t callers_{};
};

template <class Work>
int guarded(Work work) noexcept {
  const DefaultArithmetic arithmetic;
  try {
    try {
      return work();
    } catch (...) {
      const Error error = current_error();
      last_message = printable(error.what());
      return static_cast<int>(error.code());
    }
  } catch (...) {
    last_message = "out of memory";  // short enough to need none
    return ECHELON_MACHINE;
  }
}

void require_running_mpi() {
  int initialised = 0;
  int finalised = 0;
  MPI_Initialized(&initialised);
  MPI_Finalized(&finalised);
  if (initialised != 0 && finalised == 0) return;
  throw bad_input(
      "MPI is not running\n"
      "  call this between MPI_Init and MPI_Finalize, or use echelon_create_serial");
}

echelon_solver& idle(echelon_solver* solver) {
  if (solver == nullptr) throw bad_input("the solver is NULL\n  make one with echelon_create");
  if (solver->busy)
    throw bad_input("this solver is in another call\n  do not call it from a callback");
  return *solver;
}

void begin_call(SolverHandle& handle, Call call) {
  CallerProgress& progress = handle.surroundings().progress;
  const auto number = static_cast<std::int64_t>(call);
  std::array<std::int64_t, 3> most{number, -number, progress.is_set() ? 1 : 0};
  handle.comm().combine(Combine::max, most);
  if (most[0] != -most[1]) {
    throw bad_input(
        "the ranks have called different functions\n  make the same calls on all of them");
  }
  progress.begin_call(most[2] != 0);
}

// The closing barrier lets a rank that has finished hear of one that has failed.
int run_collective(echelon_solver* given, Call call,
                   const std::function<void(SolverHandle&)>& work) noexcept {
  return guarded([&] {
    echelon_solver& solver = idle(given);
    if (solver.comm().native() != MPI_COMM_NULL) require_running_mpi();
    const auto end_call = [](echelon_solver* ended) {
      ended->busy = false;
      ended->comm().set_interruption(nullptr);
    };
    const std::unique_ptr<echelon_solver, decltype(end_call)> in_call(&solver, end_call);
    solver.busy = true;
    try {
      begin_call(solver, call);
      const CallerMemory::Scope card(solver.surroundings().memory);
      const ThreadScope threads(solver.threads());
      work(solver);
      solver.comm().barrier();
    } catch (...) {
      throw solver.comm().share(current_error());
    }
    return ECHELON_OK;
  });
}

// By reference, since a copy could run out of memory where nothing catches it.
template <class Work>
int collective(echelon_solver* given, Call call, const Work& work) noexcept {
  return run_collective(given, call, std::ref(work));
}

template <class Connect>
int create(const Connect& communicator, const char* options, echelon_solver** made) noexcept {
  if (made != nullptr) *made = nullptr;
  return guarded([&] {
    auto solver = std::make_unique<echelon_solver>(communicator());
    const int status = collective(solver.get(), Call::create, [&](SolverHandle& handle) {
      handle.comm().agree([&] {
        if (made == nullptr)
          throw bad_input("the place for the solver is NULL\n  give a pointer's address");
      });
      handle.set_options(options);
    });
    if (status == ECHELON_OK) *made = solver.release();
    return status;
  });
}

std::unique_ptr<Communicator> guest_on(MPI_Comm comm) {
  int between_groups = 0;
  if (comm != MPI_COMM_NULL && comm != MPI_Comm{}) {
    MPI_Comm_test_inter(comm, &between_groups);
    if (between_groups == 0) return std::make_unique<Communicator>(comm, Role::guest);
  }
  throw bad_input("the communicator is {}\n  give one that this rank is in, such as MPI_COMM_WORLD",
                  between_groups != 0 ? "an intercommunicator" : "null");
}

template <class Result>
Result& place_for(Result* result) {
  if (result == nullptr) throw bad_input("the place for the result is NULL\n  give an address");
  return *result;
}

}  // namespace
}  // namespace echelon

using namespace echelon;

const char* echelon_version(void) { return ECHELON_VERSION; }
int32_t echelon_abi_version(void) { return ECHELON_ABI_VERSION; }
const char* echelon_message(void) { return last_message.c_str(); }

int echelon_create(MPI_Comm comm, const char* options, echelon_solver** solver) {
  const auto communicator = [&] {
    require_running_mpi();
    return guest_on(comm);
  };
  return create(communicator, options, solver);
}

int echelon_create_fortran(MPI_Fint comm, const char* options, echelon_solver** solver) {
  const auto communicator = [&] {
    require_running_mpi();
    return guest_on(MPI_Comm_f2c(comm));
  };
  return create(communicator, options, solver);
}

int echelon_create_serial(const char* options, echelon_solver** solver) {
  return create([] { return std::make_unique<Communicator>(Communicator::Serial{}); }, options,
                solver);
}

void echelon_destroy(echelon_solver* solver) {
  if (solver == nullptr) return;
  guarded([&] {
    delete &idle(solver);
    return ECHELON_OK;
  });
}

int echelon_set_options(echelon_solver* solver, const char* options) {
  return collective(solver, Call::set_options,
                    [&](SolverHandle& handle) { handle.set_options(options); });
}

int echelon_use_device(echelon_solver* solver, int32_t device, void* stream) {
  return collective(solver, Call::use_device,
                    [&](SolverHandle& handle) { handle.use_device(device, stream); });
}

int echelon_attach_vectors(echelon_solver* solver, const char* key,
                           const echelon_vectors* vectors) {
  return collective(solver, Call::attach_vectors,
                    [&](SolverHandle& handle) { handle.attach_vectors(key, vectors); });
}

int echelon_attach_matrix(echelon_solver* solver, const char* key, const echelon_matrix* matrix) {
  return collective(solver, Call::attach_matrix,
                    [&](SolverHandle& handle) { handle.attach_matrix(key, matrix); });
}

int echelon_set_up(echelon_solver* solver, const echelon_matrix* matrix, int64_t columns,
                   int32_t flags) {
  return collective(solver, Call::set_up,
                    [&](SolverHandle& handle) { handle.set_up(matrix, columns, flags); });
}

int echelon_update(echelon_solver* solver, const echelon_matrix* matrix, int32_t flags) {
  return collective(solver, Call::update,
                    [&](SolverHandle& handle) { handle.update(matrix, flags); });
}

int echelon_solve(echelon_solver* solver, const echelon_vectors* b, const echelon_vectors* guess,
                  const echelon_vectors* x) {
  std::optional<std::string> shortfall;
  const int status = collective(
      solver, Call::solve, [&](SolverHandle& handle) { shortfall = handle.solve(b, guess, x); });
  if (status != ECHELON_OK || !shortfall) return status;
  last_message = std::move(*shortfall);
  return ECHELON_NOT_CONVERGED;
}

int echelon_multiply(echelon_solver* solver, const echelon_vectors* x, const echelon_vectors* y) {
  return collective(solver, Call::multiply, [&](SolverHandle& handle) { handle.multiply(x, y); });
}

int echelon_precondition(echelon_solver* solver, const echelon_vectors* r,
                         const echelon_vectors* z) {
  return collective(solver, Call::precondition,
                    [&](SolverHandle& handle) { handle.precondition(r, z); });
}

int echelon_get_outcome(echelon_solver* solver, echelon_outcome* outcome) {
  return guarded([&] {
    place_for(outcome) = idle(solver).outcome();
    return ECHELON_OK;
  });
}

int echelon_get_report(echelon_solver* solver, const char** json) {
  return guarded([&] {
    place_for(json) = idle(solver).report();
    return ECHELON_OK;
  });
}

int echelon_set_progress(echelon_solver* solver, echelon_progress_callback callback, void* user) {
  return guarded([&] {
    idle(solver).surroundings().progress.set(callback, user);
    return ECHELON_OK;
  });
}

int echelon_set_log(echelon_solver* solver, echelon_log_callback callback, void* user) {
  return guarded([&] {
    idle(solver).surroundings().log.set_listener([=](const std::string& text, bool is_warning) {
      if (callback != nullptr)
        callback(is_warning ? ECHELON_WARNING : ECHELON_NOTE, text.c_str(), user);
    });
    return ECHELON_OK;
  });
}
