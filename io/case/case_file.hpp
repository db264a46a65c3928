#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/settings/case.hpp"

// Reading and writing cases. Nothing here uses MPI, so a case can be read before MPI starts.
namespace echelon {

struct CaseRequest {
  std::filesystem::path file;
  std::vector<std::string> overrides;  // each KEY=VALUE
  std::filesystem::path output_directory;
};

// Refuses, as bad input, anything that it would otherwise have to ignore or guess.
Case read_case(const CaseRequest& request);

// Where a case that read_case refuses was meant to write, as far as that can be told.
OutputFiles intended_outputs(const CaseRequest& request);

// YAML that states every setting, and reads back as the same case from any folder.
std::string resolved_case(const Case& settings);
// The same for one step.
std::string resolved_step(const Step& step);

struct InputFile {
  FileObject object;
  bool is_matrix;  // or else vectors
};

// The files that a step reads, and those that all of a case's steps do.
std::vector<InputFile> input_files(const Step& step);
std::vector<std::filesystem::path> input_files(const Case& settings);

}  // namespace echelon
