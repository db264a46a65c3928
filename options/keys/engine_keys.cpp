#include "options/keys/engine_keys.hpp"

#include "comm/threading/rank_threads.hpp"
#include "engine/settings/names.hpp"

namespace echelon::keys {
namespace {

OptionTable cuda_keys(CudaOptions& cuda) {
  constexpr std::int64_t seconds_in_a_week = 604'800;
  return {
      Option("kernels", cuda.kernels, choice(cuda_kernel_names), "Echelon's own, or cuSPARSE's"),
      Option("collectives", cuda.collectives, choice(collectives_names),
             "How the cards communicate"),
      Option("graphs", cuda.graphs, flag(), "Replay iterations as CUDA graphs"),
      Option("timeout", cuda.timeout, integer(1, seconds_in_a_week),
             "Seconds to wait for work that needs other ranks"),
  };
}

OptionTable validation_keys(ValidationOptions& validation) {
  return {
      Option("direct", validation.direct, choice(flag_or_auto_names),
             "Compare with a direct solution"),
      Option("tolerance", validation.tolerance, non_negative(),
             "On the backward error, in place of the default tests"),
  };
}

Binding validation_value(ValidationOptions& validation) {
  return {[&validation](const Field& field) {
            validation.enabled = field.is_map() || field.flag();
            if (field.is_map()) validation_keys(validation).read(field);
          },
          [&validation] {
            return validation.enabled ? validation_keys(validation).write() : scalar_value(false);
          },
          [&validation] {
            return either({flag().shape, validation_keys(validation).shape()});
          }};
}

}  // namespace

OptionTable engine_keys(EngineOptions& engine) {
  return {
      Option("precision", engine.precision, choice(precision_names), "Of the arithmetic"),
      Option("backend", engine.backend.backend, choice(backend_names), "CPUs or GPUs"),
      Option("cuda", section([&engine] { return cuda_keys(engine.backend.cuda); }),
             "The settings of the GPU back end"),
      Option("partition", engine.partition, choice(partition_names), "How ranks share the rows"),
      Option("reorder", engine.reorder, choice(reorder_names), "How rows are renumbered"),
      Option("threads", engine.threads, integer_or_auto(1, most_threads), "Of each rank"),
      Option("validate", validation_value(engine.validation), "Check the result"),
  };
}

}  // namespace echelon::keys
