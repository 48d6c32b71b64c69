#include "exporter/page/page.h"

#include <fmt/core.h>

#include "agent/build_info.h"
#include "agent/text/cable_summary.h"
#include "agent/text/port_summary.h"
#include "agent/text/verdict_text.h"
#include "agent/timeline/event_output.h"
#include "exporter/page/plot.h"
#include "exporter/page/timeline_plot.h"
#include "healing/pass.h"
#include "host/time_zone.h"

namespace ibmedic {
namespace {

constexpr std::size_t entries_shown = 10;
constexpr std::size_t events_shown = 4;  // of each subject

using Row = std::vector<Html>;

Html badge(std::string_view kind, const Html& text) {
  return tag("span", fmt::format("badge {}", kind), text);
}
Html faint(const Html& text) { return text.empty() ? text : tag("span", "faint", text); }
Html section(const char* title, const Html& content) {
  return content.empty() ? content : tag("section", tag("h2", title) + content);
}

// Advice puts commands between backticks.
Html with_code(std::string_view text) {
  Html html;
  bool is_code = true;
  for (const std::string_view part : split(text, '`'))
    html += (is_code = !is_code) ? tag("code", part) : Html(part);
  return html;
}

// A column with nothing in it is left out. On a narrow screen each cell shows its heading.
Html table(const Strings& headings, const std::vector<Row>& rows) {
  if (rows.empty()) return {};
  Html head;
  Row lines(rows.size());
  for (std::size_t column = 0; column < headings.size(); ++column) {
    const auto cell = [&](const Row& row) { return column < row.size() ? row[column] : Html(); };
    if (std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return cell(row).empty(); }))
      continue;
    head += tag("th", headings[column]);
    for (std::size_t row = 0; row < rows.size(); ++row)
      lines[row] += Html::element("td", {{"data-heading", headings[column]}}, cell(rows[row]));
  }
  Html body;
  for (const Html& line : lines) body += tag("tr", line);
  return tag("table", tag("thead", tag("tr", head)) + tag("tbody", body));
}

Html verdict(const Assessment& assessment) {
  const std::string line = headline(assessment);
  const std::string_view status = name_of(assessment.status);
  const auto& findings = assessment.findings;
  const auto faults = std::count_if(findings.begin(), findings.end(), [](const Finding& each) {
    return each.severity != Severity::info;
  });
  const std::string reason =
      faults == 0
          ? line.substr(line.find(' ') + 1)
          : findings[0].message + (faults > 1 ? fmt::format(" And {} more.", faults - 1) : "");
  return tag("header", status, tag("h1", status) + tag("p", reason));
}

Html findings(const Assessment& assessment) {
  Html html;
  for (const Finding& finding : assessment.findings) {
    const auto fact = [](const char* name, const std::string& text) {
      return tag("dt", name) + tag("dd", with_code(text));
    };
    const std::string_view severity = name_of(finding.severity);
    html += tag(
        "article", severity,
        tag("h3", badge(severity, severity) + " " + finding.message + " " + faint(finding.check)) +
            tag("dl", fact("Observed", finding.observed) + fact("Expected", finding.expected) +
                          fact("Next", finding.advice)));
  }
  for (const CheckResult& result : assessment.checks) {
    if (!result.unknown_because.empty())
      html += tag("p", badge("unknown", "unknown") + " " + result.unknown_because + " " +
                           faint(result.check));
  }
  for (const std::string& note : assessment.notes)
    html += tag("p", badge("info", "note") + " " + with_code(note));
  return html;
}

Html ports(const Report& report, const Traffic& traffic) {
  const Snapshot& snapshot = report.snapshot;
  if (!snapshot.devices)
    return tag("p", why_missing(snapshot.devices.error(), "The list of devices"));
  std::vector<Row> rows;
  const PortSummary summary(report);
  for (const Device& device : *snapshot.devices) {
    const Html card = Html(model_name(device)) + " " + faint(device.pci_address.or_empty());
    const Html holders = holders_text(snapshot, device.name);
    if (!device.ports)
      rows.push_back({tag("b", device.name),
                      {},
                      badge("unknown", "no answer"),
                      {},
                      {},
                      {},
                      {},
                      holders,
                      card});
    for (const Port& port : device.ports.or_empty()) {
      const auto [state, status] = summary.state_of(device, port);
      const FabricView* view = fabric_view_of(snapshot, device, port);
      const auto samples = traffic.find(identity_of(device, port.number));
      const bool is_up = is_link_up(port) && port.rate;
      rows.push_back(
          {tag("b", subject_of(device, port)) + " " +
               faint(port.link_layer.is(infiniband_layer) ? "" : port.link_layer.or_empty()),
           group_text(report, device, port), badge(status ? name_of(*status) : "info", state),
           is_up ? to_text(*port.rate) : "",
           view != nullptr && view->peer ? view->peer->text() : "",
           is_up && samples != traffic.end() ? traffic_plot(samples->second, port.rate->gbps)
                                             : Html(),
           summary.ipoib_text(device, port), holders, card});
    }
  }
  if (rows.empty()) return tag("p", "This node has no RDMA device.");
  return table(
      {"Port", "Group", "State", "Rate", "Far end", "Traffic, Gb/s", "IPoIB", "Held by", "Card"},
      rows);
}

Html cables(const Snapshot& snapshot) {
  const std::vector<Strings> texts = cable_rows(snapshot);
  std::vector<Row> rows;
  for (std::size_t index = 1; index < texts.size(); ++index) {
    rows.emplace_back(texts[index].begin(), texts[index].end());
    rows.back()[0] = tag("b", texts[index][0]);
  }
  Html html = texts.empty() ? Html() : table(texts[0], rows);
  for (const std::string& line : unread_cables(snapshot))
    html += tag("p", faint("Not read: " + line));
  return html;
}

struct BoardFirmware {
  Strings versions;
  bool is_judged = false;
};

std::map<std::string, BoardFirmware> firmware_by_board(const Report& report) {
  const PortScope scope(report.snapshot, report.config->health);
  std::map<std::string, BoardFirmware> boards;
  for (const Device& device : report.snapshot.devices.or_empty()) {
    BoardFirmware& board = boards[device.board_id.or_empty()];
    if (device.firmware_version && !contains(board.versions, *device.firmware_version))
      board.versions.push_back(*device.firmware_version);
    for (const Port& port : device.ports.or_empty()) board.is_judged |= scope.judges(device, port);
  }
  return boards;
}

// As for `firmware_drift`, a board id may be in any letter case, and "*" is for judged cards only.
const VersionRule* firmware_rule_for(const Expectations& expect, const std::string& board_id,
                                     bool is_judged) {
  const auto& rules = expect.firmware;
  auto rule = rules.find(board_id);
  if (rule == rules.end()) {
    rule = std::find_if(rules.begin(), rules.end(), [&](const auto& each) {
      return to_lower(each.first) == to_lower(board_id);
    });
  }
  if (rule == rules.end() && is_judged) rule = rules.find("*");
  return rule == rules.end() ? nullptr : &rule->second;
}

Html versions(const Report& report) {
  const Snapshot& snapshot = report.snapshot;
  const Expectations& expect = report.config->health.expect;
  std::vector<Row> rows;
  const auto add = [&](const std::string& what, const std::string& found, std::string_view expected,
                       Component component) {
    Status worst = Status::ok;
    for (const CheckResult& result : report.assessment.checks) {
      if (component != Component::none && traits_of(result.check).doubts == component)
        worst = worse_of(worst, result.status);
    }
    if (!found.empty())
      rows.push_back({tag("b", what),
                      worst == Status::ok ? Html(found) : badge(name_of(worst), found), expected});
  };
  if (const auto& driver = snapshot.driver;
      driver && (driver->loaded || driver->installed || expect.driver.version)) {
    const std::string wanted =
        fmt::format("{} {}", expect.driver.flavor ? name_of(*expect.driver.flavor) : "",
                    expect.driver.version ? expect.driver.version->text() : "");
    DriverBuild on_disk = driver->installed.or_empty();
    on_disk.version = installed_version(*driver);
    add("Driver, loaded", driver_text(snapshot), trim(wanted), Component::loaded_driver);
    add("Driver, on disk",
        driver->installed            ? to_text(on_disk)
        : driver->installed.absent() ? "none"
                                     : "unknown",
        trim(wanted), Component::driver_on_disk);
  }
  add("Kernel", snapshot.system.kernel.or_empty(), "", Component::none);
  const std::string& next = snapshot.driver.or_empty().next_kernel.or_empty().release;
  add("Kernel, next boot", snapshot.system.kernel.is(next) ? "" : next, "", Component::next_kernel);

  for (const auto& [id, board] : firmware_by_board(report)) {
    const Strings& seen = board.versions;
    const VersionRule* rule = firmware_rule_for(expect, id, board.is_judged);
    const bool is_suspect = seen.size() > 1 || (rule != nullptr && !seen.empty() &&
                                                !rule->allows(Version::parse(seen[0]).or_empty()));
    add("Firmware " + id, join(seen, ", "), rule != nullptr ? rule->text() : "",
        is_suspect ? Component::firmware : Component::none);
  }
  add("VM size", vm_size_of(snapshot, expect), "", Component::none);
  add("Subnet manager", masters_text(snapshot), "", Component::none);
  for (const Extension& extension : snapshot.extensions.or_empty()) {
    const ExtensionCode* known = extension.code.is(0) ? nullptr : documented_code(extension);
    add(extension.type,
        fmt::format("{}: {}{}", extension.version, name_of(extension.status),
                    known != nullptr ? fmt::format(" ({})", known->meaning) : ""),
        "", extension.status == ExtensionStatus::success ? Component::none : Component::extension);
  }
  return table({"What", "Found", "Expected"}, rows);
}

Html healing(const Report& report) {
  const HealingSettings& settings = report.config->healing;
  const HealingState& state = report.healing;
  if (settings.remedies.empty()) return tag("p", faint("No remedy is configured."));
  Strings names;
  for (const Remedy& remedy : settings.remedies) names.push_back(remedy.name);
  Html html = tag("p", badge("info", name_of(settings.mode)) + " " +
                           (state.paused ? badge("warning", "paused") + " " : Html()) +
                           (state.running ? badge("warning", "a pass is at work") + " " : Html()) +
                           join(names, ", "));
  std::vector<Row> gates;
  for (const Plan& plan : state.plans) {
    if (plan.blocks.empty()) gates.push_back({tag("b", plan.remedy.name), badge("ok", "all open")});
    for (const Block& block : plan.blocks)
      gates.push_back({tag("b", plan.remedy.name), badge("warning", name_of(block.reason)),
                       with_code(block.detail)});
  }
  std::vector<Row> history;
  const auto& entries = state.journal->or_empty().entries;
  for (auto entry = entries.rbegin(); entry != entries.rend() && history.size() < entries_shown;
       ++entry) {
    const bool went_wrong = entry->ending == Ending::failed || entry->ending == Ending::interrupted;
    history.push_back(
        {format_time(entry->started.time.wall), entry->remedy,
         badge(entry->ending == Ending::healed ? "ok"
               : went_wrong                    ? "critical"
                                               : "info",
               name_of(entry->ending)),
         entry->driver_after.empty() ? "" : entry->driver_before + " → " + entry->driver_after,
         with_code(entry->detail)});
  }
  return html + table({"Wanted", "Gate", "Why"}, gates) +
         table({"Started", "Remedy", "Result", "Driver", "Detail"}, history);
}

Html latest_events(const Events& events) {
  const std::size_t left_out = events.size() - std::min(events.size(), events_shown);
  Html html = left_out > 0 ? tag("p", faint(count_of(left_out, "earlier event"))) : Html();
  for (const Event& event : std::span(events).subspan(left_out)) {
    const std::string holders = join(event.workloads, ", ");
    html += tag("p", faint(event_time_text(event)) + " " +
                         badge(tone_of(event), name_of(event.kind)) + " " + event.message + " " +
                         faint(holders.empty() ? "" : "Held by " + holders + "."));
  }
  return html;
}

// It shows the last day, or less where all of that day's events are recent.
Html timeline(const Report& report, const Timeline& past) {
  const WallTime now = report.snapshot.taken_at.wall;
  Duration reach = 10min;
  std::map<std::string, Events, decltype(&natural_less)> by_subject(natural_less);
  for (const Event& event : past.events) {
    if (now - event.time > 24h) continue;
    by_subject[event.subject].push_back(event);
    for (const Duration next : {1h, 6h, 24h}) {
      if (now - event.after.value_or(event.time) > reach) reach = std::max(reach, next);
    }
  }
  std::vector<Row> rows;
  rows.reserve(by_subject.size());
  for (const auto& [subject, events] : by_subject)
    rows.push_back(
        {tag("b", subject), timeline_plot(events, now - reach, now), latest_events(events)});
  Html html = rows.empty() ? tag("p", faint("No event in the last 24 hours.")) : Html();
  html += tag("div", "timeline",
              table({"Subject", "Last " + format_duration(reach),
                     "Events, " + format_zone(local_zone_at(now))},
                    rows));
  for (const std::string& note : past.notes_since(now - 24h)) {
    if (!contains(report.assessment.notes, note))
      html += tag("p", badge("info", "note") + " " + note);
  }
  return html + tag("p", Html::element("a", {{"href", "api/v1/events?since=30d"}},
                                       "The last 30 days, as JSON"));
}

}  // namespace

std::string render_page(const Report& report, const Traffic& traffic,
                        const std::string& telemetry_path, const Timeline& past) {
  const std::string& name = report.snapshot.system.host_name.or_empty();
  const Html head = Html::element("meta", {{"charset", "utf-8"}}) +
                    Html::element("meta", {{"name", "viewport"},
                                           {"content", "width=device-width, initial-scale=1"}}) +
                    tag("title", fmt::format("{}: {}", name.empty() ? "ibmedic" : name,
                                             name_of(report.assessment.status))) +
                    Html::element("link", {{"rel", "icon"}, {"href", "data:,"}}) +
                    Html::element("link", {{"rel", "stylesheet"}, {"href", "page.css"}}) +
                    Html::element("script", {{"src", "page.js"}, {"defer", ""}});
  const Html bar = tag("b", name) +
                   faint(fmt::format("ibmedic {} · {}", program_version(),
                                     format_time(report.snapshot.taken_at.wall))) +
                   Html::element("a", {{"href", "." + telemetry_path}}, "Metrics") +
                   Html::element("a", {{"href", "api/v1/status"}}, "JSON");
  const Html content =
      tag("nav", bar) + verdict(report.assessment) +
      section("Findings", findings(report.assessment)) + section("Ports", ports(report, traffic)) +
      section("Cables", cables(report.snapshot)) + section("Versions", versions(report)) +
      section("Healing", healing(report)) + section("Timeline", timeline(report, past));
  const Html stale = Html::element("p", {{"id", "stale"}, {"role", "alert"}},
                                   "The node does not answer. What follows is out of date.");
  return "<!doctype html>\n" +
         Html::element("html", {{"lang", "en"}},
                       tag("head", head) + tag("body", stale + tag("main", content)))
             .markup();
}

}  // namespace ibmedic
