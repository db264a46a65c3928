#include "solvers/ordering/graph_partition.hpp"

#include <cstdio>  // which ptscotch.h needs, and does not include

#ifdef ECHELON_HAS_PTSCOTCH
#include <ptscotch.h>
#endif

namespace echelon {

#ifdef ECHELON_HAS_PTSCOTCH
namespace {

constexpr double allowed_imbalance = 0.02;

template <class Object, void (*end)(Object*)>
class ScotchObject {
 public:
  template <class Begin>
  explicit ScotchObject(Begin begin) {
    if (begin(&object_) != 0) throw machine_error("PT-Scotch could not start");
  }
  ~ScotchObject() { end(&object_); }
  ScotchObject(const ScotchObject&) = delete;
  ScotchObject& operator=(const ScotchObject&) = delete;

  Object* get() { return &object_; }

 private:
  Object object_{};
};

// This rank's vertices. No array is empty, since PT-Scotch takes a null pointer as "not given".
struct ScotchGraph {
  std::vector<SCOTCH_Num> starts{0};
  std::vector<SCOTCH_Num> neighbours;
  std::vector<SCOTCH_Num> loads;
};

ScotchGraph scotch_graph_of(const Communicator& comm, const Weights& weights) {
  const Weights both = symmetrised(comm, weights);
  if (row_weight(both.rows(), comm.sum(both.local.nonzeros())) >= SCOTCH_NUMMAX) {
    throw machine_error(
        "this matrix is too large for a PT-Scotch with {}-bit indices\n"
        "  build Echelon with one that has 64-bit indices, or leave `partition` out",
        8 * sizeof(SCOTCH_Num));
  }
  ScotchGraph graph;
  comm.agree([&] {
    graph.neighbours.reserve(both.local.nonzeros() + 1);
    for (LocalIndex row = 0; row < both.local.rows(); ++row) {
      for (const LocalIndex column : both.local.columns_of(row)) {
        if (column == row) continue;
        graph.neighbours.push_back(static_cast<SCOTCH_Num>(both.global_column(column)));
      }
      graph.starts.push_back(static_cast<SCOTCH_Num>(graph.neighbours.size()));
      graph.loads.push_back(static_cast<SCOTCH_Num>(row_weight(1, weights.local.length(row))));
    }
    graph.neighbours.push_back(0);
    graph.loads.push_back(0);
  });
  return graph;
}

std::vector<SCOTCH_Num> parts_of_graph(const Communicator& comm, ScotchGraph graph) {
  const auto check = [&comm](int status) {
    if (comm.all(status == 0)) return;
    throw machine_error(
        "PT-Scotch could not partition the matrix, perhaps for lack of memory\n"
        "  use more nodes, or leave `partition` out");
  };
  // A communicator of its own keeps its messages from ours.
  comm.barrier();
  const Communicator apart(comm.native());
  const auto begin_graph = [&](SCOTCH_Dgraph* g) { return SCOTCH_dgraphInit(g, apart.native()); };
  const auto vertices = static_cast<SCOTCH_Num>(graph.starts.size() - 1);
  const SCOTCH_Num edges = graph.starts.back();
  ScotchObject<SCOTCH_Dgraph, SCOTCH_dgraphExit> built(begin_graph);
  check(SCOTCH_dgraphBuild(built.get(), 0, vertices, vertices, graph.starts.data(), nullptr,
                           graph.loads.data(), nullptr, edges, edges, graph.neighbours.data(),
                           nullptr, nullptr));

  // One thread, since only one may call MPI, and the same choices in every run.
  ScotchObject<SCOTCH_Context, SCOTCH_contextExit> context(SCOTCH_contextInit);
  check(SCOTCH_contextThreadSpawn(context.get(), 1, nullptr));
  check(SCOTCH_contextOptionSetNum(context.get(), SCOTCH_OPTIONNUMDETERMINISTIC, 1));
  check(SCOTCH_contextOptionSetNum(context.get(), SCOTCH_OPTIONNUMRANDOMFIXEDSEED, 1));
  check(SCOTCH_contextRandomClone(context.get()));
  SCOTCH_contextRandomSeed(context.get(), 1);
  ScotchObject<SCOTCH_Dgraph, SCOTCH_dgraphExit> bound(begin_graph);
  check(SCOTCH_contextBindDgraph(context.get(), built.get(), bound.get()));

  ScotchObject<SCOTCH_Strat, SCOTCH_stratExit> strategy(SCOTCH_stratInit);
  check(SCOTCH_stratDgraphMapBuild(strategy.get(), SCOTCH_STRATSPEED, comm.size(), comm.size(),
                                   allowed_imbalance));
  std::vector<SCOTCH_Num> parts(vertices + 1);
  check(SCOTCH_dgraphPart(bound.get(), comm.size(), strategy.get(), parts.data()));
  parts.pop_back();
  return parts;
}

}  // namespace

void require_graph_partitioner() {}

Renumbering graph_partition(const Communicator& comm, const Weights& weights) {
  const Layout& layout = weights.row_layout;
  if (!layout.contiguous()) throw std::logic_error("a graph's rows are not in rank order");
  Renumbering ordering = Renumbering::identity(layout);
  if (comm.size() == 1 || weights.rows() == 0) return ordering;
  const std::vector<SCOTCH_Num> parts = parts_of_graph(comm, scotch_graph_of(comm, weights));

  std::vector<GlobalIndex> sizes(comm.size(), 0);
  for (const SCOTCH_Num part : parts) ++sizes[part];
  // A rank numbers its rows of a part from the last one down, so it needs the count through itself.
  std::vector<GlobalIndex> ends = sizes;
  comm.sum_through(ends);
  comm.combine(Combine::sum, sizes);

  // Ranks own whole blocks, so the few rows past a part's last whole one go with the next.
  std::vector<Layout::Share> shares(comm.size());
  GlobalIndex first = 0;
  for (int part = 0; part < comm.size(); ++part) {
    shares[part] = {first - first % layout.sum_block(), part};
    ends[part] += first;
    first += sizes[part];
  }
  ordering.to = Layout(layout.global_size(), shares, comm.rank());
  for (LocalIndex row = layout.local_size() - 1; row >= 0; --row) {
    ordering.numbers[row] = --ends[parts[row]];
  }
  return ordering;
}

#else

void require_graph_partitioner() {
  throw machine_error(
      "`partition: graph` needs PT-Scotch, and this Echelon was built without it\n"
      "  install version 7 or later (apt: libptscotch-dev) and build again, or use `reorder: rcm`");
}

Renumbering graph_partition(const Communicator& /*comm*/, const Weights& weights) {
  require_graph_partitioner();
  return Renumbering::identity(weights.row_layout);
}

#endif

}  // namespace echelon
