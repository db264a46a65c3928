#include "app/doctor/job.hpp"

#include <array>
#include <map>

#include "app/about/version.hpp"

namespace echelon::doctor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, host, cpus, cores, mpiruns_cores, threads, gpu)

namespace {

// The facts in which the ranks of a job should agree.
constexpr auto compared_facts = std::to_array<const char*>(
    {"/echelon/version", "/cpu/model", "/cpu/kernels", "/mpi/version", "/mpi/transport",
     "/ucx/version", "/ucx/transports", "/ucx/tls", "/ucx/net_devices", "/ucx/rndv_threshold",
     "/hdf5/version", "/async_io/engine", "/cuda/available", "/cuda/version", "/cuda/driver",
     "/cuda/devices/0/name", "/cusparse/version", "/nccl/version"});

// What a rank tells rank 0.
struct Testimony {
  Place place;
  std::vector<std::string> facts;
  std::vector<std::pair<std::string, std::string>> complaints;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Testimony, place, facts, complaints)

std::vector<Testimony> gather_testimonies(const Communicator& comm, const Json& parts,
                                          const Findings& findings, const Place& place) {
  Testimony mine{place};
  for (const char* fact : compared_facts) {
    const Json::json_pointer pointer(fact);
    mine.facts.push_back(parts.contains(pointer) ? to_text(parts[pointer]) : "none");
  }
  for (const auto& [what, fix] : findings.complaints) mine.complaints.emplace_back(what, fix);
  const std::string text =
      nlohmann::json(mine).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  const Mail<char> letters = comm.exchange(Mail<char>{{0, {text.begin(), text.end()}}});
  std::vector<Testimony> all;
  all.reserve(letters.size());
  for (const auto& [rank, letter] : letters) {
    all.push_back(nlohmann::json::parse(letter).get<Testimony>());
  }
  return all;
}

// Each complaint once, with the ranks that have it unless all do.
void add_own_complaints(std::span<const Testimony> all, std::span<const Place> places,
                        std::vector<Complaint>& complaints) {
  std::map<std::pair<std::string, std::string>, std::vector<int>> holders;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    for (const auto& complaint : all[rank].complaints) {
      std::vector<int>& ranks = holders[complaint];
      if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    }
  }
  for (const auto& [complaint, ranks] : holders) {
    const std::string who = ranks.size() == all.size() ? "" : ranks_text(ranks, places) + ": ";
    complaints.push_back({who + complaint.first, complaint.second});
  }
}

void add_differences(std::span<const Testimony> all, std::span<const Place> places,
                     std::vector<Complaint>& complaints) {
  for (std::size_t fact = 0; fact < compared_facts.size(); ++fact) {
    std::map<std::string, std::vector<int>> holders;
    for (int rank = 0; rank < std::ssize(all); ++rank) {
      const std::vector<std::string>& facts = all[rank].facts;
      holders[fact < facts.size() ? facts[fact] : "none"].push_back(rank);
    }
    if (holders.size() == 1) continue;
    std::string name = compared_facts.at(fact) + 1;
    std::ranges::replace(name, '/', '.');
    std::string values;
    for (const auto& [value, ranks] : holders) {
      values +=
          fmt::format("{} {} for {}", values.empty() ? "" : ";", value, ranks_text(ranks, places));
    }
    complaints.push_back({fmt::format("ranks differ in {}:{}", name, values),
                          "load the same modules and set the same variables on every node, and ask "
                          "for nodes of one kind (Slurm: --constraint)"});
  }
}

// Open MPI falls back on ob1 without a word, and ob1 may then go over TCP.
void add_idle_fabric(const Json& answer, std::vector<Complaint>& complaints) {
  std::error_code unknown;
  const bool has_fabric = !std::filesystem::is_empty("/sys/class/infiniband", unknown) && !unknown;
  if (!has_fabric || answer["mpi"]["transport"] != "ob1" ||
      !answer["network"].contains("between_nodes")) {
    return;
  }
  complaints.push_back({"the node has an InfiniBand or RoCE device, but MPI is not using UCX",
                        "add `--mca pml ucx` to mpirun, or export OMPI_MCA_pml=ucx; if that fails, "
                        "load an MPI that was built with UCX"});
}

}  // namespace

Json examine_job(const Communicator& comm, const Findings& findings, const Place& place) {
  std::error_code unknown;
  Json answer = {{"format_version", 1},
                 {"echelon",
                  {{"available", true},
                   {"version", version()},
                   {"path", std::filesystem::read_symlink("/proc/self/exe", unknown).string()}}}};
  answer.update(findings.parts);
  const std::vector<Testimony> all = gather_testimonies(comm, answer, findings, place);
  std::vector<Place> places;
  std::ranges::transform(all, std::back_inserter(places), &Testimony::place);
  answer["network"] = time_network(comm, places);
  if (!comm.is_root()) return {};

  for (int rank = 0; rank < std::ssize(places); ++rank) {
    const Place& own = places[rank];
    answer["ranks"].push_back({{"rank", rank},
                               {"host", own.host},
                               {"cpus", ranges_text(own.cpus)},
                               {"threads", own.threads},
                               {"gpu", own.gpu.empty() ? Json() : Json(own.gpu)}});
  }
  std::vector<Complaint> complaints = sharing_complaints(places);
  add_own_complaints(all, places, complaints);
  add_differences(all, places, complaints);
  add_idle_fabric(answer, complaints);
  Json& problems = answer["problems"] = Json::array();
  for (const auto& [what, fix] : complaints) problems.push_back({{"problem", what}, {"fix", fix}});
  return answer;
}

}  // namespace echelon::doctor
