#include "base/library.hpp"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

namespace echelon {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

constexpr const char* absent = "not there";

// One step of the search. An empty folder stands for the dynamic loader's own search.
struct Source {
  std::string name;
  Folders folders;
};

std::string value_of(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  return value == nullptr ? "" : value;
}

// An empty entry is dropped: it must not come to mean the working folder.
Folders listed_in(const std::string& variable) {
  Folders folders;
  std::istringstream list(value_of(variable));
  for (std::string entry; std::getline(list, entry, ':');) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  return folders;
}

Folders operator+(Folders first, const Folders& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The entries of a folder that match, with later versions first.
Folders matching(const fs::path& folder, const fs::path& pattern) {
  Folders found;
  std::error_code failed;
  for (fs::directory_iterator entry(folder, failed), end; !failed && entry != end;
       entry.increment(failed)) {
    if (fnmatch(pattern.c_str(), entry->path().filename().c_str(), FNM_PERIOD) == 0) {
      found.push_back(entry->path());
    }
  }
  std::ranges::sort(found, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return found;
}

void expand(const fs::path& root, fs::path::iterator part, const fs::path::iterator& end,
            Folders& found) {
  if (part == end) return found.push_back(root);
  const bool wild = part->string().find('*') != std::string::npos;
  for (const fs::path& next : wild ? matching(root, *part) : Folders{root / *part}) {
    expand(next, std::next(part), end, found);
  }
}

// Wildcards count in the patterns only, never in the roots, which users name.
Folders under(const Folders& roots, const std::vector<std::string>& patterns) {
  Folders found;
  for (const fs::path& root : roots) {
    for (const fs::path pattern : patterns) expand(root, pattern.begin(), pattern.end(), found);
  }
  return found;
}

// The file that holds this code: the program, or libechelon.so in another's.
fs::path own_file() {
  Dl_info object{};
  link_map* loaded = nullptr;
  dladdr1(absent, &object, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP);
  const bool is_library = loaded != nullptr && *loaded->l_name != '\0';
  std::error_code failed;
  return fs::canonical(is_library ? loaded->l_name : "/proc/self/exe", failed);
}

Folders beside_binary() {
  const fs::path folder = own_file().parent_path();
  if (folder.empty()) return {};
  return under({folder.parent_path()}, {"lib", "lib64", "lib/echelon"}) + Folders{folder};
}

Folders site_packages() {
  const Folders prefixes = listed_in("VIRTUAL_ENV") + listed_in("CONDA_PREFIX") +
                           under(listed_in("HOME"), {".local"}) + Folders{"/usr/local"};
  return listed_in("PYTHONPATH") + under(prefixes, {"lib/python3*/*-packages"});
}

std::vector<Source> sources_for(const LibrarySpec& spec) {
  const Source loader{"the loader's path", {fs::path()}};
  if (!spec.build_folder.empty())
    return {{"where the build found it", {spec.build_folder}}, loader};
  Source beside{"beside the binary", beside_binary()};
  if (spec.own) return {beside};
  const Folders toolkits =
      listed_in("CUDA_HOME") + listed_in("CUDA_PATH") + Folders{"/usr/local/cuda", "/opt/cuda"};
  const Folders sdks = listed_in("NVHPC_ROOT") + under({"/opt/nvidia/hpc_sdk"}, {"Linux_*/*.*"});
  return {{"ECHELON_VENDOR_PATH", listed_in("ECHELON_VENDOR_PATH")},
          beside,
          loader,
          {"the CUDA toolkit (CUDA_HOME)", under(toolkits, {"lib64", "lib"})},
          {"the conda prefix (CONDA_PREFIX)", under(listed_in("CONDA_PREFIX"), {"lib"})},
          {"the HPC SDK (NVHPC_ROOT)", under(sdks, spec.sdk_folders)},
          {"pip's wheels", under(site_packages(), spec.wheel_folders)}};
}

}  // namespace

bool LibrarySpec::is_chosen() const { return !value_of(variable).empty(); }

LibrarySpec nccl_library() {
  return {.name = "NCCL",
          .file = "libnccl.so.2",
          .variable = "ECHELON_NCCL_PATH",
          .install =
              "load your cluster's NCCL module, or install it (NVIDIA's apt repository: libnccl2, "
              "dnf: libnccl, pacman and conda: nccl, pip: nvidia-nccl-cu12 or nvidia-nccl-cu13)",
          .sdk_folders = {"comm_libs/nccl/lib"},
          .wheel_folders = {"nvidia/nccl/lib"}};
}

LibrarySpec cusparse_library() {
  return {.name = "cuSPARSE",
          .file = "libcusparse.so.12",
          .variable = "ECHELON_CUSPARSE_PATH",
          .install =
              "load your cluster's CUDA module, or install it (NVIDIA's apt and dnf repositories: "
              "cuda-libraries, pacman: cuda, conda: libcusparse, pip: nvidia-cusparse-cu12)",
          .sdk_folders = {"math_libs/lib64"},
          .wheel_folders = {"nvidia/cu1*/lib", "nvidia/cusparse/lib"}};
}

LibrarySpec ucx_library() {
  return {.name = "UCX",
          .file = "libucp.so.0",
          .variable = "ECHELON_UCX_PATH",
          .install =
              "load your cluster's UCX module, or install it (apt: libucx0, dnf and conda: ucx, "
              "pacman: openucx, pip: libucx-cu12)",
          .sdk_folders = {"comm_libs/*/hpcx/latest/ucx/lib"},
          .wheel_folders = {"libucx/lib"}};
}

Library::Library(LibrarySpec spec) : spec_(std::move(spec)) {
  if (spec_.is_chosen()) {
    open_chosen(value_of(spec_.variable));
  } else {
    search();
  }
}

void Library::open_chosen(const fs::path& choice) {
  std::error_code unknown;
  const fs::path place = fs::absolute(choice, unknown);
  const fs::path file = fs::is_directory(place, unknown) ? place / spec_.file : place;
  const std::string problem = try_file(file, spec_.variable);
  if (handle_) return;
  throw machine_error(
      "{} is set, but {} cannot be opened from it\n  {}: {}\n"
      "  set it to {} or its folder, or unset it to let Echelon search",
      spec_.variable, spec_.name, file.string(), problem, spec_.file);
}

void Library::search() {
  std::string tried;
  std::set<fs::path> seen;
  for (const Source& source : sources_for(spec_)) {
    tried += fmt::format("\n    {}{}", source.name, source.folders.empty() ? ": none" : "");
    for (const fs::path& folder : source.folders) {
      if (!seen.insert(folder).second) continue;
      const std::string problem = try_file(folder / spec_.file, source.name);
      if (handle_) return;
      tried +=
          folder.empty() ? ": " + problem : fmt::format("\n      {}: {}", folder.string(), problem);
    }
  }
  throw machine_error(
      "{} ({}) was not found\n  looked in:{}\n  {}\n  or set {} to its file or folder", spec_.name,
      spec_.file, tried, spec_.install, spec_.variable);
}

std::string Library::try_file(const fs::path& file, const std::string& source) {
  std::error_code unknown;
  if (file.has_parent_path() && !fs::exists(file, unknown)) return absent;
  handle_.reset(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE));
  if (!handle_) return dlerror();
  link_map* loaded = nullptr;
  const bool known = dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0;
  path_ = known ? fs::path(loaded->l_name) : file;
  found_by_ = source;
  return {};
}

void* Library::address_of(const char* name) const { return dlsym(handle_.get(), name); }

Error Library::unusable(std::string_view problem) const {
  return machine_error("{} at {} {}\n  {}\n  or set {} to another one", spec_.name, path_.string(),
                       problem, spec_.install, spec_.variable);
}

std::string first_line(const Error& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

void Library::Close::operator()(void* handle) const { dlclose(handle); }

}  // namespace echelon
