#include <fmt/core.h>

#include <cctype>

#include "agent/timeline/event_output.h"
#include "cli/fleet/output.h"
#include "host/time_zone.h"

namespace ibmedic::fleet {
namespace {

constexpr std::size_t findings_shown = 12;
constexpr std::size_t cases_shown = 4;
constexpr std::size_t rows_shown = 15;
constexpr std::size_t hostlist_width = 60;
constexpr std::string_view indent = "          ";

std::string local_time(WallTime time) { return format_local_time(time, local_zone_at); }

std::string range_text(const TimelineQuery& query) {
  return (query.workload.empty() ? "" : " of " + quote(query.workload)) +
         (query.since ? " since " + local_time(*query.since) : "") +
         (query.until ? " until " + local_time(*query.until) : "");
}

class Screen {
 public:
  Screen(const Palette& palette, bool is_whole) : palette_(palette), is_whole_(is_whole) {}

  std::string show(const FleetReport& report) {
    add_headline(report);
    if (report.timeline) add_suspects(*report.timeline);
    add_some(report.summary.findings, findings_shown, "", "finding",
             [&](const FleetFinding& each) { add_finding(each); });
    add_remarks(palette_.of(Status::unknown, "unknown "), report.summary.unknown, findings_shown);
    add_remarks(palette_.faint("note    "), report.summary.notes, cases_shown);
    if (report.timeline) add_timeline(*report.timeline, report.summary.unknown.empty());
    if (has_cut_) text_ += "\n" + palette_.faint("--all shows what is left out.") + "\n";
    return text_;
  }

 private:
  template <class Item, class Add>
  void add_some(const std::vector<Item>& items, std::size_t limit, std::string_view margin,
                std::string_view noun, Add add) {
    // A line that says "1 more" might as well be that one.
    const std::size_t shown = is_whole_ || items.size() <= limit + 1 ? items.size() : limit;
    for (std::size_t at = 0; at < shown; ++at) add(items[at]);
    if (shown == items.size()) return;
    text_ += fmt::format("{}and {} more {}s\n", margin, items.size() - shown, noun);
    has_cut_ = true;
  }

  std::string hosts(const Group& group) {
    std::string list = hostlist_of(group);
    if (is_whole_ || list.size() <= hostlist_width || group.size() == 1) return list;
    has_cut_ = true;
    list.resize(std::min(list.rfind(',', hostlist_width), hostlist_width));
    return fmt::format("{},... ({} nodes)", list, group.size());
  }

  void add_headline(const FleetReport& report) {
    std::string word(name_of(report.summary.status));
    for (char& letter : word) letter = static_cast<char>(std::toupper(letter));
    Strings parts;
    for (const Status status : {Status::critical, Status::warning, Status::unknown, Status::ok}) {
      const auto count = std::count_if(report.members.begin(), report.members.end(),
                                       [&](const Member& each) { return each.status == status; });
      if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(status)));
    }
    Group differing;
    for (const FleetFinding& each : report.summary.findings) {
      if (each.kind == FleetFinding::Kind::difference)
        differing.insert(each.members.begin(), each.members.end());
    }
    text_ += fmt::format("{}: {}: {}", palette_.of(report.summary.status, word),
                         count_of(report.members.size(), "node"), join(parts, ", "));
    if (!differing.empty()) text_ += fmt::format("; {} unlike the rest", differing.size());
    if (report.timeline && !report.timeline->suspects.empty())
      text_ += "; " + count_of(report.timeline->suspects.size(), "suspect");
    text_ += "\n";
  }

  void add_detail(std::string_view label, std::string_view value) {
    if (!value.empty())
      text_ += fmt::format("{}{}  {}\n", indent, palette_.faint(fmt::format("{:8}", label)), value);
  }

  void add_finding(const FleetFinding& each) {
    const Finding& finding = each.finding;
    const bool is_fault = finding.severity != Severity::info;
    const bool is_alike = each.kind == FleetFinding::Kind::like_findings;
    const std::string severity = fmt::format("{:8}", name_of(finding.severity));
    const bool has_one_message = !is_alike || each.cases.size() == 1;
    text_ += fmt::format(
        "\n{}  {}  {}{}\n",
        is_fault ? palette_.of(status_of(finding.severity), severity) : palette_.faint(severity),
        palette_.bold(finding.check), hosts(each.members),
        has_one_message ? "  " + finding.message : "");
    const bool is_cause = each.kind == FleetFinding::Kind::shared_cause;
    if (is_cause ? is_whole_ : !is_alike || !has_one_message) {
      add_some(each.cases, cases_shown, indent, "line", [&](const Case& one) {
        text_ += fmt::format("{}{}  {}\n", indent, hosts(one.members), one.text);
      });
    }
    if (!is_fault && !is_whole_) return;
    if (finding.since) add_detail("since", local_time(*finding.since));
    if (is_whole_ || is_cause || is_alike) add_detail("observed", finding.observed);
    if (is_whole_) add_detail("expected", finding.expected);
    add_detail("next", finding.advice);
  }

  void add_remarks(const std::string& label, const std::vector<Case>& cases, std::size_t limit) {
    if (!cases.empty()) text_ += "\n";
    add_some(cases, limit, indent, "line", [&](const Case& each) {
      text_ += fmt::format("{}  {}  {}\n", label, hosts(each.members), each.text);
    });
  }

  void add_suspects(const MergedTimeline& timeline) {
    if (timeline.suspects.empty()) return;
    text_ += "\n";
    add_some(timeline.suspects, cases_shown, indent, "suspect", [&](const Suspect& each) {
      text_ += fmt::format("{}  {}  {}  {}", palette_.of(Status::warning, "suspect "),
                           palette_.bold(each.member->label), event_time_text(*each.first),
                           each.first->message);
      if (each.first != each.last)
        text_ +=
            fmt::format(" In all {} times, last at {}.", each.count, local_time(each.last->time));
      text_ += "\n";
    });
    if (timeline.suspects[0].first->kind == EventKind::transport_errors) {
      add_detail(
          "next",
          "These ports only saw connections fail. The cause can be a rank that ended, a node "
          "that has not answered here, or a link between switches, which `ibmedic sweep` sees.");
    } else if (const std::string name = common_switch(timeline.suspects); !name.empty()) {
      add_detail("next",
                 fmt::format("All these links end at {}; look at that switch first.", name));
    }
  }

  void add_timeline(const MergedTimeline& timeline, bool have_all_answered) {
    if (timeline.events.empty()) {
      text_ += "\nNo events" + range_text(timeline.query) +
               (have_all_answered ? ".\n" : ", but not all nodes are known.\n");
    } else {
      text_ += "\n" + palette_.bold("Events" + range_text(timeline.query)) + "\n";
      add_rows(rows_of(timeline.events));
    }
    add_remarks(palette_.faint("note    "), timeline.notes, cases_shown);
  }

  void add_rows(std::span<const EventRow> rows) {
    const std::size_t left_out = is_whole_ ? 0 : rows.size() - std::min(rows.size(), rows_shown);
    std::vector<std::array<std::string, 5>> table{
        {"Time, " + format_zone(local_zone_at(rows.back().first->time)), "Host", "Kind", "Subject",
         "What"}};
    for (const EventRow& row : rows.subspan(left_out)) {
      table.push_back(
          {event_time_text(*row.first), hosts(row.members), std::string(name_of(row.first->kind)),
           row.first->subject,
           (row.members.size() > 1 ? "First on " + row.first_member->label + ": " : "") +
               event_words(*row.first)});
    }
    std::array<std::size_t, 4> widths{};
    for (const auto& cells : table) {
      for (std::size_t at = 0; at < widths.size(); ++at)
        widths.at(at) = std::clamp(cells.at(at).size(), widths.at(at), hostlist_width);
    }
    for (const auto& cells : table) {
      for (std::size_t at = 0; at < widths.size(); ++at)
        text_ += fmt::format("{:{}}  ", cells.at(at), widths.at(at));
      text_ += cells.back() + "\n";
      if (&cells == table.data() && left_out > 0)
        text_ += count_of(left_out, "earlier line") + "\n";
    }
    has_cut_ |= left_out > 0;
  }

  const Palette& palette_;
  const bool is_whole_;
  std::string text_;
  bool has_cut_ = false;
};

}  // namespace

std::string fleet_text(const FleetReport& report, const Palette& palette, bool is_whole) {
  return Screen(palette, is_whole).show(report);
}

}  // namespace ibmedic::fleet
