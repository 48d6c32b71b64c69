#include "collectors/azure/waagent_conf.h"

#include <map>

namespace ibmedic {
namespace {

constexpr std::string_view rdma_keys[] = {"OS.EnableRDMA", "OS.UpdateRdmaDriver",
                                          "OS.CheckRdmaDriver"};
constexpr std::string_view library_key = "Lib.Dir";
constexpr std::string_view extensions_key = "Extensions.Enabled";

std::string_view key_of(std::string_view line) {
  const auto equals = line.find('=');
  return line.starts_with('#') || equals == std::string_view::npos ? ""
                                                                   : trim(line.substr(0, equals));
}

// Azure's agent strips quotes before it strips a CR. With CRLF line ends a quoted value therefore
// keeps its closing quote, and it does so here too.
std::string_view value_of(std::string_view line) {
  std::string_view value = line.substr(line.find('=') + 1);
  value = value.substr(0, value.find('#'));
  value.remove_prefix(std::min(value.find_first_not_of("\" "), value.size()));
  return trim(value.substr(0, value.find_last_not_of("\" ") + 1));
}

// waagent.conf can hold a proxy's password, so only the lines that we need are kept.
Result<std::string> extract_settings(OpenFile& file) {
  std::string kept;
  const Outcome outcome = file.for_each_line(agent_file_limit, [&](std::string_view line) {
    const std::string_view key = key_of(line);
    if (contains(rdma_keys, key) || key == library_key || key == extensions_key)
      kept.append(line).append("\n");
  });
  if (!outcome) return outcome.error();
  return kept;
}

}  // namespace

AgentConfig parse_agent_config(std::string_view text) {
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split(text, '\n')) {
    if (!key_of(line).empty()) values[key_of(line)] = value_of(line);
  }
  AgentConfig config;
  for (const std::string_view key : rdma_keys) config.rdma_enabled |= to_lower(values[key]) == "y";
  config.extensions_enabled = to_lower(values[extensions_key]) != "n";
  if (values[library_key].starts_with('/'))
    config.library_directory = printable(values[library_key], attribute_limit);
  return config;
}

Reading<AgentConfig> read_agent_config(Files& files) {
  for (const char* path : {"/etc/waagent.conf", "/usr/share/oem/waagent.conf",
                           "/usr/share/defaults/waagent/waagent.conf"}) {
    const auto text = files.noted(files.host().extract(path, extract_settings));
    if (text.failed()) return text.error();
    if (!text) continue;
    AgentConfig config = parse_agent_config(*text);
    config.path = path;
    return config;
  }
  return {};
}

}  // namespace ibmedic
