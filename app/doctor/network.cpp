#include <algorithm>

#include "app/doctor/job.hpp"
#include "engine/report/measure.hpp"

namespace echelon::doctor {
namespace {

constexpr int short_trials = 101;
constexpr int long_trials = 11;
constexpr std::size_t long_message = std::size_t{1} << 20U;

// The median leaves out the first trials, which make the connection.
double median_seconds(int trials, const std::function<void()>& work) {
  std::vector<double> seconds(trials);
  for (double& time : seconds) {
    const Stopwatch watch;
    work();
    time = watch.elapsed();
  }
  std::ranges::nth_element(seconds, seconds.begin() + trials / 2);
  return seconds[trials / 2];
}

// For rank 0 and its partner.
double one_way_seconds(const Communicator& comm, int partner, std::size_t bytes, int trials) {
  std::vector<char> message(bytes);
  Requests requests(comm, Tag::transport);
  const int other = comm.is_root() ? partner : 0;
  const auto round_trip = [&] {
    for (const bool sends : {comm.is_root(), !comm.is_root()}) {
      if (sends) requests.send(other, message.data(), bytes);
      if (!sends) requests.receive(other, message.data(), bytes);
      requests.wait();
    }
  };
  return median_seconds(trials, round_trip) / 2;
}

// The first other rank that is, or is not, on rank 0's node. 0 if there is none.
int partner_of_root(std::span<const Place> places, bool same_node) {
  for (int rank = 1; rank < std::ssize(places); ++rank) {
    if ((places[rank].host == places[0].host) == same_node) return rank;
  }
  return 0;
}

}  // namespace

Json time_network(const Communicator& comm, std::span<const Place> places) {
  Json network = Json::object();
  if (comm.size() == 1) return network;
  for (const bool same_node : {true, false}) {
    int partner = partner_of_root(places, same_node);
    comm.broadcast(partner);
    if (partner == 0 || (!comm.is_root() && comm.rank() != partner)) continue;
    const double latency = one_way_seconds(comm, partner, sizeof(double), short_trials);
    const double transfer = one_way_seconds(comm, partner, long_message, long_trials);
    network[same_node ? "within_node" : "between_nodes"] = {
        {"partner", partner},
        {"latency_seconds", latency},
        {"gigabytes_per_second", long_message / transfer / 1e9}};
  }
  comm.barrier();
  network["reduction_seconds"] = comm.max(median_seconds(short_trials, [&] { comm.sum(1); }));
  return network;
}

}  // namespace echelon::doctor
