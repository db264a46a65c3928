#include "engine/verdict.hpp"

#include "engine/validation/seal.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// Validation trusts no move: checksums show that what arrived is what was read and computed.
template <class W>
Validation validate_moved(const Communicator& comm, const Claim& claim, const PosedMatrix<W>& posed,
                          const HostVectors<W>& input, const HostVectors<W>* left_out,
                          const HostVectors<W>& result) {
  const HostMatrix<W>& matrix = *posed.as_read;
  const HostVectors<W> moved_input = redistribute(comm, input, matrix.row_layout);
  const HostVectors<W> moved_result = redistribute(comm, result, matrix.row_layout);
  if (seal_of(comm, matrix) != posed.seal || hash_of(comm, moved_input) != hash_of(comm, input) ||
      hash_of(comm, moved_result) != hash_of(comm, result)) {
    throw Error(ExitCode::mismatch,
                "validation failed: the problem changed on its way between ranks\n"
                "  use `partition: rows`, and please report this as a bug",
                true);
  }
  std::optional<HostVectors<W>> moved_part;
  if (left_out != nullptr) moved_part = redistribute(comm, *left_out, matrix.row_layout);
  return validate(comm, claim, matrix, moved_input, moved_result,
                  moved_part ? &*moved_part : nullptr);
}

}  // namespace

template <class T>
void summarise_result(const EngineContext& context, const HostVectors<T>& result,
                      StepReport& report) {
  const Communicator& comm = context.comm;
  if (const auto row = first_non_finite(comm, result)) {
    if (report.solve && report.fell_short()) {
      throw Error(ExitCode::numerical, report.solve->outcome.message, true);
    }
    throw numerical_error(
        "the result is not finite: it overflows in row {} (counting from 0)\n  {}scale the problem",
        *row,
        context.options.precision == Precision::binary32 ? "use `precision: double`, or " : "");
  }
  report.result = ResultSummary{column_norms(comm, result), hash_of(comm, result)};
}

template <class T>
void validate_result(const EngineContext& context, const Computation& computation,
                     const PosedMatrix<Wide<T>>& posed, const HostVectors<Wide<T>>& input,
                     const std::optional<HostVectors<Wide<T>>>& left_out,
                     const HostVectors<T>& result, StepReport& report) {
  const Communicator& comm = context.comm;
  Stopwatch watch;
  const auto check = [&](const HostVectors<Wide<T>>& wide) {
    const Claim claim{computation, context.options.precision, context.options.validation,
                      report.estimated_error, report.solve && report.solve->outcome.singular};
    const HostVectors<Wide<T>>* part = left_out ? &*left_out : nullptr;
    if (posed.seal) return validate_moved(comm, claim, posed, input, part, wide);
    return validate(comm, claim, *posed.as_read, input, wide, part);
  };
  if constexpr (std::is_same_v<T, Wide<T>>) {
    report.validation = check(result);
  } else {
    report.validation = check(convert_vectors<Wide<T>>(comm, result));
  }
  report.seconds.validate = watch.lap(comm, report.loads.validate);
  report.loads.validate.bytes = comm.sum(result.columns * held_bytes(*posed.as_read) +
                                         held_bytes(input) + held_bytes(result));
  if (!report.validation->warning.empty()) context.log.warn(report.validation->warning);
  if (!report.validation->passed) throw Error(ExitCode::mismatch, report.validation->message);
}

#define INSTANTIATE(T)                                                                             \
  template void summarise_result(const EngineContext&, const HostVectors<T>&, StepReport&);        \
  template void validate_result(const EngineContext&, const Computation&,                          \
                                const PosedMatrix<Wide<T>>&, const HostVectors<Wide<T>>&,          \
                                const std::optional<HostVectors<Wide<T>>>&, const HostVectors<T>&, \
                                StepReport&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
