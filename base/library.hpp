#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace echelon {

// A shared library that is opened at run time, and where its makers put it.
struct LibrarySpec {
  std::string name;      // for messages
  std::string file;      // such as libnccl.so.2
  std::string variable;  // names its file or folder
  std::string install;   // how to get it
  // Folders under the root of an HPC SDK and under Python's site-packages. `*` is a wildcard.
  std::vector<std::string> sdk_folders;
  std::vector<std::string> wheel_folders;
  // A part of Echelon, for which only the variable and the folders beside the binary count.
  bool own = false;
  // Where the build found a library that is not a vendor's. Only this folder, the variable and the
  // loader's path then count.
  std::filesystem::path build_folder;

  // Whether the user has set the variable. A failure to open the library is then an error, even
  // where Echelon could do without it.
  bool is_chosen() const;
};

LibrarySpec nccl_library();
LibrarySpec cusparse_library();
LibrarySpec ucx_library();

// The code stays mapped after the last handle has gone, since such libraries run threads.
class Library {
 public:
  // Looks at the library's variable, which is final if set, and then in this order:
  // ECHELON_VENDOR_PATH, beside the binary, the loader's path, the CUDA toolkit, the conda prefix,
  // the HPC SDK and pip's wheels. The error lists every place tried.
  explicit Library(LibrarySpec spec);

  const std::filesystem::path& path() const { return path_; }
  // Which of those found it.
  const std::string& found_by() const { return found_by_; }

  template <class Function>
  Function* function(const char* name) const {
    Function* found = nullptr;
    bind_if_present(found, name);
    if (found == nullptr) throw unusable(fmt::format("has no function {}", name));
    return found;
  }
  template <class Function>
  void bind(Function*& pointer, const char* name) const {
    pointer = function<Function>(name);
  }
  // Null if the library lacks it.
  template <class Function>
  void bind_if_present(Function*& pointer, const char* name) const {
    pointer = reinterpret_cast<Function*>(address_of(name));
  }

  // "NAME at PATH problem", and how to get another.
  Error unusable(std::string_view problem) const;

 private:
  struct Close {
    void operator()(void* handle) const;
  };

  void open_chosen(const std::filesystem::path& choice);
  void search();
  // Returns why the file could not be opened, or nothing.
  std::string try_file(const std::filesystem::path& file, const std::string& source);
  void* address_of(const char* name) const;

  LibrarySpec spec_;
  std::unique_ptr<void, Close> handle_;
  std::filesystem::path path_;
  std::string found_by_;
};

// The reason alone, for a note that Echelon does without something.
std::string first_line(const Error& error);

}  // namespace echelon
