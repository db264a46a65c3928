#include "options/keys/engine_keys.hpp"

#include "engine/settings/names.hpp"

namespace echelon {
namespace {

CudaOptions read_cuda(const Field& field) {
  constexpr std::int64_t seconds_in_a_week = 604'800;
  field.allow_keys({"kernels", "collectives", "graphs", "timeout"});
  CudaOptions cuda;
  if (const auto f = field.find("kernels")) cuda.kernels = f->choice(cuda_kernel_names);
  if (const auto f = field.find("collectives")) cuda.collectives = f->choice(collectives_names);
  if (const auto f = field.find("graphs")) cuda.graphs = f->flag();
  if (const auto f = field.find("timeout")) cuda.timeout = f->integer(1, seconds_in_a_week);
  return cuda;
}

ValidationOptions read_validation(const Field& field) {
  if (!field.is_map()) return {.enabled = field.flag()};
  field.allow_keys({"direct", "tolerance"});
  ValidationOptions validation;
  if (const auto f = field.find("direct")) validation.direct = f->choice(flag_or_auto_names);
  if (const auto f = field.find("tolerance")) validation.tolerance = f->non_negative();
  return validation;
}

}  // namespace

TriangleOptions read_triangle(const Field& step) {
  TriangleOptions triangle;
  if (const auto f = step.find("triangle")) triangle.side = f->choice(triangle_names);
  if (const auto f = step.find("unit_diagonal")) triangle.unit_diagonal = f->flag();
  if (const auto f = step.find("extract")) {
    triangle.extract = f->flag();
    if (triangle.extract && !triangle.side) {
      throw f->error("needs to know which triangle\n  add `triangle: lower` or `triangle: upper`");
    }
  }
  return triangle;
}

EngineOptions read_engine_keys(const Field& field) {
  EngineOptions settings;
  if (const auto f = field.find("precision")) settings.precision = f->choice(precision_names);
  if (const auto f = field.find("backend")) settings.backend.backend = f->choice(backend_names);
  if (const auto f = field.find("cuda")) settings.backend.cuda = read_cuda(*f);
  if (const auto f = field.find("partition")) settings.partition = f->choice(partition_names);
  if (const auto f = field.find("reorder")) settings.reorder = f->choice(reorder_names);
  if (const auto f = field.find("validate")) settings.validation = read_validation(*f);
  return settings;
}

}  // namespace echelon
