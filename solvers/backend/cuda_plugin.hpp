#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/library.hpp"
#include "base/log.hpp"
#include "solvers/backend/cuda_options.hpp"
#include "solvers/backend/device.hpp"

namespace echelon {

struct GpuCard {
  int ordinal = 0;  // among those that this process may see
  std::string name;
  std::array<char, 16> uuid{};
  int compute_capability = 0;  // 90 for 9.0
  std::int64_t memory_bytes = 0;
};

// The GPU that a rank has taken.
struct GpuClaim {
  GpuCard card;
  bool shared = false;  // whether any two ranks of the job took the same one
};

// Who can read an address. Pinned and managed memory are for both.
enum class MemoryKind { host, device, both };

// What libechelon_cuda.so offers. An error's first line is the whole reason, in short.
class CudaPlugin {
 public:
  virtual ~CudaPlugin() = default;

  // As CUDA numbers them: 12040 for 12.4. The driver's is 0 where there is none.
  virtual int runtime_version() const = 0;
  virtual int driver_version() const = 0;
  // At least one, or an error that says why there is none.
  virtual std::vector<GpuCard> cards() const = 0;

  // Gives each rank its chosen card, or one by its rank on the node, without starting it.
  // Collective.
  virtual GpuClaim claim(const Communicator& comm, std::optional<int> chosen = {}) const = 0;
  // Makes the card current, and proves that it runs this plugin's kernels.
  virtual void start(const GpuCard& card) const = 0;
  // After start. The communicator must outlive the device. Collective.
  virtual std::unique_ptr<Device> open(const Communicator& comm, const GpuClaim& claim,
                                       const CudaOptions& options, Log& log) const = 0;
  // How long a device of this plugin takes over the work that `enqueue` gives it, by the card's own
  // clock. It waits for that work.
  virtual double seconds_on_card(Device& device, const std::function<void()>& enqueue) const = 0;

  // For a caller of the library. This thread's card:
  virtual int current_card() const = 0;
  virtual void select_card(int ordinal) const = 0;
  virtual MemoryKind kind_of(const void* address) const = 0;
  // Between the host and a card, after the earlier work of the caller's stream. It waits, up to so
  // many seconds.
  virtual void copy(void* to, const void* from, std::size_t bytes, void* stream,
                    std::int64_t timeout) const = 0;
};

LibrarySpec cuda_plugin_library();

// The plugin stays loaded until the process ends.
const CudaPlugin& load_cuda_plugin();

}  // namespace echelon
