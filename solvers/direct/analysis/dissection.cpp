#include "solvers/direct/analysis/dissection.hpp"

#include <condition_variable>
#include <mutex>
#include <numeric>

#include "base/threads.hpp"
#include "solvers/direct/analysis/domain.hpp"
#include "solvers/direct/analysis/separator.hpp"
#include "solvers/ordering/minimum_degree.hpp"

namespace echelon {
namespace {

// The predicted flops that pay for a first separator and for a further one, in units of what it
// takes to find. The first must also pay for all those below it, and for ordering the domains anew.
constexpr double worth_a_dissection = 12;
constexpr double worth_a_further_cut = 0.5;

struct PlacedVertex {
  LocalIndex place;
  LocalIndex vertex;
};

void place(std::span<const LocalIndex> vertices, LocalIndex first,
           std::vector<PlacedVertex>& placed) {
  const std::size_t known = placed.size();
  placed.resize(known + vertices.size());
  for (std::size_t k = 0; k < vertices.size(); ++k) placed[known + k] = {first++, vertices[k]};
}

// What becomes of a domain: some of its vertices have their places, and the rest are in two sides,
// the larger last.
struct Outcome {
  std::vector<LocalIndex> vertices;
  LocalIndex first;
  std::vector<Domain> sides;
};

// One rank's part of the work.
class Dissector {
 public:
  explicit Dissector(int flops_per_multiplication) : flops_(flops_per_multiplication) {}

  // Hubs would hide the graph's shape from METIS, so they are set aside, to come last.
  void start(const WeightedGraph& graph) {
    Domain whole{{}, std::vector<LocalIndex>(graph.rows()), graph};
    std::iota(whole.vertices.begin(), whole.vertices.end(), 0);
    whole.halo.pointers.assign(graph.rows() + 1, 0);
    if (const std::vector<LocalIndex> hubs = hubs_of(graph); !hubs.empty()) {
      std::vector<Side> sides(graph.rows(), Side::first);
      for (const LocalIndex hub : hubs) sides[hub] = Side::separator;
      place(hubs, graph.rows() - static_cast<LocalIndex>(hubs.size()), placed_);
      whole = side_of(whole, sides, Side::first);
    }
    take(std::move(whole));
  }

  void take(Domain domain) { pending_.push_back(std::move(domain)); }

  // Cuts until a domain comes off that is worth another rank's time.
  std::optional<Domain> spare_domain() {
    while (!pending_.empty()) {
      if (!advance()) continue;
      const auto smaller = pending_.end() - 2;
      if (4 * smaller->graph.nonzeros() < pending_.back().graph.nonzeros()) continue;
      Domain spare = std::move(*smaller);
      pending_.erase(smaller);
      return spare;
    }
    return std::nullopt;
  }

  std::vector<PlacedVertex> finish(const std::function<void()>& side_job) {
    if (pending_.size() == 1) advance();  // with all threads
    run_parts(thread_count(), [&](int part) {
      if (part == 0 && side_job) side_job();
      work_on_pending();
    });
    return std::move(placed_);
  }

 private:
  // Beside other threads, until no domain is left or can come.
  void work_on_pending() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_changed_.wait(lock,
                        [&] { return has_failed_ || !pending_.empty() || busy_threads_ == 0; });
      if (has_failed_ || pending_.empty()) return;
      // The largest has the longest chain of cuts before it.
      if (is_within_part()) {
        std::iter_swap(pending_.end() - 1,
                       std::ranges::max_element(pending_, {}, [](const Domain& domain) {
                         return domain.graph.nonzeros();
                       }));
      }
      Domain domain = take_last();
      ++busy_threads_;
      lock.unlock();
      try {
        Outcome outcome = outcome_of(std::exchange(domain, {}));
        lock.lock();
        record(std::move(outcome));
      } catch (...) {
        if (!lock) lock.lock();
        has_failed_ = true;
        has_changed_.notify_all();
        throw;
      }
      --busy_threads_;
      has_changed_.notify_all();
    }
  }

  Domain take_last() {
    Domain domain = std::move(pending_.back());
    pending_.pop_back();
    return domain;
  }

  // True if it has sides.
  bool record(Outcome outcome) {
    place(outcome.vertices, outcome.first, placed_);
    for (Domain& side : outcome.sides) take(std::move(side));
    return !outcome.sides.empty();
  }

  // Orders the last pending domain, or replaces it with its sides. True for that.
  bool advance() { return record(outcome_of(take_last())); }

  // Nothing if the domain is best left to minimum degree.
  std::vector<Side> choose_sides(const Domain& domain) const {
    const WeightedGraph& graph = domain.graph;
    const LocalIndex last = domain.place.last_separator;
    if (graph.rows() < fewest_vertices_to_cut) return {};
    if (last >= 0 && flops_ * guess_multiplications(graph, last) <
                         worth_a_further_cut * flops_for_a_separator(graph))
      return {};
    return find_separator(graph, domain.place.path, flops_);
  }

  Outcome outcome_of(const Domain& domain) const {
    const std::vector<Side> sides = choose_sides(domain);
    if (sides.empty()) return {order_within_halo(domain), domain.place.first, {}};
    std::vector<Domain> parts(2);
    run_parts(
        2, [&](int k) { parts[k] = side_of(domain, sides, k == 0 ? Side::first : Side::second); });
    std::vector<LocalIndex> separator;
    LocalIndex separator_weight = 0;
    for (LocalIndex v = 0; v < domain.graph.rows(); ++v) {
      if (sides[v] != Side::separator) continue;
      separator.push_back(domain.vertices[v]);
      separator_weight += domain.graph.weights[v];
    }
    if (separator.empty()) separator_weight = domain.place.last_separator;
    LocalIndex first = domain.place.first;
    std::uint32_t path = 2 * domain.place.path;
    for (Domain& part : parts) {
      part.place = {first, path++, separator_weight};
      first += part.graph.rows();
    }
    if (parts[0].graph.nonzeros() > parts[1].graph.nonzeros()) std::swap(parts[0], parts[1]);
    return {std::move(separator), first, std::move(parts)};
  }

  int flops_;
  std::vector<Domain> pending_;
  std::vector<PlacedVertex> placed_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  int busy_threads_ = 0;
  bool has_failed_ = false;
};

}  // namespace

bool dissection_pays(const Pattern& graph, double flops) {
  return graph.rows() >= fewest_vertices_to_cut &&
         flops > worth_a_dissection * flops_for_a_separator(graph);
}

std::vector<LocalIndex> dissect(const Communicator& comm, const WeightedGraph& graph,
                                int flops_per_multiplication,
                                const std::function<void()>& side_job) {
  Dissector dissector(flops_per_multiplication);
  Mail<std::byte> mail;
  const auto take_work = [&](int busy_ranks) {
    if (busy_ranks == 1 && comm.is_root()) dissector.start(graph);
    for (const auto& [from, bytes] : std::exchange(mail, {}))
      dissector.take(unpacked_domain(bytes));
  };
  // The number of ranks that have work doubles in each round.
  int busy_ranks = 1;
  for (; busy_ranks < comm.size(); busy_ranks *= 2) {
    comm.agree([&] {
      take_work(busy_ranks);
      if (comm.rank() + busy_ranks >= comm.size()) return;
      if (const auto spare = dissector.spare_domain())
        mail[comm.rank() + busy_ranks] = packed(*spare);
    });
    mail = comm.exchange(std::move(mail));
  }
  Mail<PlacedVertex> placed;
  std::vector<LocalIndex> order;
  comm.agree([&] {
    take_work(busy_ranks);
    placed[0] = dissector.finish(side_job);
    order.resize(graph.rows());
  });
  for (const auto& [from, vertices] : comm.exchange(std::move(placed))) {
    for (const auto [place, vertex] : vertices) order[place] = vertex;
  }
  return order;
}

}  // namespace echelon
