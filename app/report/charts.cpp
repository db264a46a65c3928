#include "app/report/charts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "app/report/markup.hpp"
#include "base/phrases.hpp"

namespace echelon::page {
namespace {

constexpr double chart_width = 480;

std::string svg(std::string_view title, double height, const std::string& content) {
  return fmt::format("<svg role=\"img\" aria-label=\"{}\" viewBox=\"0 0 {} {}\">\n{}</svg>\n",
                     escaped(title), chart_width, height, content);
}

std::string svg_text(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                     escaped(text));
}

std::string svg_line(double x1, double y1, double x2, double y2) {
  return fmt::format("<line x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\"/>\n", x1, y1,
                     x2, y2);
}

// 1, 2 or 5 times a power of ten, with at most `most` of them in the range.
std::int64_t tick_step(std::int64_t range, std::int64_t most) {
  for (std::int64_t power = 1;; power *= 10) {
    for (const int digit : {1, 2, 5}) {
      if (digit * power * most >= range) return digit * power;
    }
  }
}

// From iterations and residuals to places in the picture.
struct Axes {
  static constexpr double left = 48, right = chart_width - 22, top = 10, bottom = 224;
  std::int64_t last = 1;    // iteration
  std::int64_t lowest = 0;  // powers of ten
  std::int64_t highest = 0;

  explicit Axes(std::span<const Curve> curves) {
    bool has_zero = false;
    for (const Curve& curve : curves) {
      last = std::max<std::int64_t>(last, std::ssize(curve.residuals) - 1);
      for (const double residual : curve.residuals) {
        has_zero = has_zero || residual == 0;
        if (!std::isfinite(residual) || residual <= 0) continue;
        lowest = std::min<std::int64_t>(lowest, std::llround(std::floor(std::log10(residual))));
        highest = std::max<std::int64_t>(highest, std::llround(std::ceil(std::log10(residual))));
      }
    }
    if (has_zero) lowest = std::min<std::int64_t>(lowest - 1, -17);
    if (lowest == highest) --lowest;
  }

  double x(double iteration) const {
    return left + (right - left) * iteration / static_cast<double>(last);
  }
  double y(double power) const {
    const double depth = static_cast<double>(highest) - power;
    return top + (bottom - top) * std::min(depth / static_cast<double>(highest - lowest), 1.0);
  }
};

std::string grid_of(const Axes& axes) {
  std::string grid;
  for (std::int64_t power = axes.highest; power >= axes.lowest;
       power -= tick_step(axes.highest - axes.lowest, 8)) {
    const double y = axes.y(static_cast<double>(power));
    grid += svg_line(Axes::left, y, Axes::right, y) +
            svg_text(Axes::left - 6, y + 4, "end", power == 0 ? "1" : fmt::format("1e{}", power));
  }
  for (std::int64_t iteration = 0; iteration <= axes.last; iteration += tick_step(axes.last, 7)) {
    const double x = axes.x(static_cast<double>(iteration));
    grid += svg_line(x, Axes::top, x, Axes::bottom) +
            svg_text(x, Axes::bottom + 16, "middle", grouped(iteration));
  }
  return grid + svg_text((Axes::left + Axes::right) / 2, Axes::bottom + 32, "middle", "iteration");
}

// Where many iterations fall on one dot, the least and the largest stand for them, so that the
// page stays small and no spike is lost.
std::string points_of(std::span<const double> residuals, const Axes& axes) {
  const std::size_t stride = axes.last / static_cast<std::size_t>(chart_width) + 1;
  std::string points;
  for (std::size_t first = 0; first < residuals.size(); first += stride) {
    const auto piece = residuals.subspan(first, std::min(stride, residuals.size() - first));
    const auto [least, largest] = std::ranges::minmax_element(piece);
    for (auto place = piece.begin(); place != piece.end(); ++place) {
      const std::size_t iteration = first + (place - piece.begin());
      const bool is_end = iteration == 0 || iteration + 1 == residuals.size();
      if (!std::isfinite(*place) || (place != least && place != largest && !is_end)) continue;
      points += fmt::format("{:.1f},{:.1f} ", axes.x(static_cast<double>(iteration)),
                            axes.y(std::log10(*place)));
    }
  }
  return points;
}

double drawn_length(const BarPart& part) {
  return std::isfinite(part.length) && part.length > 0 ? part.length : 0;
}

}  // namespace

std::string convergence_chart(std::span<const Curve> curves) {
  const Axes axes(curves);
  std::string content = grid_of(axes);
  const double widening = std::min(2.5, 7.0 / static_cast<double>(curves.size()));
  double width = 1.8 + widening * static_cast<double>(curves.size());
  for (const Curve& curve : curves) {
    width -= widening;
    content += fmt::format(
        "<polyline stroke=\"{}\" stroke-width=\"{:.1f}\" points=\"{}\"><title>{}</title>"
        "</polyline>\n",
        colour(curve.colour), width, points_of(curve.residuals, axes), escaped(curve.label));
  }
  return svg("relative residual by iteration", Axes::bottom + 38, content);
}

std::string bar_chart(std::string_view title, std::span<const Bar> bars) {
  constexpr double pitch = 42;
  double longest = std::numeric_limits<double>::min();
  for (const Bar& bar : bars) {
    double length = 0;
    for (const BarPart& part : bar.parts) length += drawn_length(part);
    longest = std::max(longest, length);
  }
  std::string content;
  double y = 0;
  for (const Bar& bar : bars) {
    content +=
        svg_text(0, y + 13, "start", bar.label) + svg_text(chart_width, y + 13, "end", bar.note);
    double x = 0;
    for (const BarPart& part : bar.parts) {
      const double width = drawn_length(part) / longest * chart_width;
      content += fmt::format(
          "<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"16\" fill=\"{}\"><title>{}</title>"
          "</rect>\n",
          x, y + 18, width, colour(part.colour), escaped(part.tip));
      x += width;
    }
    y += pitch;
  }
  return svg(title, y, content);
}

}  // namespace echelon::page
