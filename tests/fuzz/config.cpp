#include "agent/config/config.h"

#include "agent/config/yaml.h"
#include "exporter/http/web_config.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"

namespace ibmedic::fuzz {
namespace {

void check_refusal(const Error& error, const std::string& file, std::string_view text) {
  const std::string_view message = error.message;
  require(message.starts_with(file + ":"), "a refusal names the file", message);
  const std::uint64_t line = parse_decimal(split(message.substr(file.size()), ':')[1]).value_or(0);
  require(line >= 1 && line <= split(decode_text(text), '\n').size(),
          "a refusal names one of the file's lines", message);
}

void check_config(std::string_view text) {
  const auto config = parse_config(text, "config");
  if (!accepted(config)) return check_refusal(config.error(), "config", text);
  for (const std::string& warning : config->warnings) {
    require(warning.starts_with("config:"), "a warning names the file", warning);
    require_text(warning);
  }
  const std::string printed = to_text(*config);
  const auto again = parse_config(printed, "printed");
  require(static_cast<bool>(again), "a printed config is accepted",
          again ? "" : again.error().message);
  require(to_text(*again) == printed, "a printed config reads back as the same", printed);
}

bool names_a_path(const Yaml& node) {
  return (node.key.ends_with("_file") && has_text(node.text, "/")) ||
         std::any_of(node.children.begin(), node.children.end(), names_a_path);
}

void check_web_config(std::string_view text) {
  // It may read the scratch folder, and nothing else.
  if (names_a_path(parse_yaml(text).or_empty())) return;
  [[maybe_unused]] static const std::string named = write_scratch("any.pem", "PEM");
  const std::string file = write_scratch("web.yml", text);
  const auto config = load_web_config(file);
  if (!accepted(config)) return check_refusal(config.error(), file, text);
  for (const auto& [name, value] : config->headers) require_text(value);
  const TlsConfig& tls = config->tls;
  require(tls.is_on() == !tls.key.empty() && tls.verifies_clients() == !tls.client_ca.empty(),
          "TLS is never half set up", text);
}

}  // namespace

void config(std::string_view input) {
  check_config(input);
  if (has_text(input, "_config") || has_text(input, "basic_auth")) check_web_config(input);
}

}  // namespace ibmedic::fuzz
