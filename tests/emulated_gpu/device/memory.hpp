#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Device memory is one range of addresses, which faults unless the device is at work. It starts
// with every bit set, which is NaN in either precision.
namespace echelon::emulated {

constexpr std::size_t address_space_bytes = std::size_t{8} << 30;
constexpr int unset_byte = 0xff;

// Reserves zero-filled pages, which cost nothing until they are touched.
std::byte* reserve_pages(std::size_t bytes);

std::byte* device_base();
inline bool is_device_address(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(device_base()) <
         address_space_bytes;
}

// Null if the device is full.
void* allocate_device(std::size_t bytes);
// For the emulation's own use: it is never freed, and does not count against the device's size.
void* allocate_internal(std::size_t bytes);
void free_device(void* start);
std::vector<std::span<std::byte>> device_allocations();
std::size_t total_device_bytes();
std::size_t free_device_bytes();

void* allocate_pinned(std::size_t bytes);
void free_pinned(void* start);

// A number for the allocation that holds all of the range, never used for another; 0 if none does.
std::uint64_t device_allocation(const void* address, std::size_t bytes);
std::uint64_t pinned_allocation(const void* address, std::size_t bytes);
void require_device_range(std::string_view call, std::string_view what, const void* address,
                          std::size_t bytes);

// Each costs a system call only if it changes anything.
void open_device_memory();
void close_device_memory();

}  // namespace echelon::emulated
