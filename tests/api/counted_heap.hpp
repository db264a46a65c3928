#pragma once

#include <cstdint>

// This program's operator new, which the library uses too.
namespace echelon::testing::heap {

std::int64_t live_blocks();
std::int64_t allocations();
// The allocation that many from now throws, once. A negative number disarms it.
void fail_after(std::int64_t count);

}  // namespace echelon::testing::heap
