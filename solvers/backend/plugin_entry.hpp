#pragma once

#include <string>
#include <typeinfo>

#include "solvers/backend/cuda_plugin.hpp"
#include "solvers/backend/kernels.hpp"

namespace echelon {

// Raise it when an interface in this folder changes.
constexpr int seam_revision = 6;

// The program and the plugin pass C++ objects, so they must come from the same source. Each side
// has its own copy of this: the revision, and the name and size of every routine.
inline std::string seam_signature() {
  return []<class... Routines>(const OneOf<Routines...>* /*list*/) {
    return (std::to_string(seam_revision) + ... +
            (typeid(Routines).name() + std::to_string(sizeof(Routines))));
  }(static_cast<const AnyRoutine<double>*>(nullptr));
}

}  // namespace echelon

// Null if the signature is not the plugin's own.
extern "C" __attribute__((visibility("default"))) const echelon::CudaPlugin* echelon_cuda_plugin(
    const char* signature);
