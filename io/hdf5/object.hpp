#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"

namespace echelon::hdf5 {

// True when the signature stands at the start or behind a user block.
bool is_hdf5_file(const std::filesystem::path& file);

// A group or dataset in a file that is open for reading. It keeps the file open.
class Object {
 public:
  static Object root_of(const std::filesystem::path& file);

  hid_t id() const { return handle_.id(); }
  const std::string& path() const { return path_; }
  bool is_group() const { return H5Iget_type(id()) == H5I_GROUP; }
  bool is_dataset() const { return H5Iget_type(id()) == H5I_DATASET; }

  bool has_child(const std::string& name) const;
  // `path` leads down from here. Soft and external links, which may leave the file, are refused.
  std::optional<Object> find(const std::string& path) const;
  // As find, but an absent object is an error.
  Object open(const std::string& path) const;
  // The path of everything below, without following those links.
  std::vector<std::string> descendants() const;

  bool has_attribute(const std::string& name) const;
  // These give nothing for an absent attribute, and refuse one of another kind.
  std::optional<std::string> text_attribute(const std::string& name) const;
  std::optional<std::vector<std::int64_t>> integers_attribute(const std::string& name) const;
  std::optional<std::int64_t> integer_attribute(const std::string& name) const;
  // Of an attribute or a dataset with this name. Nothing unless that is one whole number.
  std::optional<std::int64_t> lone_integer(const std::string& name) const;
  // The content of a dataset that is one string.
  std::string text() const;

 private:
  Object(Handle handle, std::string path) : handle_(std::move(handle)), path_(std::move(path)) {}
  std::string path_of(const std::string& name) const;

  Handle handle_;
  std::string path_;
};

// Refuses a dataset whose content lies in other files.
void check_stored_here(const Object& dataset);

}  // namespace echelon::hdf5
