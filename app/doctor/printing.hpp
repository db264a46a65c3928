#pragma once

#include "app/doctor/findings.hpp"
#include "base/log.hpp"

namespace echelon::doctor {

// For people: a paragraph for each part, the ranks, and the problems last.
void print_answer(const Json& answer, Log& log);

// Lines for a POSIX shell that pin what was found. All others are comments.
void print_exports(const Json& answer, Log& log);

}  // namespace echelon::doctor
