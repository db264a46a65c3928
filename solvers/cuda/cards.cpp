#include "solvers/cuda/cards.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "solvers/cuda/runtime.hpp"
#include "solvers/cuda/small_kernels.hpp"

namespace echelon::gpu {
namespace {

std::string dotted(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Error no_driver() {
  return machine_error(
      "no NVIDIA driver was found\n"
      "  run on a GPU node (in a container, pass the GPU through), or use `backend: cpu`");
}

Error old_driver() {
  return machine_error(
      "the NVIDIA driver is too old: it supports CUDA {}, and Echelon was built with {}\n"
      "  build Echelon with an older toolkit (12.4 or later), or have the driver updated",
      dotted(driver_version()), dotted(CUDART_VERSION));
}

Error no_device() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return machine_error(
      "no GPU is visible{}\n  ask for one (Slurm: --gpus-per-node), or use `backend: cpu`",
      visible == nullptr ? "" : fmt::format(" with CUDA_VISIBLE_DEVICES=\"{}\"", visible));
}

Error discovery_error(cudaError_t status) {
  switch (status) {
    case cudaSuccess:
    case cudaErrorNoDevice:
      return no_device();
    case cudaErrorInsufficientDriver:
      return driver_version() == 0 ? no_driver() : old_driver();
    case cudaErrorStubLibrary:
      return machine_error(
          "the toolkit's stub of libcuda was loaded, and not a driver\n"
          "  take the `stubs` folder off LD_LIBRARY_PATH");
    case cudaErrorSystemNotReady:
      return machine_error(
          "the GPUs are not ready: {}\n  have the node's nvidia-fabricmanager service checked",
          describe(status));
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return machine_error(
          "libcuda does not match the NVIDIA driver: {}\n"
          "  take any `compat` folder off LD_LIBRARY_PATH; a node needs a restart after a driver "
          "update",
          describe(status));
    default:
      return machine_error(
          "CUDA does not start: {}\n  check the node with nvidia-smi, or use `backend: cpu`",
          describe(status));
  }
}

Error start_error(const GpuCard& card, cudaError_t status) {
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
      return machine_error(
          "this build of Echelon has no code for the {} (compute capability {}.{}): {}\n"
          "  build with -DCMAKE_CUDA_ARCHITECTURES={}, and a toolkit that supports it",
          card.name, card.compute_capability / 10, card.compute_capability % 10, describe(status),
          card.compute_capability);
    case cudaErrorDevicesUnavailable:
      return machine_error(
          "GPU {} ({}) is busy, and takes one process at a time\n"
          "  start one rank for each GPU, and see with nvidia-smi what else uses it",
          card.ordinal, card.name);
    case cudaErrorMemoryAllocation:
      return machine_error(
          "out of GPU memory: GPU {} ({}) has too little left to start\n"
          "  see with nvidia-smi what else uses it",
          card.ordinal, card.name);
    default:
      return machine_error(
          "GPU {} ({}) does not start: {}\n  check it with nvidia-smi, or use `backend: cpu`",
          card.ordinal, card.name, describe(status));
  }
}

GpuCard card_at(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  GpuCard card{.ordinal = ordinal,
               .name = properties.name,
               .compute_capability = 10 * properties.major + properties.minor,
               .memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem)};
  std::memcpy(card.uuid.data(), properties.uuid.bytes, card.uuid.size());
  return card;
}

int card_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) throw discovery_error(status);
  return count;
}

}  // namespace

int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

std::vector<GpuCard> visible_cards() {
  std::vector<GpuCard> cards(card_count());
  for (int ordinal = 0; ordinal < std::ssize(cards); ++ordinal) cards[ordinal] = card_at(ordinal);
  return cards;
}

int current_card() {
  card_count();  // which says why, if there is none
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "cudaGetDevice");
  return ordinal;
}

// A scheduler may show every rank its own card as number 0, so only UUIDs tell cards apart.
GpuClaim claim_card(const Communicator& comm, std::optional<int> chosen) {
  int count = 0;
  comm.agree([&] { count = card_count(); });
  const int ordinal = chosen.value_or(comm.rank_on_node() % count);
  GpuClaim claim;
  comm.agree([&] { claim.card = card_at(ordinal); });
  auto taken = comm.all_gather(claim.card.uuid);
  std::sort(taken.begin(), taken.end());
  claim.shared = std::adjacent_find(taken.begin(), taken.end()) != taken.end();
  return claim;
}

void start_card(const GpuCard& card) {
  // From CUDA 12 on this also makes the context.
  cudaError_t status = cudaSetDevice(card.ordinal);
  if (status == cudaSuccess) status = try_kernel(make_stream(Urgency::normal).get());
  if (status != cudaSuccess) throw start_error(card, status);
}

}  // namespace echelon::gpu
