#pragma once

#include "engine/posed_matrix.hpp"
#include "engine/report/step_report.hpp"
#include "engine/settings/context.hpp"

// What is made sure of before a result is handed over. Both are collective.
namespace echelon {

// Refuses a result that is not finite, and puts its norms and hash in the report.
template <class T>
void summarise_result(const EngineContext& context, const HostVectors<T>& result,
                      StepReport& report);

// Checks the result against `posed.as_read` with Eigen, and throws if it is wrong. The report gets
// the figures either way.
template <class T>
void validate_result(const EngineContext& context, const Computation& computation,
                     const PosedMatrix<Wide<T>>& posed, const HostVectors<Wide<T>>& input,
                     const std::optional<HostVectors<Wide<T>>>& left_out,
                     const HostVectors<T>& result, StepReport& report);

}  // namespace echelon
