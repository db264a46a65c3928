#include "benchmarks/model/sweeps.hpp"

#include "benchmarks/model/rank_work.hpp"
#include "benchmarks/model/simulated_mpi.hpp"
#include "solvers/cpu/cpu_device.hpp"
#include "solvers/distributed/sweep_model.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/distributed/wavefront.hpp"
#include "solvers/generators/generators.hpp"
#include "solvers/ordering/coloured_blocks.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

struct ModelRow {
  bool applies = true;
  std::int64_t product_messages = 0;
  std::int64_t product_entries = 0;
  SweepCost sweep;
};

ModelRow plan_placed(const Communicator& comm, std::string_view kind, GlobalIndex size,
                     std::string_view placement) {
  HostMatrix<double> a = generate(comm, kind, size);
  if (placement == "wavefront") {
    const std::optional<Layout> bands = wavefront_layout(comm, a.row_layout, a.local, a.ghosts);
    if (!bands) return {.applies = false};
    a = redistribute(comm, a, *bands);
  }
  // The whole system is put in blocks.
  if (placement == "blocks") {
    const Renumbering blocks = block_ordering(comm, a).renumbering;
    a = renumbered(comm, a, blocks, blocks);
  }
  const HaloPlan halo = plan_halo(comm, a.column_layout, a.ghosts);
  ModelRow row{.product_messages = comm.sum(std::ssize(halo.receives)),
               .product_entries = comm.sum(halo.ghost_count)};
  // Colours stay inside a preconditioner, so they leave the product as it is.
  if (placement == "multicolor") {
    const Renumbering colours = multicolor_ordering(comm, a);
    a = renumbered(comm, a, colours, colours);
  }
  a = triangle_of(a, Triangle::lower);
  const auto device = make_cpu_device(comm, available_simd_targets().front());
  row.sweep = model_sweep(comm, a.local, schedule_for(*device, a, Triangle::lower));
  return row;
}

void print_model_row(std::string_view kind, GlobalIndex size, int ranks,
                     std::string_view placement) {
  ModelRow row;
  const int most_peers = run_simulated_ranks(ranks, on_each_rank([&](const Communicator& comm) {
                                               row = plan_placed(comm, kind, size, placement);
                                             }));
  if (!row.applies) return;
  fmt::print("| {} | {} | {} | {} | {} | {} | {} | {} | {:.3f} | {:.1f} |\n", ranks, placement,
             most_peers, row.product_messages, row.product_entries, row.sweep.messages,
             row.sweep.entries, row.sweep.most_stages, 1e3 * row.sweep.path_seconds,
             row.sweep.speed_up());
  std::fflush(stdout);
}

}  // namespace

void print_sweeps(std::string_view kind, GlobalIndex size, std::span<const int> rank_counts) {
  fmt::print(
      "| ranks | placement | most peers | product: messages | entries | solve: messages | entries "
      "| most stages | critical path, ms | speed-up "
      "|\n|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const int ranks : rank_counts) {
    for (const char* placement : {"rows", "wavefront", "multicolor", "blocks"}) {
      print_model_row(kind, size, ranks, placement);
    }
  }
}

}  // namespace echelon
