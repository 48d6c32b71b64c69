#include "exporter/page/plot.h"

#include <fmt/core.h>

namespace ibmedic {

Html traffic_plot(const std::deque<TrafficSample>& samples, double line_gbps) {
  constexpr double width = 120;
  constexpr double height = 28;
  if (samples.size() < 2) return {};
  const double seconds = to_seconds(samples.back().at - samples[1].at);
  Html lines;
  Html figures;
  for (const auto& [way, name] :
       {std::pair(&TrafficSample::sent, "sent"), {&TrafficSample::received, "received"}}) {
    std::string path;
    std::optional<double> gbps;
    for (std::size_t index = 1; index < samples.size(); ++index) {
      const bool continues = gbps.has_value();
      gbps = gbps_between(samples[index - 1], samples[index], way);
      if (!gbps) continue;
      const double x =
          seconds > 0 ? width * to_seconds(samples[index].at - samples[1].at) / seconds : width;
      const double y = height - 1 - (height - 2) * std::min(*gbps / std::max(line_gbps, 1.0), 1.0);
      path += fmt::format("{}{:.1f} {:.1f}{}", continues ? "L" : "M", x, y, continues ? "" : "h0");
    }
    if (!path.empty()) lines += Html::element("path", {{"class", name}, {"d", path}});
    if (gbps) figures += tag("span", name, fmt::format("{:.1f} {}", *gbps, name));
  }
  if (lines.empty()) return {};
  const Html plot = Html::element(
      "svg", {{"viewBox", fmt::format("0 0 {} {}", width, height)}, {"role", "img"}},
      tag("title", "Traffic of the last " + format_roughly(samples.back().at - samples[0].at)) +
          lines);
  return tag("div", "traffic", plot + tag("div", figures));
}

}  // namespace ibmedic
