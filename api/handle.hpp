#pragma once

#include "api/held_matrix.hpp"
#include "comm/threading/rank_threads.hpp"

namespace echelon {

// What an echelon_solver is. Its members do the work of the C functions with their names, and
// throw.
class SolverHandle {
 public:
  // Collective.
  explicit SolverHandle(std::unique_ptr<Communicator> comm)
      : comm_(std::move(comm)), around_{*comm_} {}
  ~SolverHandle();

  Communicator& comm() { return *comm_; }
  Surroundings& surroundings() { return around_; }
  Threads threads() const { return threads_ ? threads_->team() : Threads{}; }

  // These are collective.
  void set_options(const char* yaml);
  void use_device(int card, void* stream);
  void attach_vectors(const char* key, const echelon_vectors* vectors);
  void attach_matrix(const char* key, const echelon_matrix* matrix);
  void set_up(const echelon_matrix* matrix, std::int64_t columns, int flags);
  void update(const echelon_matrix* matrix, int flags);
  // Returns why it fell short, if it did.
  std::optional<std::string> solve(const echelon_vectors* b, const echelon_vectors* guess,
                                   const echelon_vectors* x);
  void multiply(const echelon_vectors* x, const echelon_vectors* y);
  void precondition(const echelon_vectors* r, const echelon_vectors* z);

  echelon_outcome outcome() const;
  const char* report();

 private:
  HeldMatrix& held();
  void drop_engine();
  void require_operation(std::string_view function, bool fits, std::string_view wanted) const;
  // Refuses an argument that is not the same on all ranks.
  std::string agreed(const std::string& own, std::string_view what) const;
  // Returns the one of `known` that it equals.
  std::string_view agreed_key(const char* key, std::span<const std::string_view> known) const;

  std::unique_ptr<Communicator> comm_;
  Value options_;  // all that has been given
  Surroundings around_;
  std::optional<RankThreads> threads_;  // from the first options on
  std::string unsaid_warning_;          // kept for a set-up, when the caller can listen
  std::unique_ptr<HeldMatrix> held_;
  std::string report_text_;
};

}  // namespace echelon
