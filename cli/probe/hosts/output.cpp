#include "cli/probe/hosts/output.h"

#include <fmt/core.h>

#include "agent/api/verdict_json.h"

namespace ibmedic::probing {
namespace {

void add_figures(Json& json, const Figures& figures) {
  json.set("gbps", figures.gbps);
  json.set("latency_microseconds", figures.latency_microseconds);
}

Json judged_host_json(const HostsVerdict& verdict, const JudgedHost& host) {
  Json json = Json::object({{"host", host.name}, {"status", name_of(host.status)}});
  if (!host.reason.empty()) json.set("reason", host.reason);
  json.set("ports", Json::array_of(host.ports, [&](const JudgedPort& port) {
             Json each = Json::object({{"subject", port.name},
                                       {"rail", verdict.rails[port.rail].name},
                                       {"status", name_of(port.status)},
                                       {"partners", std::uint64_t{port.partners}}});
             if (port.best) add_figures(each, *port.best);
             if (!port.error.empty()) each.set("error", port.error);
             return each;
           }));
  return json;
}

Json judged_rail_json(const JudgedRail& rail) {
  Json json = Json::object({{"rail", rail.name}, {"ports", std::uint64_t{rail.measured_ports}}});
  if (rail.measured_ports > 0) add_figures(json, rail.typical);
  return json;
}

Json judged_test_json(const HostsVerdict& verdict, const JudgedTest& judged) {
  const PairTest& test = judged.test;
  Json json = Json::object(
      {{"from", verdict.subject_of(judged.leader)}, {"to", verdict.subject_of(judged.follower)}});
  if (test.trouble) {
    json.set("error", test.trouble.text);
    return json;
  }
  add_figures(json, {test.gbps_out, test.latency_microseconds});
  json.set("gbps_back", test.gbps_back);
  return json;
}

std::string rails_table(const HostsVerdict& verdict, const Palette& palette) {
  std::size_t width = 4;
  for (const JudgedRail& rail : verdict.rails) width = std::max(width, rail.name.size());
  std::string rows;
  for (const JudgedRail& rail : verdict.rails) {
    if (rail.measured_ports == 0) continue;
    rows += fmt::format("{:{}}  {:5}  {:8.3g}  {:10.2f}  {:.3g} on {}\n", rail.name, width,
                        rail.measured_ports, rail.typical.gbps, rail.typical.latency_microseconds,
                        rail.lowest_gbps, rail.slowest_host);
  }
  if (rows.empty()) return rows;
  return "\n" +
         palette.faint(fmt::format("{:{}}  Ports      Gb/s  Latency us  Slowest", "Rail", width)) +
         "\n" + rows;
}

}  // namespace

Json hosts_json(const HostsVerdict& verdict) {
  Json json = to_json(verdict.assessment);
  json.set("loopback", false);
  json.set("hosts", Json::array_of(verdict.hosts, [&](const JudgedHost& host) {
             return judged_host_json(verdict, host);
           }));
  json.set("rails", Json::array_of(verdict.rails, judged_rail_json));
  json.set("tests", Json::array_of(verdict.tests, [&](const JudgedTest& test) {
             return judged_test_json(verdict, test);
           }));
  return json;
}

std::string hosts_text(const HostsVerdict& verdict, const Palette& palette) {
  const Assessment& assessment = verdict.assessment;
  const std::string first =
      assessment.status == Status::ok
          ? fmt::format("{}: RDMA works between {}, and no port stands out",
                        palette.of(Status::ok, "OK"), count_of(verdict.hosts.size(), "host"))
          : headline(assessment, palette);
  return first + "\n" + rails_table(verdict, palette) + details(assessment, palette, false);
}

}  // namespace ibmedic::probing
