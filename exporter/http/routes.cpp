#include "exporter/http/routes.h"

#include <fmt/core.h>

#include "agent/api/status_json.h"
#include "agent/timeline/event_output.h"
#include "agent/timeline/event_query.h"
#include "exporter/metrics/metrics.h"
#include "exporter/page/page.h"

namespace ibmedic {
namespace {

Response wrong_method(const char* allowed) {
  return {
      .status = 405, .body = fmt::format("Use {}.\n", allowed), .headers = {{"Allow", allowed}}};
}

// The collectors that `collect[]` or `exclude[]` leave out.
Result<Strings> left_out_by(const Request& request, const Strings& disabled) {
  Strings wanted;
  Strings excluded;
  for (const auto& [key, name] : request.query) {
    if (key != "collect[]" && key != "exclude[]") continue;
    if (!contains(collector_names(), name)) {
      return invalid(fmt::format("unknown collector {}; there are {}", quote(name),
                                 join(collector_names(), ", ")));
    }
    if (key == "collect[]" && contains(disabled, name))
      return invalid("the collector " + name + " is disabled");
    (key == "collect[]" ? wanted : excluded).push_back(name);
  }
  if (wanted.empty()) return excluded;
  if (!excluded.empty()) return invalid("collect[] and exclude[] cannot be combined");
  Strings others = collector_names();
  std::erase_if(others, [&](const std::string& name) { return contains(wanted, name); });
  return others;
}

constexpr const char* page_policy =
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'";

}  // namespace

Duration collection_timeout(const std::string& scrape_timeout_header, Duration longest) {
  const double seconds = parse_real(scrape_timeout_header).value_or(0);
  if (seconds <= 0 || seconds > 86400) return longest;
  const Duration allowed(static_cast<Duration::rep>(seconds * 1000));
  return std::min(longest, allowed - std::min<Duration>(500ms, allowed / 3));
}

Response Routes::answer(const Request& request) {
  const WebOptions& web = agent_.options().web;
  if (request.path == "/-/reload") return reload(request);
  if (request.method != "GET" && request.method != "HEAD") return wrong_method("GET, HEAD");
  if (request.path == web.telemetry_path) {
    const bool admitted = ++scrapes_ <= web.max_requests || web.max_requests == 0;
    Response response = admitted
                            ? metrics(request)
                            : Response{503, "Too many scrapes at once; see --web.max-requests.\n"};
    --scrapes_;
    return response;
  }
  // This route says only that the process lives, since a bad link must not get the exporter
  // restarted.
  if (request.path == "/-/healthy") return {200, "ibmedic is healthy.\n"};
  if (request.path == "/-/ready") {
    return agent_.is_ready() ? Response{200, "ibmedic is ready.\n"}
                             : Response{503, "The first collection has not ended.\n"};
  }
  if (request.path == "/api/v1/status")
    return {.body = status_json(*report_for(request)).dump() + "\n",
            .content_type = "application/json"};
  if (request.path == "/api/v1/events") return events(request);
  if (request.path == "/") return page(request);
  if (request.path == "/page.css") return {200, std::string(page_style), "text/css; charset=utf-8"};
  if (request.path == "/page.js")
    return {200, std::string(page_script), "text/javascript; charset=utf-8"};
  return {404, "Not found.\n"};
}

std::shared_ptr<const Report> Routes::report_for(const Request& request) {
  return agent_.report(collection_timeout(request.header("x-prometheus-scrape-timeout-seconds"),
                                          agent_.options().timeout));
}

Response Routes::metrics(const Request& request) {
  const Options& options = agent_.options();
  const auto left_out = left_out_by(request, options.disabled_collectors);
  if (!left_out) return {400, left_out.error().message + "\n"};
  const auto report = report_for(request);
  const MetricsRequest wanted{*left_out, options.node_exporter_names, agent_.facts()};
  const std::lock_guard lock(rendering_);
  add_metrics(*report, wanted, exposition_);
  return {.body = exposition_.finish(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

Response Routes::events(const Request& request) {
  EventQuery query{.reaches_back = agent_.options().replay != nullptr};
  for (const auto& [key, value] : request.query) {
    if (key == "since") query.since = value;
    if (key == "until") query.until = value;
    if (key == "subject") query.subject = value;
    if (key == "workload") query.workload = value;
  }
  const auto report = report_for(request);
  const std::lock_guard lock(reading_timeline_);
  const auto selection =
      select_events(timeline_.read(*report), query, *report, report->snapshot.taken_at.wall);
  if (!selection) return {400, selection.error().message + "\n"};
  return {.body = events_json(report->assessment.node, selection->events, selection->notes).dump() +
                  "\n",
          .content_type = "application/json"};
}

Response Routes::page(const Request& request) {
  const auto report = report_for(request);
  const std::lock_guard lock(reading_timeline_);
  return {200,
          render_page(*report, agent_.recent_traffic(), agent_.options().web.telemetry_path,
                      timeline_.read(*report)),
          "text/html; charset=utf-8",
          {{"Content-Security-Policy", page_policy}}};
}

Response Routes::reload(const Request& request) {
  if (!agent_.options().web.enable_lifecycle)
    return {403, "Reloading over HTTP needs --web.enable-lifecycle.\n"};
  if (request.method != "POST" && request.method != "PUT") return wrong_method("POST, PUT");
  // The error can quote the config, so it goes to the log alone.
  return agent_.reload() ? Response{200, "Reloaded.\n"}
                         : Response{500, "The config is refused; see the log.\n"};
}

}  // namespace ibmedic
