#pragma once

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "app/run/inputs/inputs.hpp"

namespace echelon {

// Which steps of a case have something in common. Steps are known by their index.
class Sharing {
 public:
  // The first and the last of the steps that have the same thing.
  struct Users {
    std::size_t first;
    std::size_t last;
  };

  // Collective.
  Sharing(const Communicator& comm, const std::vector<Step>& steps);

  Users of_matrix(std::size_t step) const { return matrices_[step]; }
  // The same matrix, operation and settings, whatever the vectors.
  Users of_setup(std::size_t step) const { return setups_[step]; }
  // A chain is the steps whose set-ups follow from each other by updates, where the patterns allow.
  // A set-up follows that of the step before with the same settings, if no later step needs that.
  Users of_chain(std::size_t step) const { return chains_[step]; }

 private:
  std::vector<Users> matrices_;
  std::vector<Users> setups_;
  std::vector<Users> chains_;
};

// What steps leave for later ones. The last step that needs a thing becomes its only owner, and can
// free it early. Steps must ask in order, but any may be skipped.
class Store {
 public:
  Store(const Communicator& comm, const std::vector<Step>& steps) : sharing_(comm, steps) {}

  const Sharing& sharing() const { return sharing_; }

  // The step's matrix, if an earlier step has read it.
  std::optional<SharedMatrix> take_matrix(std::size_t step);
  // Keeps it if a later step needs it.
  void offer_matrix(std::size_t step, const SharedMatrix& matrix);

  // The latest set-up of this type for as many vectors in the step's chain, or else an empty one.
  template <class Setup>
  std::shared_ptr<Setup> take_setup(std::size_t step, int columns) {
    const Sharing::Users users = sharing_.of_chain(step);
    std::vector<std::any>& kept = setups_[users.first][columns];
    std::shared_ptr<Setup> setup;
    for (const std::any& one : kept) {
      if (const auto* fitting = std::any_cast<std::shared_ptr<Setup>>(&one)) setup = *fitting;
    }
    if (!setup) kept.emplace_back(setup = std::make_shared<Setup>());
    if (step == users.last) setups_.erase(users.first);
    return setup;
  }

 private:
  Sharing sharing_;
  // By their first user or that of their chain, and set-ups then by their number of vectors.
  std::map<std::size_t, SharedMatrix> matrices_;
  std::map<std::size_t, std::map<int, std::vector<std::any>>> setups_;
};

}  // namespace echelon
