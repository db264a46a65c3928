#pragma once

#include <driver_types.h>

#include <cstdint>

// Small kernels, each of which is right, or has one fault if `planted` is set.
namespace echelon::planted {

constexpr int threads = 64;
constexpr int blocks = 16;
constexpr int length = threads * blocks;

using Enqueue = void(bool planted, std::int32_t* values, std::int32_t* flags, cudaStream_t stream);

// Each sets values[i] to i + 1, given zeros in both arrays.
Enqueue barrier_kernel;
Enqueue release_kernel;
Enqueue acquire_kernel;
Enqueue ticket_kernel;
Enqueue shuffle_kernel;
Enqueue bounds_kernel;

}  // namespace echelon::planted
