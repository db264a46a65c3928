#include "comm/mpi_facts.hpp"

#include <dlfcn.h>
#include <link.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace echelon {
namespace {

// How every component of Open MPI 2 to 5 begins. No public call names the one that was chosen: the
// `pml` variable only repeats the request.
struct McaComponent {
  std::array<int, 3> layout_version;
  std::array<char, 16> project;
  std::array<int, 3> project_version;
  std::array<char, 32> framework;
  std::array<int, 3> framework_version;
  std::array<char, 64> name;
};

template <std::size_t size>
std::string terminated(const std::array<char, size>& letters) {
  return {letters.data(), strnlen(letters.data(), size)};
}

// Open MPI unloads the modules that it does not use.
std::vector<std::string> loaded_modules(std::string_view prefix) {
  std::vector<std::string> names;
  std::ranges::transform(loaded_libraries(prefix), std::back_inserter(names),
                         [&](const std::filesystem::path& file) {
                           return file.stem().string().substr(prefix.size());
                         });
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::string mpi_library_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::string description = terminated(text);
  std::ranges::replace(description, '\t', ' ');  // MPICH has one before its version
  return description.substr(0, description.find_first_of(",\n"));
}

std::vector<std::filesystem::path> loaded_libraries(std::string_view prefix) {
  using Files = std::vector<std::filesystem::path>;
  Files files;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        static_cast<Files*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &files);
  std::erase_if(files,
                [&](const auto& file) { return !file.filename().string().starts_with(prefix); });
  return files;
}

std::string MessageLayer::text() const {
  std::string list;
  for (const std::string& carrier : carriers) list += (list.empty() ? " (" : ", ") + carrier;
  return list.empty() ? name : name + list + ")";
}

MessageLayer message_layer() {
  const auto* chosen =
      static_cast<const McaComponent*>(dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component"));
  if (chosen == nullptr || chosen->layout_version[0] != 2 ||
      terminated(chosen->framework) != "pml") {
    return {};
  }
  MessageLayer layer{terminated(chosen->name)};
  if (layer.name == "ob1") layer.carriers = loaded_modules("mca_btl_");
  if (layer.name == "cm") layer.carriers = loaded_modules("mca_mtl_");
  return layer;
}

std::optional<bool> mpi_is_cuda_aware() {
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  if (query == nullptr) return std::nullopt;
  return query() != 0;
}

}  // namespace echelon
