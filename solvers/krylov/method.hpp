#pragma once

#include <cstdint>
#include <limits>

#include "solvers/backend/vectors.hpp"
#include "solvers/krylov/state.hpp"
#include "solvers/settings/solver_options.hpp"

namespace echelon {

// The back-end memory that holds a solve's state.
struct StateList {
  struct Numbers {
    std::string name;
    void* data;
    std::size_t count;
  };

  template <class T>
  void add(std::string name, const Vectors<T>& held) {
    vectors.push_back({std::move(name), &held.layout(), held.columns(), sizeof(T),
                       reinterpret_cast<std::byte*>(held.view().data),
                       held.view().stride * sizeof(T)});
  }
  // `Scalars` is made of doubles alone.
  template <class Scalars>
  void add(std::string name, const Buffer<Scalars>& held) {
    static_assert(sizeof(Scalars) % sizeof(double) == 0);
    numbers.push_back({std::move(name), held.data(), held.bytes() / sizeof(double)});
  }

  std::vector<StateVectors> vectors;
  std::vector<Numbers> numbers;
};

// A Krylov method over a Workspace. Each call only enqueues work, the same every time. Operators
// and sums may run for any column, so they write only scratch; routines skip the columns that are
// not stepping. Every member is collective.
class Method {
 public:
  virtual ~Method() = default;

  // Begins afresh from x, given its true residual in r and that residual's norm in the progress.
  virtual void start() = 0;
  virtual void iterate() = 0;
  // Brings x up to date after a stop, for a method that does not do so in each iteration.
  virtual void settle() {}
  // Without one, the driver counts each iteration, and judges it by the true residual.
  virtual bool has_residual() const { return true; }
  // So many iterations after a start, it stops for another.
  virtual int longest_run() const { return std::numeric_limits<int>::max(); }

  // What must survive from one iteration to the next, beyond x and the progress.
  virtual void list_state(StateList& state) = 0;
  virtual std::int64_t bytes_per_iteration() const = 0;
};

// How a column fares whose residual falls slowly.
struct Pace {
  std::int64_t stall;      // the iterations since it last fell tenfold
  double iterations_left;  // a forecast
};

// The methods that a solve may go through, each set up when its turn comes. Every member that
// changes the rung is collective.
class Ladder {
 public:
  virtual ~Ladder() = default;

  // Of the current method, for the columns that have neither stopped nor paused.
  virtual void enqueue_iteration() = 0;
  virtual Method& method() = 0;
  virtual const SolverOptions& options() const = 0;
  virtual bool is_last() const = 0;
  // After every so many iterations without a tenfold fall, `gives_up` is asked; 0 for never.
  virtual std::int64_t patience() const = 0;
  virtual bool gives_up(Pace pace) = 0;
  // Moves to something stronger, and is false if none can be set up. `why` is for the log. `stall`
  // is that of the column that gave up, or 0 if it fell short in another way.
  virtual bool climb(const std::string& why, std::int64_t stall) = 0;

  virtual void save(StateNumbers& numbers) = 0;
  // False if the saved rung is not on this ladder, as after an upgrade that changed `auto`, or
  // had another preconditioner.
  virtual bool restore(const StateNumbers& numbers) = 0;
};

}  // namespace echelon
