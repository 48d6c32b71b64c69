#include "cli/probe/output.h"

#include <fmt/core.h>

#include "agent/api/verdict_json.h"

namespace ibmedic {
namespace {

Json result_json(const PortResult& result) {
  Json json = Json::object({{"subject", result.port.subject}});
  if (!result.measured) {
    json.set("error", printable(result.measured.error().message, 1024));
    return json;
  }
  json.set("other_end", result.measured->other_end);
  json.set("latency_microseconds", result.measured->latency_microseconds);
  json.set("gbps", result.measured->gbps);
  return json;
}

std::string figures_text(const ProbeResults& results, bool is_loopback) {
  std::string text;
  for (const auto& [port, measured] : results) {
    if (!measured) continue;
    text += fmt::format("{}{}: data verified, {:.2f} us, {:.3g} Gb/s\n", printable(port.subject),
                        is_loopback ? "" : " with the peer's " + measured->other_end,
                        measured->latency_microseconds, measured->gbps);
  }
  return text.empty() ? text : "\n" + text;
}

}  // namespace

Json probe_json(const Assessment& assessment, const ProbeResults& results, bool is_loopback) {
  Json json = to_json(assessment);
  json.set("loopback", is_loopback);
  json.set("ports", Json::array_of(results, result_json));
  return json;
}

std::string probe_text(const Assessment& assessment, const ProbeResults& results, bool is_loopback,
                       const Palette& palette) {
  const std::string first = assessment.status == Status::ok
                                ? palette.of(Status::ok, "OK") + ": RDMA works"
                                : headline(assessment, palette);
  return first + "\n" + figures_text(results, is_loopback) + details(assessment, palette, false);
}

}  // namespace ibmedic
