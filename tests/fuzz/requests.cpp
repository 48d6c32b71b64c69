#include "cli/command_line.h"
#include "exporter/http/guard.h"
#include "exporter/http/routes.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"

namespace ibmedic::fuzz {
namespace {

// The user "user", with the password "right".
constexpr std::string_view web_config =
    "basic_auth_users: {user: '$2b$04$abcdefghijklmnopqrstuuFmEfrkTQnczNzw475xE2VhDrK1uwJiC'}";
constexpr std::string_view right_credentials = "dXNlcjpyaWdod";  // up to the last whole digit

Routes& routes_of_empty_node() {
  // Never destroyed, like the program's own.
  static auto* const agent =
      new Agent({.state_directory = "", .max_age = 24h, .replay = std::make_shared<Capture>()},
                std::make_shared<Config>(), {}, {});
  static Routes routes(*agent);
  return routes;
}

// "<method> <path>", and then a line "?<name>=<value>" or "<header>:<value>" for each of those.
Request request_of(std::string_view text) {
  Request request;
  for (const std::string_view line : split(text, '\n')) {
    const bool is_first = line.data() == text.data();
    const bool is_query = !is_first && line.starts_with('?');
    const std::string name(line.substr(0, line.find(is_first ? ' ' : is_query ? '=' : ':')));
    const std::string value(line.substr(std::min(name.size() + 1, line.size())));
    if (is_first) {
      request = {name, value};
    } else if (is_query) {
      request.query.emplace_back(name.substr(1), value);
    } else {
      request.headers.emplace(name, value);
    }
  }
  return request;
}

void check_route(const Request& request) {
  const Response response = routes_of_empty_node().answer(request);
  require(response.status >= 200 && response.status <= 503, "an answer has a status");
  require_text(response.body, "\n");
  if (request.path == "/metrics" && response.status == 200) require_exposition(response.body);
  require(request.path != "/-/reload" || response.status == 403, "nothing reloads unless allowed");
}

void check_guard(const Request& request) {
  static const auto guard = WebGuard::open(write_scratch("users.yml", web_config));
  const int status = (*guard)->answer(request, [](const Request&) { return Response(); }).status;
  const bool is_probe = request.path == "/-/healthy" || request.path == "/-/ready";
  const std::string header = request.header("authorization");
  require(status == 401 || is_probe || has_text(header, right_credentials),
          "only the right password lets a request in", header);
  require(status == 200 || header != "Basic dXNlcjpyaWdodA==", "the right password always does");
}

void check_arguments(std::string_view text) {
  const auto words = split(text, '\n');
  const auto line = parse_command_line({words.begin(), words.end()});
  if (!line) return require(!line.error().message.empty(), "a refusal has a message", text);
  require(line->command != nullptr || !line->text.empty(), "there is something to do", text);
  const Options& options = line->options;
  require(options.timeout > 0ms && options.interval > 0ms && options.web.max_requests >= 0 &&
              options.web.telemetry_path.starts_with('/'),
          "the flags are in range", text);
}

}  // namespace

void requests(std::string_view input) {
  for (const auto& [name, text] : parts_of(input)) {
    if (name == "route") check_route(request_of(text));
    if (name == "guard") check_guard(request_of(text));
    if (name == "arguments") check_arguments(text);
  }
}

}  // namespace ibmedic::fuzz
