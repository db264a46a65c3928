#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/log.hpp"
#include "solvers/backend/device.hpp"
#include "solvers/settings/backend_options.hpp"

namespace echelon {

class CudaPlugin;
struct GpuCard;

// A part of a job, as far as it is known before its set-up. A pass is a product, or the like.
struct MatrixPasses {
  double entries;  // the nonzeros of all ranks times the vectors; infinite if unknown
  double passes;
};

// Called only where `backend: auto` has GPUs to choose from. Collective, and the same on all ranks.
using JobForecast = std::function<std::vector<MatrixPasses>()>;

// The same kind of back end on every rank. Without a forecast, a job is large enough for a GPU. The
// communicator must outlive the device. Collective.
std::unique_ptr<Device> open_device(const Communicator& comm, const BackendOptions& options,
                                    Log& log, const JobForecast& forecast = {});

// Throws unless the card, which must have been started, passes the self-test.
void test_card(const CudaPlugin& plugin, const GpuCard& card, const CudaOptions& options);

}  // namespace echelon
