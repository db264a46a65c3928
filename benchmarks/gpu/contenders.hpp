#pragma once

#include <filesystem>

#include "solvers/backend/cuda_plugin.hpp"

namespace echelon::benchmark {

// One set of kernels on the card.
struct Contender {
  std::string name;
  bool solves;  // sliced ELL is for products only
  const CudaPlugin* plugin;
  std::unique_ptr<Device> device;

  // By the card's clock, on the slowest rank. Collective.
  double seconds_for(const std::function<void()>& enqueue) const {
    return device->comm().max(plugin->seconds_on_card(*device, enqueue));
  }
};

struct Field {
  std::vector<Contender> contenders;  // the native kernels first
  std::vector<std::string> absent;    // the name of each that did not open, and why
};

struct Rivals {
  bool cusparse = true;
  std::vector<std::filesystem::path> variants;  // other builds of the plugin
};

// Only the native kernels must open. Collective.
Field open_field(const Communicator& comm, const Rivals& rivals);

}  // namespace echelon::benchmark
