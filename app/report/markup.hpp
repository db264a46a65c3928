#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace echelon::page {

// Text as HTML and SVG must hold it, in an element or in a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : printable(text)) {
    if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
      markup += fmt::format("&#{};", static_cast<int>(letter));
    } else if (markup.ends_with("\xef\xbf") && (letter == '\xbe' || letter == '\xbf')) {
      markup += '\xbd';  // XML has no U+FFFE or U+FFFF
    } else {
      markup += letter;
    }
  }
  return markup;
}

// Okabe and Ito's colours, which colour-blind readers can tell apart.
inline std::string_view colour(std::size_t number) {
  constexpr std::string_view colours[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                          "#56b4e9", "#d55e00", "#c9bd1f", "#777777"};
  return colours[number % std::size(colours)];
}

// A square of that colour, and the text.
inline std::string keyed(std::size_t number, std::string_view text) {
  return fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour(number),
                     escaped(text));
}

}  // namespace echelon::page
