#include "benchmarks/entrants.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/distributed/wavefront.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon::benchmark {
namespace {

// Another layout, if the problem's triangular solves gain from one.
std::optional<Layout> better_layout(const Communicator& comm, const Problem& problem) {
  const HostMatrix<double>& a = problem.matrix;
  if (problem.task == Task::spmv || pipelines_well(comm, a.row_layout, a.local, a.ghosts)) {
    return std::nullopt;
  }
  return wavefront_layout(comm, a.row_layout, a.local, a.ghosts);
}

// `together` columns go through the operator at a time.
Entrant operator_entrant(std::string name, Device& device, const Problem& problem,
                         const std::function<std::optional<Layout>()>& choose_layout,
                         int together) {
  const Communicator& comm = device.comm();
  std::shared_ptr<Operator<double>> op;
  std::optional<Layout> layout;
  const auto analyse = [&](const HostMatrix<double>& a) {
    op = problem.task == Task::spmv ? make_product(device, a, together)
                                    : make_triangular_solve(device, a, Triangle::lower, together);
  };
  const double analysis = seconds_for(comm, [&] {
    layout = choose_layout();
    return layout ? analyse(redistribute(comm, problem.matrix, *layout)) : analyse(problem.matrix);
  });
  const int columns = problem.input.columns;
  const auto input = std::make_shared<Vectors<double>>(
      device, layout ? redistribute(comm, problem.input, *layout) : problem.input);
  const auto output = std::make_shared<Vectors<double>>(
      device, layout.value_or(problem.matrix.row_layout), columns);
  const auto run = [&device, op, input, output, together, columns] {
    for (int c = 0; c < columns; c += together) {
      op->apply(input->view().from(c), output->view().from(c));
    }
    device.synchronize();
    return 0;
  };
  const auto result = [&comm, &problem, output] {
    return redistribute(comm, output->download(), problem.matrix.row_layout);
  };
  return {std::move(name), run, result, op->bytes_moved() * columns / together, analysis};
}

}  // namespace

Entrant echelon_entrant(std::string name, Device& device, const Problem& problem) {
  return operator_entrant(
      std::move(name), device, problem, [&] { return better_layout(device.comm(), problem); },
      problem.input.columns);
}

Entrant on_one_rank(Device& device, const Problem& problem) {
  const Layout::Share all{0, 0};
  return operator_entrant(
      "Echelon on 1 rank", device, problem,
      [&] {
        return Layout(problem.matrix.rows(), {&all, 1}, device.comm().rank());
      },
      problem.input.columns);
}

Entrant column_by_column(Device& device, const Problem& problem) {
  return operator_entrant(
      "Echelon one by one", device, problem, [&] { return better_layout(device.comm(), problem); },
      1);
}

}  // namespace echelon::benchmark
