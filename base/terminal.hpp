#pragma once

namespace echelon {

// Whether standard output ends up on a terminal that can redraw a line.
bool output_is_terminal();

// How many characters fit on a line of it.
int terminal_width();

}  // namespace echelon
