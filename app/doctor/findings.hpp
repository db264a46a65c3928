#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "app/about/launch.hpp"
#include "base/error.hpp"
#include "base/library.hpp"

namespace echelon::doctor {

using Json = nlohmann::ordered_json;

// What one rank has found. `parts` has the shape of `doctor --json`.
struct Findings {
  Json parts = Json::object();
  std::vector<Complaint> complaints;

  // Each starts a part, and returns it for more facts.
  Json& present(const char* part);
  Json& present(const char* part, const Library& library, const std::string& version);
  // The error becomes the hint. Doing without is a complaint only if the user asked for the part.
  Json& absent(const char* part, const Error& error, bool asked_for);

  // An error's first line says what is wrong, and the rest what to do.
  void complain(const Error& error);
};

// Paths and messages need not be UTF-8.
std::string to_text(const Json& json, int indent = -1);

}  // namespace echelon::doctor
