#include "io/hdf5/object.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <sstream>

#include "base/error.hpp"

namespace echelon::hdf5 {
namespace {

constexpr std::size_t most_objects = 100'000;
constexpr std::ptrdiff_t deepest_nesting = 64;
constexpr hssize_t most_integers = 64;
constexpr std::size_t longest_text = std::size_t{1} << 26U;

// Strings do not convert between kinds, so they are read in the file's own type.
std::string read_text(const Handle& type, const Handle& space, const std::string& what,
                      const std::function<herr_t(void*)>& read) {
  if (H5Tget_class(type.id()) != H5T_STRING || H5Sget_simple_extent_npoints(space.id()) != 1 ||
      H5Tget_size(type.id()) > longest_text) {
    throw bad_input("{} is not one string\n  store it as one", what);
  }
  std::string text;
  if (H5Tis_variable_str(type.id()) > 0) {
    char* characters = nullptr;
    check(read(static_cast<void*>(&characters)), "read " + what);
    if (characters != nullptr) text = characters;
    H5free_memory(characters);
    return text;
  }
  text.resize(H5Tget_size(type.id()));
  check(read(text.data()), "read " + what);
  text.resize(std::min(text.size(), text.find('\0')));
  text.resize(text.find_last_not_of(' ') + 1);  // Fortran pads with spaces
  return text;
}

}  // namespace

bool is_hdf5_file(const std::filesystem::path& file) {
  start();
  return H5Fis_hdf5(file.c_str()) > 0;
}

Object Object::root_of(const std::filesystem::path& file) {
  const Handle access = file_access();
  const Handle opened(H5Fopen(file.c_str(), H5F_ACC_RDONLY, access.id()), "open it");
  return {Handle(H5Oopen(opened.id(), "/", H5P_DEFAULT), "open its root group"), "/"};
}

std::string Object::path_of(const std::string& name) const {
  return path_ == "/" ? "/" + name : path_ + "/" + name;
}

bool Object::has_child(const std::string& name) const {
  return is_group() && check(H5Lexists(id(), name.c_str(), H5P_DEFAULT), "search " + path_) > 0;
}

std::optional<Object> Object::find(const std::string& path) const {
  Object here(Handle(H5Oopen(id(), ".", H5P_DEFAULT), "open " + path_), path_);
  std::istringstream names(path);
  for (std::string name; std::getline(names, name, '/');) {
    if (name.empty() || name == ".") continue;
    if (!here.has_child(name)) return std::nullopt;
    const std::string next = here.path_of(name);
    H5L_info_t link;
    check(H5Lget_info(here.id(), name.c_str(), &link, H5P_DEFAULT), "open " + next);
    if (link.type != H5L_TYPE_HARD) {
      throw bad_input(
          "{} is {} link, and links are not followed\n"
          "  name what it points to, or copy that here with `h5copy -f soft -f ext`",
          next, link.type == H5L_TYPE_SOFT ? "a soft" : "an external");
    }
    here = Object(Handle(H5Oopen(here.id(), name.c_str(), H5P_DEFAULT), "open " + next), next);
  }
  return here;
}

Object Object::open(const std::string& path) const {
  std::optional<Object> found = find(path);
  if (!found)
    throw bad_input("{} is missing\n  `h5ls -r` lists what the file holds", path_of(path));
  return std::move(*found);
}

std::vector<std::string> Object::descendants() const {
  const H5L_iterate_t collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                                   void* list) -> herr_t {
    auto& found = *static_cast<std::vector<std::string>*>(list);
    if (link->type == H5L_TYPE_HARD) found.emplace_back(name);
    const bool too_deep = std::ranges::count(std::string_view(name), '/') > deepest_nesting;
    return too_deep || found.size() > most_objects ? 1 : 0;
  };
  std::vector<std::string> paths;
  // HDF5 1.10 crashes if a read fails while it sorts a large group, so we do the sorting.
  if (check(H5Lvisit(id(), H5_INDEX_NAME, H5_ITER_NATIVE, collect, &paths), "list " + path_) > 0) {
    throw bad_input(
        "it holds over {} objects, or nests groups over {} deep: too much to search\n"
        "  give the path of the one to read",
        most_objects, deepest_nesting);
  }
  std::ranges::sort(paths);
  for (std::string& path : paths) path = path_of(path);
  return paths;
}

bool Object::has_attribute(const std::string& name) const {
  return check(H5Aexists(id(), name.c_str()), "read the attributes of " + path_) > 0;
}

std::optional<std::string> Object::text_attribute(const std::string& name) const {
  if (!has_attribute(name)) return std::nullopt;
  const std::string what = fmt::format("the attribute `{}` of {}", name, path_);
  const Handle attribute(H5Aopen(id(), name.c_str(), H5P_DEFAULT), "open " + what);
  const Handle type(H5Aget_type(attribute.id()), "read " + what);
  const Handle space(H5Aget_space(attribute.id()), "read " + what);
  return read_text(type, space, what,
                   [&](void* place) { return H5Aread(attribute.id(), type.id(), place); });
}

std::optional<std::vector<std::int64_t>> Object::integers_attribute(const std::string& name) const {
  if (!has_attribute(name)) return std::nullopt;
  const std::string what = fmt::format("the attribute `{}` of {}", name, path_);
  const Handle attribute(H5Aopen(id(), name.c_str(), H5P_DEFAULT), "open " + what);
  const Handle type(H5Aget_type(attribute.id()), "read " + what);
  const Handle space(H5Aget_space(attribute.id()), "read " + what);
  const H5T_class_t kind = H5Tget_class(type.id());
  const hssize_t count = H5Sget_simple_extent_npoints(space.id());
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) || count < 1 ||
      count > most_integers) {
    throw bad_input("{} is not a short list of numbers\n  store it as integers", what);
  }
  // Through doubles, since HDF5 would round or clip into an integer without a word.
  std::vector<double> numbers(count);
  check(H5Aread(attribute.id(), H5T_NATIVE_DOUBLE, numbers.data()), "read " + what);
  for (const double number : numbers) {
    if (number == std::floor(number) && std::abs(number) < 0x1p53) continue;
    throw bad_input("{} holds {}\n  it must be a whole number below 2^53", what, number);
  }
  return std::vector<std::int64_t>(numbers.begin(), numbers.end());
}

std::optional<std::int64_t> Object::integer_attribute(const std::string& name) const {
  const auto numbers = integers_attribute(name);
  if (!numbers) return std::nullopt;
  if (numbers->size() != 1) {
    throw bad_input("the attribute `{}` of {} holds {} numbers\n  store one", name, path_,
                    numbers->size());
  }
  return numbers->front();
}

std::optional<std::int64_t> Object::lone_integer(const std::string& name) const {
  const std::string action = "read " + path_of(name);
  const auto is_one_number = [&](hid_t type_id, hid_t space_id) {
    const Handle type(type_id, action);
    const Handle space(space_id, action);
    const H5T_class_t kind = H5Tget_class(type.id());
    return (kind == H5T_INTEGER || kind == H5T_FLOAT) &&
           H5Sget_simple_extent_npoints(space.id()) == 1;
  };
  double number = std::nan("");
  if (has_attribute(name)) {
    const Handle attribute(H5Aopen(id(), name.c_str(), H5P_DEFAULT), action);
    if (!is_one_number(H5Aget_type(attribute.id()), H5Aget_space(attribute.id())))
      return std::nullopt;
    check(H5Aread(attribute.id(), H5T_NATIVE_DOUBLE, &number), action);
  } else if (const std::optional<Object> child = find(name); child && child->is_dataset()) {
    if (!is_one_number(H5Dget_type(child->id()), H5Dget_space(child->id()))) return std::nullopt;
    check_stored_here(*child);
    check(H5Dread(child->id(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number), action);
  }
  if (number != std::floor(number) || std::abs(number) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::string Object::text() const {
  check_stored_here(*this);
  const Handle type(H5Dget_type(id()), "read " + path_);
  const Handle space(H5Dget_space(id()), "read " + path_);
  return read_text(type, space, path_, [&](void* place) {
    return H5Dread(id(), type.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, place);
  });
}

void check_stored_here(const Object& dataset) {
  const Handle creation(H5Dget_create_plist(dataset.id()), "read " + dataset.path());
  if (H5Pget_layout(creation.id()) == H5D_VIRTUAL || H5Pget_external_count(creation.id()) != 0) {
    throw bad_input(
        "{} has virtual or external storage, and other files are not read\n"
        "  store its numbers in this file",
        dataset.path());
  }
}

}  // namespace echelon::hdf5
