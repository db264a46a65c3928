#pragma once

#include <string_view>
#include <vector>

// One line of a table, as people and spreadsheets write it.
namespace echelon {

// Without its comment. Empty if nothing but separators is left.
std::string_view content_of(std::string_view line);

// A semicolon, a comma, a tab, or a space. The last two stand for any white space.
char separator_of(std::string_view content);

struct TextCell {
  std::string_view text;  // without the space and the quotes around it
  std::size_t place = 0;  // how many commas, semicolons or tabs come before it
  bool quoted = false;
  bool spaced = false;  // white space came before it
};

// Gives the cells that are not empty, and returns the number of places.
std::size_t split_cells(std::string_view content, char separator, std::vector<TextCell>& cells);

bool starts_like_number(std::string_view text);
// Real or complex, finite or not, and perhaps with commas or points that have yet to be judged.
bool is_number_cell(std::string_view text);
// A name or a title, and not a value that is missing or misspelt.
bool is_name_cell(std::string_view text);

// The places that start with a word, in a row that starts with a number.
std::vector<std::size_t> remark_places(const std::vector<TextCell>& cells);
// A number at the start of such a place stays, so that it is not lost unseen.
void drop_remarks(std::vector<TextCell>& cells, const std::vector<std::size_t>& places);

}  // namespace echelon
