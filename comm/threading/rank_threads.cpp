#include "comm/threading/rank_threads.hpp"

#include "base/phrases.hpp"
#include "comm/mpi_status.hpp"
#include "comm/threading/share.hpp"
#include "comm/threading/trial.hpp"
#include "comm/threading/variables.hpp"

namespace echelon {
namespace {

// The CPUs of the communicator's ranks on this node.
struct NodeMasks {
  std::vector<CpuList> masks;
  int own = 0;
};

NodeMasks gather_masks(const Communicator& comm) {
  const CpuList cpus = allowed_cpus();
  if (comm.size() == 1) return {{cpus}};
  const int width = comm.max(cpus.empty() ? 0 : cpus.back()) + 1;
  MPI_Comm node = MPI_COMM_NULL;
  comm.barrier();
  check_mpi(MPI_Comm_split_type(comm.native(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  const std::unique_ptr<MPI_Comm, decltype(&MPI_Comm_free)> owner(&node, MPI_Comm_free);
  int ranks = 0;
  int own = 0;
  MPI_Comm_size(node, &ranks);
  MPI_Comm_rank(node, &own);
  comm.barrier();

  const auto at = [&](int rank, int cpu) { return static_cast<std::size_t>(rank) * width + cpu; };
  std::vector<char> may_use(at(ranks, 0));
  for (const int cpu : cpus) may_use[at(own, cpu)] = 1;
  comm.barrier();
  check_mpi(MPI_Allgather(MPI_IN_PLACE, width, MPI_BYTE, may_use.data(), width, MPI_BYTE, node));
  comm.barrier();

  std::vector<CpuList> masks(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    for (int cpu = 0; cpu < width; ++cpu) {
      if (may_use[at(rank, cpu)] != 0) masks[rank].push_back(cpu);
    }
  }
  return {std::move(masks), own};
}

// Where no launcher tells, all of the program's ranks outside the communicator may be here.
int ranks_of_node(const Communicator& comm, int seen) {
  if (const std::optional<int> launched = launched_on_node()) return std::max(*launched, seen);
  int world = 0;
  if (comm.native() != MPI_COMM_NULL) MPI_Comm_size(MPI_COMM_WORLD, &world);
  return seen + std::max(world - comm.size(), 0);
}

struct OwnShare {
  int cores;
  int cpus;
  bool has_cpus_alone;
};

OwnShare own_share(const Communicator& comm) {
  NodeMasks node = gather_masks(comm);
  const CpuList cpus = node.masks[node.own];
  const CpuList launchers = launchers_cpus();
  ShareLimits limits{.ranks = ranks_of_node(comm, static_cast<int>(node.masks.size())),
                     .launchers_cores = static_cast<int>(launchers.size())};
  const bool has_cpus_alone = fair_share(node.masks, node.own, limits) == std::ssize(cpus);

  // Slurm counts CPUs, and need not bind a task to those that it grants.
  const double quota = cpu_quota().value_or(limits.cores_of_node);
  const auto share_in_units_of = [&](double cpus_of_unit) {
    const auto granted = [&](const char* name) {
      const std::optional<int> count = count_in_variable(name);
      return count ? std::min(*count / cpus_of_unit, quota) : quota;
    };
    limits.cores_of_node = granted("SLURM_CPUS_ON_NODE");
    limits.cores_of_rank = granted("SLURM_CPUS_PER_TASK");
    return fair_share(node.masks, node.own, limits);
  };
  const int share_of_cpus = share_in_units_of(1);
  for (CpuList& mask : node.masks) mask = cores_of(mask);
  limits.launchers_cores = static_cast<int>(cores_of(launchers).size());
  const auto cores = static_cast<double>(node.masks[node.own].size());
  return {share_in_units_of(cores > 0 ? static_cast<double>(cpus.size()) / cores : 1),
          share_of_cpus, has_cpus_alone};
}

std::string oversubscription_warning(const Communicator& comm, int threads, int cpus,
                                     bool is_automatic) {
  const int first = comm.min(threads > cpus ? comm.rank() : comm.size());
  if (first == comm.size()) return {};
  std::string warning = fmt::format(
      "{} gives rank {} {} threads, but its share of the node is {}, so it will be slow\n"
      "  {}, or give each rank more cores (mpirun: --map-by slot:PE={}, srun: --cpus-per-task={})",
      is_automatic ? "OMP_NUM_THREADS" : "`threads`", first, threads, counted(cpus, "CPU"),
      is_automatic ? "unset it" : "set `threads: auto`", threads, threads);
  comm.broadcast(warning, first);
  return warning;
}

int count_within(Threads threads) {
  const ThreadScope scope(threads);
  return thread_count();
}

// The size of the team that this thread has started.
thread_local int started_team = 1;

}  // namespace

RankThreads::RankThreads(const Communicator& comm, std::optional<int> setting)
    : is_automatic_(!setting), is_guest_(comm.role() == Role::guest) {
  const OwnShare share = own_share(comm);
  // OpenMP pins the threads of all ranks with the same mask to the same CPUs. A host can undo that.
  const bool piles_up = openmp_pins_threads() && !share.has_cpus_alone;
  const std::optional<int> given = setting ? setting : count_in_variable("OMP_NUM_THREADS");
  count_ = std::min({given.value_or(piles_up && is_guest_ ? 1 : share.cores), most_threads,
                     count_in_variable("OMP_THREAD_LIMIT").value_or(most_threads)});
  if (is_automatic_) count_ = std::min(count_, 1 + threads_within_address_space());
  count_ = start_team(comm);
  warning_ = oversubscription_warning(comm, count_, share.cpus, is_automatic_);
  if (!piles_up || is_guest_) return;
  const ThreadScope scope({count_});
  run_parts(count_, [cpus = allowed_cpus()](int /*part*/) { let_this_thread_use(cpus); });
}

// Ranks draw on one limit of processes, so all hold their trials at once.
int RankThreads::start_team(const Communicator& comm) const {
  constexpr int spare = 4;  // for checkpoints, the watchdog and MPI
  // Solvers that divide the threads start only their part of them.
  const int size = count_within({count_, is_automatic_ && is_guest_});
  int allowed = count_;
  const int wanted = size > started_team ? size - started_team + spare : 0;
  {
    const TrialThreads trial(wanted);
    const bool falls_short = trial.started() < wanted;
    if (comm.any(falls_short)) {
      comm.agree([&] {
        if (is_automatic_ || !falls_short) return;
        throw machine_error(
            "cannot start {} threads on rank {}\n"
            "  set `threads` to auto or a lower number, or raise `ulimit -u` or `ulimit -v`",
            count_, comm.rank());
      });
      allowed = std::min(count_, started_team + trial.started() / 2);
    }
  }
  if (const int team = std::min(size, allowed); team > started_team) {
    const ThreadScope scope({team});
    run_parts(team, [](int /*part*/) {});
    started_team = team;
  }
  return allowed;
}

// The child of a fork has one, whatever it asks for.
int RankThreads::count() const { return count_within({count_}); }

Threads RankThreads::team() const {
  const bool is_new = count_ > started_team;
  return {is_new ? start_team(Communicator(Communicator::Serial{})) : count_,
          is_automatic_ && is_guest_};
}

}  // namespace echelon
