#include <fmt/core.h>

#include <unordered_map>

#include "base/json.h"
#include "cli/sweep/names.h"
#include "cli/sweep/plan_formats.h"

namespace ibmedic::sweep {
namespace {

Result<std::vector<Json>> links_in_json(std::string_view text) {
  const auto json = Json::parse(text);
  if (!json) return json.error();
  const auto version = (*json)["version"].integer();
  if (!version || !(*json)["links"].is_array())
    return invalid("it is not the output of `ibmedic sweep --format json`");
  if (*version > sweep_json_version)
    return invalid(fmt::format("its version, {}, is newer than this program reads", *version));
  return (*json)["links"].items();
}

Result<PlannedEnd> end_in_json(const Json& json) {
  const auto guid = parse_guid(json["guid"].text().or_empty());
  const std::uint64_t port = json["port"].count().value_or(0);
  if (!guid || port < 1 || port > highest_port)
    return invalid("an end needs a \"guid\" and a \"port\"");
  std::string name = printable(json["name"].text().or_empty());
  // A name that holds the GUID was made up by the sweep, and would match no description.
  if (has_text(name, *guid)) name.clear();
  return PlannedEnd{.name = name, .guid = *guid, .port = static_cast<unsigned>(port)};
}

Result<CablePlan> parse_sweep_json(std::string_view text) {
  const auto links = links_in_json(text);
  if (!links) return links.error();
  CablePlan plan;
  for (const Json& link : *links) {
    const auto ends = link["ends"].items();
    const auto one = end_in_json(ends.size() == 2 ? ends[0] : Json());
    const auto other = one ? end_in_json(ends[1]) : one;
    if (!other) return other.error().within(fmt::format("link {}", plan.cables.size() + 1));
    const Outcome added = add_cable(plan, {*one, *other, link["gbps"].number().value_or(0)});
    if (!added) return added.error();
  }
  return plan;
}

std::string port_key(const PlannedEnd& end) {
  return fmt::format("{} {} {}", end.guid, to_lower(end.node_words()), std::max(end.port, 1U));
}

// Keeps one of a cable that is listed from both ends, and refuses a port with two cables.
Outcome drop_repeats(CablePlan& plan) {
  std::vector<PlannedCable> kept;
  std::unordered_map<std::string, std::size_t> cable_at;
  for (PlannedCable& cable : plan.cables) {
    const std::string one = port_key(cable.one);
    const std::string other = port_key(cable.other);
    if (one == other) return error_at(cable.line, "both ends are " + cable.one.words());
    const auto [first, is_first_new] = cable_at.try_emplace(one, kept.size());
    const std::size_t at_first = first->second;
    const auto [second, is_second_new] = cable_at.try_emplace(other, kept.size());
    if (is_first_new && is_second_new) {
      kept.push_back(std::move(cable));
    } else if (at_first != second->second) {
      const PlannedCable& earlier = kept[is_first_new ? second->second : at_first];
      return error_at(cable.line,
                      fmt::format("{} has another cable{}: {} to {}",
                                  (is_first_new ? cable.other : cable.one).words(),
                                  earlier.line == 0 ? "" : fmt::format(" in line {}", earlier.line),
                                  earlier.one.words(), earlier.other.words()));
    }
  }
  plan.cables = std::move(kept);
  return done;
}

Result<CablePlan> parse_any_format(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0"))
    return invalid("it is a spreadsheet's own file; save it as CSV");
  const std::string text = decode_text(bytes);
  if (trim(text).starts_with('{')) return parse_sweep_json(text);
  return is_ibnetdiscover_output(text) ? parse_ibnetdiscover_output(text) : parse_cable_table(text);
}

}  // namespace

std::string PlannedEnd::node_words() const {
  return (name.empty() ? guid : name) + (device.empty() ? "" : " " + device);
}

std::string PlannedEnd::words() const {
  return port == 0 ? node_words() : fmt::format("{} port {}", node_words(), port);
}

std::string CablePlan::place_of(const PlannedCable& cable) const {
  return cable.line == 0 ? file : fmt::format("{} line {}", file, cable.line);
}

Error error_at(std::size_t line, const std::string& cause) {
  return invalid(line == 0 ? cause : fmt::format("line {}: {}", line, cause));
}

Outcome add_cable(CablePlan& plan, PlannedCable cable) {
  if (plan.cables.size() >= plan_cable_limit)
    return error_at(cable.line, fmt::format("it lists more than {} cables", plan_cable_limit));
  plan.cables.push_back(std::move(cable));
  return done;
}

Result<CablePlan> parse_plan(std::string_view bytes) {
  auto plan = parse_any_format(bytes);
  if (!plan) return plan;
  if (plan->cables.empty()) return invalid("it lists no cable");
  if (const Outcome dropped = drop_repeats(*plan); !dropped) return dropped.error();
  return plan;
}

Result<Baseline> parse_baseline(std::string_view bytes) {
  const auto links = links_in_json(decode_text(bytes));
  if (!links) return links.error();
  Baseline baseline;
  for (const Json& link : *links) {
    for (const Json& json : link["ends"].items()) {
      const auto end = end_in_json(json);
      if (!end) return end.error();
      Counts& counts = baseline[{end->guid, end->port}];
      for (const auto& [name, value] : json["errors"].members())
        counts[name] = value.count().value_or(0);
    }
  }
  return baseline;
}

}  // namespace ibmedic::sweep
