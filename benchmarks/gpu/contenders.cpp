#include "benchmarks/gpu/contenders.hpp"

#include <cstdlib>

namespace echelon::benchmark {
namespace {

// Not through open_device, whose own trial of the card would stand first in every profile.
Contender open_contender(const Communicator& comm, std::string name, const CudaOptions& options) {
  const CudaPlugin* plugin = nullptr;
  comm.agree([&] { plugin = &load_cuda_plugin(); });
  const GpuClaim claim = plugin->claim(comm);
  comm.agree([&] { plugin->start(claim.card); });
  static Log silent;
  return {std::move(name), !options.sliced_ell, plugin, plugin->open(comm, claim, options, silent)};
}

}  // namespace

Field open_field(const Communicator& comm, const Rivals& rivals) {
  Field field;
  field.contenders.push_back(open_contender(comm, "native", {}));
  const auto enter = [&](const std::string& name, const CudaOptions& options) {
    try {
      field.contenders.push_back(open_contender(comm, name, options));
    } catch (const Error& error) {
      if (!error.shared()) throw;
      field.absent.push_back(fmt::format("{}: {}", name, error.what()));
    }
  };
  if (rivals.cusparse) {
    enter("cuSPARSE, CSR", {.kernels = CudaKernels::cusparse});
    enter("cuSPARSE, sliced ELL", {.kernels = CudaKernels::cusparse, .sliced_ell = true});
  }
  for (const std::filesystem::path& variant : rivals.variants) {
    setenv(cuda_plugin_library().variable.c_str(), variant.c_str(), 1);
    enter("variant " + variant.stem().string(), {});
  }
  return field;
}

}  // namespace echelon::benchmark
