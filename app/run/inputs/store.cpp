#include "app/run/inputs/store.hpp"

#include "io/case/case_file.hpp"

namespace echelon {
namespace {

// One text for each matrix, under whatever names the steps know it.
std::string matrix_identity(MatrixSource source) {
  if (auto* object = std::get_if<FileObject>(&source)) {
    std::error_code missing;
    std::filesystem::path real = std::filesystem::canonical(object->file, missing);
    if (!missing) object->file = std::move(real);
  }
  return resolved_step({.matrix = std::move(source), .input = NamedVector::ones});
}

// A new setting of a step counts here as soon as the resolved case states it.
std::string settings_identity(Step step) {
  step.matrix = GeneratedMatrix{};
  step.attached.matrices.clear();
  step.name.clear();
  step.input = NamedVector::ones;
  step.initial_guess.reset();
  step.repeat = 1;
  return resolved_step(step);
}

std::string setup_identity(const Step& step) {
  std::string identity = matrix_identity(step.matrix) + settings_identity(step);
  for (const auto& [key, source] : step.attached.matrices) {
    identity.append(key).append(matrix_identity(source));
  }
  return identity;
}

// Rank 0 decides, since nodes may see files differently.
std::vector<Sharing::Users> users_by(const Communicator& comm, const std::vector<Step>& steps,
                                     const std::function<std::string(const Step&)>& identity) {
  std::vector<Sharing::Users> users(steps.size());
  if (steps.size() == 1) return users;
  comm.agree([&] {
    if (!comm.is_root()) return;
    std::map<std::string, std::size_t> firsts;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      users[i].first = firsts.try_emplace(identity(steps[i]), i).first->second;
      users[users[i].first].last = i;
    }
    for (Sharing::Users& one : users) one.last = users[one.first].last;
  });
  comm.broadcast(users);
  return users;
}

std::vector<Sharing::Users> chains_of(const std::vector<Step>& steps,
                                      const std::vector<Sharing::Users>& setups,
                                      const std::vector<Sharing::Users>& settings) {
  std::vector<Sharing::Users> chains(steps.size());
  std::map<std::size_t, std::size_t> latest;  // step, by the first with its settings
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t before =
        std::exchange(latest.try_emplace(settings[i].first, i).first->second, i);
    if (setups[i].first < i) {
      chains[i].first = chains[setups[i].first].first;
    } else {
      const bool follows = setups[before].last == before && !steps[i].null_vectors_are_previous();
      chains[i].first = before < i && follows ? chains[before].first : i;
    }
    chains[chains[i].first].last = i;
  }
  for (Sharing::Users& one : chains) one.last = chains[one.first].last;
  return chains;
}

}  // namespace

Sharing::Sharing(const Communicator& comm, const std::vector<Step>& steps)
    : matrices_(
          users_by(comm, steps, [](const Step& step) { return matrix_identity(step.matrix); })),
      setups_(users_by(comm, steps, setup_identity)),
      chains_(chains_of(steps, setups_, users_by(comm, steps, settings_identity))) {}

std::optional<SharedMatrix> Store::take_matrix(std::size_t step) {
  auto kept = matrices_.extract(sharing_.of_matrix(step).first);
  if (!kept) return std::nullopt;
  offer_matrix(step, kept.mapped());
  return std::move(kept.mapped());
}

void Store::offer_matrix(std::size_t step, const SharedMatrix& matrix) {
  const Sharing::Users users = sharing_.of_matrix(step);
  if (step < users.last) matrices_.emplace(users.first, matrix);
}

}  // namespace echelon
