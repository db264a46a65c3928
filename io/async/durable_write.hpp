#pragma once

#include <filesystem>

#include "io/async/engine.hpp"

// Both functions return 0 or an error number, and leave no write under way.
namespace echelon {

// Writes every byte, taking up short writes again.
int write_all(WriteEngine& engine, int descriptor, std::span<const Write> writes);

// Writes into a file that exists, and waits until the bytes are on disk. It bypasses the page cache
// where the file system allows that, for which memory, offsets and lengths must be whole pages.
// Writes that are refused are tried again if the engine can give way.
int write_durably(WriteEngine& engine, const std::filesystem::path& file,
                  std::span<const Write> writes);

}  // namespace echelon
