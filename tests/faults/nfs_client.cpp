#include "tests/faults/nfs_client.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "tests/faults/plan.hpp"

// The server is reached by system calls, which this library does not see.
namespace echelon::faults::nfs {
namespace {

struct CachedFile {
  off_t length = 0;
  std::map<off_t, std::vector<char>> dirty_pages;
};

std::mutex cache_mutex;
std::map<std::string, CachedFile> cache;

int open_on_server(const std::string& path) {
  return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDWR));
}

void write_back(const std::string& path, CachedFile& file) {
  if (file.dirty_pages.empty()) return;
  // Time for the other clients to cache their copies of the same pages.
  ::usleep(50'000);
  const int server = open_on_server(path);
  for (const auto& [start, page] : file.dirty_pages) {
    ::syscall(SYS_pwrite64, server, page.data(), std::min(std::ssize(page), file.length - start),
              start);
  }
  ::syscall(SYS_close, server);
  file.dirty_pages.clear();
}

std::vector<char>& page_at(const std::string& path, CachedFile& file, off_t start, off_t bytes) {
  const auto [place, fresh] = file.dirty_pages.try_emplace(start, bytes);
  if (fresh && start < file.length) {
    const int server = open_on_server(path);
    ::syscall(SYS_pread64, server, place->second.data(), std::min(bytes, file.length - start),
              start);
    ::syscall(SYS_close, server);
  }
  return place->second;
}

}  // namespace

bool serves(int descriptor) { return planned("nfs") && path_of(descriptor).ends_with(".partial"); }

void opened(int descriptor) {
  const std::lock_guard lock(cache_mutex);
  CachedFile& file = cache[path_of(descriptor)];
  if (file.dirty_pages.empty()) file.length = ::lseek(descriptor, 0, SEEK_END);
  ::lseek(descriptor, 0, SEEK_SET);
}

ssize_t write(int descriptor, const void* bytes, std::size_t count, off_t offset) {
  static std::once_flag announced;
  std::call_once(announced, announce, "nfs");
  const std::lock_guard lock(cache_mutex);
  const std::string path = path_of(descriptor);
  CachedFile& file = cache[path];
  const off_t end = offset + static_cast<off_t>(count);
  if ((::fcntl(descriptor, F_GETFL) & O_DSYNC) != 0) {
    write_back(path, file);
    file.length = std::max(file.length, end);
    return ::syscall(SYS_pwrite64, descriptor, bytes, count, offset);
  }
  const off_t page_bytes = number_in("ECHELON_FAULT_NUMBER");
  for (off_t start = offset / page_bytes * page_bytes; start < end; start += page_bytes) {
    const off_t from = std::max(start, offset);
    std::memcpy(&page_at(path, file, start, page_bytes)[from - start],
                static_cast<const char*>(bytes) + (from - offset),
                std::min(start + page_bytes, end) - from);
  }
  file.length = std::max(file.length, end);
  return static_cast<ssize_t>(count);
}

void flush(int descriptor) {
  const std::lock_guard lock(cache_mutex);
  const std::string path = path_of(descriptor);
  write_back(path, cache[path]);
}

}  // namespace echelon::faults::nfs
