#pragma once

namespace echelon {

// What the null vectors Q tell of a matrix's range.
enum class RangeKnown {
  nothing,     // they may lie in it, so residuals keep their part in them
  complement,  // they lie outside it
  orthogonal,  // A^H Q = 0 too, so Q^H b tells whether there is a solution
};

// What the stopping rule knows of a matrix.
struct SystemTraits {
  int weight_spread = 0;  // in binary places
  int contrast = 0;       // see Scales
  // The weighted norm of A times a constant of 1 on the most weakly held body; 0 if there is none.
  double constant_response = 0;
  RangeKnown range = RangeKnown::nothing;
  bool leaves_out = false;  // b's part outside the range is left out, and not refused
};

}  // namespace echelon
