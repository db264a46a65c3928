add_library(echelon_engine STATIC
  validation/direct.cpp
  validation/precise_product.cpp
  validation/residual.cpp
  validation/validation.cpp
)
target_link_libraries(echelon_engine PUBLIC echelon_solvers
                      PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
