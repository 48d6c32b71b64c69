#include "cli/fleet/ask.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/net/http_batch.h"

namespace ibmedic::fleet {
namespace {

constexpr std::size_t status_limit = 2 * mebibyte;
constexpr std::size_t timeline_limit = 8 * mebibyte;
// These events are divided among the hosts, but no host's share is below the minimum.
constexpr std::size_t events_in_all = 50000;
constexpr std::size_t events_at_least = 50;
constexpr Duration skew_to_note = 5s;

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text)
    encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  return encoded;
}

// Times are sent in UTC, so that all nodes answer for the same range, whatever their zones.
std::string events_target(const TimelineQuery& query) {
  Strings parts;
  if (query.since) parts.push_back("since=" + format_time(*query.since));
  if (query.until) parts.push_back("until=" + format_time(*query.until));
  if (!query.workload.empty()) parts.push_back("workload=" + percent_encoded(query.workload));
  return "/api/v1/events?" + join(parts, "&");
}

// The answer was written at some time since `began`, so a slow one never looks like a wrong clock.
void note_clock(Member& member, WallTime date, WallTime began) {
  const Duration ahead = date - system_now().wall;
  const Duration behind = began - date;
  if (std::max(ahead, behind) < skew_to_note) return;
  member.timeline_notes.push_back(
      fmt::format("Its clock is about {} {} this machine's, and so are its events' times.",
                  format_roughly(std::max(ahead, behind)), ahead > behind ? "ahead of" : "behind"));
}

void settle_timeline(Member& member, const Outcome& taken, const TimelineQuery& query) {
  if (!member.has_answered) return;
  if (taken.absent()) {
    member.timeline_notes.emplace_back("Its release of ibmedic keeps no timeline.");
  } else if (!taken) {
    member.unknown_because.push_back("timeline: " + printable(taken.error().message, 512));
    member.status = worse_of(member.status, Status::unknown);
  } else if (!query.workload.empty() && !member.workloads_unknown_because.empty()) {
    member.timeline_notes.push_back(
        "Not all workloads can be seen: " + member.workloads_unknown_because + ".");
  }
}

bool is_only_an_address(const std::string& host) {
  return host.starts_with('[') || host == "localhost" ||
         host.find_first_not_of("0123456789.") == std::string::npos;
}

}  // namespace

void assign_labels(const Hosts& hosts, Members& members) {
  std::map<std::string, int> uses;
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const std::string& node = members[at].node;
    // A node's own name must not be able to pass for a hostlist, or for another host's address.
    const auto as_host = ExporterAddress::parse(node, 1);
    const bool is_plain = as_host && as_host->host == node && !is_only_an_address(node);
    members[at].label = is_plain && is_only_an_address(hosts[at].host) ? node : hosts[at].host;
    ++uses[members[at].label];
  }
  for (Member& member : members) {
    if (uses[member.label] > 1 || is_only_an_address(member.label)) member.label = member.address;
  }
}

Members ask(const Hosts& hosts, const ExporterAccess& access, Duration deadline,
            const std::optional<TimelineQuery>& timeline) {
  // The last fifth is for setting up the connections, and for reading all the answers.
  const Duration collection_time = deadline * 4 / 5;
  Members members;
  std::vector<HttpRequest> requests;
  for (const ExporterAddress& host : hosts) {
    members.push_back({.address = host.text()});
    requests.push_back(
        access.request(host, "/api/v1/status", deadline, collection_time, status_limit));
    if (!timeline) continue;
    // The two go out together, so that they share one collection.
    requests.push_back(
        access.request(host, events_target(*timeline), deadline, collection_time, timeline_limit));
  }

  const std::size_t events_kept = std::max(events_in_all / hosts.size(), events_at_least);
  const WallTime began = system_now().wall;
  std::vector<Outcome> timelines(hosts.size());
  const std::size_t each = timeline ? 2 : 1;
  send_requests(requests, [&](std::size_t index, Result<HttpResponse> response) {
    Member& member = members[index / each];
    const auto date = response ? response->date : std::nullopt;
    const auto body = access.body_of(std::move(response));
    if (index % each == 1) {
      Outcome& taken = timelines[index / each];
      taken = body ? take_events(member, *body, events_kept) : body.error();
      if (date && !member.events.empty()) note_clock(member, *date, began);
    } else if (const Outcome taken = body ? take_status(member, *body) : body.error(); !taken) {
      member.unknown_because = {"exporter: " + printable(taken.error().message, 512)};
    }
  });
  for (std::size_t at = 0; timeline && at < hosts.size(); ++at)
    settle_timeline(members[at], timelines[at], *timeline);
  assign_labels(hosts, members);
  return members;
}

}  // namespace ibmedic::fleet
