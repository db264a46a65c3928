#pragma once

#include "engine/settings/computation.hpp"

// The words that cases, logs and reports use for each choice.
namespace echelon {

inline constexpr auto operation_names = std::to_array<Named<Operation>>({
    {"spmv", Operation::spmv},
    {"trisolve", Operation::trisolve},
    {"solve", Operation::solve},
});
inline constexpr auto triangle_names = std::to_array<Named<std::optional<Triangle>>>({
    {"auto", std::nullopt},
    {"lower", Triangle::lower},
    {"upper", Triangle::upper},
});
inline constexpr auto transpose_names = std::to_array<Named<Transpose>>({
    {"false", Transpose::no},
    {"true", Transpose::yes},
    {"conjugate", Transpose::conjugate},
});
inline constexpr auto precision_names = std::to_array<Named<Precision>>({
    {"double", Precision::binary64},
    {"single", Precision::binary32},
});
inline constexpr auto backend_names = std::to_array<Named<Backend>>({
    {"auto", Backend::automatic},
    {"cpu", Backend::cpu},
    {"cuda", Backend::cuda},
});
inline constexpr auto cuda_kernel_names = std::to_array<Named<CudaKernels>>({
    {"native", CudaKernels::native},
    {"cusparse", CudaKernels::cusparse},
});
inline constexpr auto collectives_names = std::to_array<Named<Collectives>>({
    {"auto", Collectives::automatic},
    {"nccl", Collectives::nccl},
    {"mpi", Collectives::mpi},
});
inline constexpr auto partition_names = std::to_array<Named<Partition>>({
    {"auto", Partition::automatic},
    {"rows", Partition::rows},
    {"wavefront", Partition::wavefront},
    {"graph", Partition::graph},
});
inline constexpr auto reorder_names = std::to_array<Named<Reorder>>({
    {"auto", Reorder::automatic},
    {"none", Reorder::none},
    {"cells", Reorder::cells},
    {"rcm", Reorder::rcm},
});
inline constexpr auto flag_or_auto_names = std::to_array<Named<std::optional<bool>>>({
    {"auto", std::nullopt},
    {"true", true},
    {"false", false},
});

// The key that holds an operation's input.
constexpr std::string_view input_key(Operation operation) {
  return operation == Operation::spmv ? "vector" : "rhs";
}

}  // namespace echelon
