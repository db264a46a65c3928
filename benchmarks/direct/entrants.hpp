#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace echelon::benchmark {

// Only MUMPS takes a complex system.
enum class Kind : std::int32_t { definite, symmetric, general, complex_symmetric };

// Consecutive rows of A and b, with ascending columns.
struct Rows {
  Kind kind = Kind::general;
  std::vector<int> pointers{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> b;

  // The doubles of one number, in `values` and `b`.
  int width() const { return kind == Kind::complex_symmetric ? 2 : 1; }
  int count() const { return static_cast<int>(b.size()) / width(); }
  // Makes a real matrix symmetric again: the columns of identity rows go to b. It needs all rows.
  void eliminate_identity_rows();
  // All that a peer needs: the upper triangle, unless the matrix is general.
  void drop_mirror_image();
};

struct Settings {
  std::string ordering;
  bool matching = false;  // scale and permute large entries to the diagonal
  bool serve = false;     // MUMPS goes on to solve for each b on standard input
};

// Times consecutive phases: by the processor's clock on one rank, and by the wall clock on several,
// where waiting counts. Every call is collective.
class Stopwatch {
 public:
  // Also forgets the peak memory so far. What the process still holds counts.
  void start();
  void lap(const std::string& phase);
  // Notes the largest peak memory of any rank since the start.
  void note_peak(const std::string& name);

  std::map<std::string, double> figures;

 private:
  double last_ = 0;
};

// Each brings the rows into its library's form, starts the watch, solves, notes "peak", and returns
// x for those rows. Echelon gets each rank's share of them. MUMPS gets all on rank 0, as do the
// others, which run on one rank only.
std::vector<double> run_echelon(Rows a, const Settings& settings, Stopwatch& watch);
std::vector<double> run_pardiso(Rows a, const Settings& settings, Stopwatch& watch);
std::vector<double> run_mumps(Rows a, const Settings& settings, Stopwatch& watch);
std::vector<double> run_cholmod(Rows a, const Settings& settings, Stopwatch& watch);
std::vector<double> run_umfpack(Rows a, const Settings& settings, Stopwatch& watch);

}  // namespace echelon::benchmark
