#pragma once

#include <map>
#include <string>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

// All that decides a step's iterates, by key: "matrix", "rhs", "solver.method" and so on. Values
// are single lines, and are stored, so the text for a given problem never changes.
using Fingerprint = std::map<std::string, std::string>;

// The size and a hash of the content, whatever the layout. Collective.
template <class T>
std::string digest_of(const Communicator& comm, const HostMatrix<T>& matrix);
template <class T>
std::string digest_of(const Communicator& comm, const HostVectors<T>& vectors);

// One line for each key that differs. A key that an older release did not store counts as having
// its value in `defaults`.
std::vector<std::string> differences(const Fingerprint& saved, const Fingerprint& now,
                                     const Fingerprint& defaults);

// A hash below 2^53, which an attribute holds exactly.
std::int64_t series_of(const Fingerprint& fingerprint);

std::string to_text(const Fingerprint& fingerprint);
Fingerprint parse_fingerprint(const std::string& text);

}  // namespace echelon
