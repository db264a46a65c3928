#pragma once

#include "solvers/settings/solver_options.hpp"

namespace echelon {

enum class EngineKind { automatic, io_uring, aio, threads };

inline constexpr auto engine_names = std::to_array<Named<EngineKind>>({
    {"auto", EngineKind::automatic},
    {"io_uring", EngineKind::io_uring},
    {"aio", EngineKind::aio},
    {"threads", EngineKind::threads},
});

}  // namespace echelon
