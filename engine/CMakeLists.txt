add_library(echelon_engine STATIC
  engine.cpp
  job.cpp
  placement/guidance.cpp
  placement/placement.cpp
  placement/reordering.cpp
  placement/scaling_advice.cpp
  posed_matrix.cpp
  report/measure.cpp
  report/step_json.cpp
  report/step_report.cpp
  validation/direct.cpp
  validation/precise_product.cpp
  validation/residual.cpp
  validation/validation.cpp
  verdict.cpp
)
target_link_libraries(echelon_engine PUBLIC echelon_solvers nlohmann_json::nlohmann_json
                      PRIVATE Eigen3::Eigen)
