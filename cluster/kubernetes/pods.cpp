#include "cluster/kubernetes/pods.h"

#include <optional>

namespace ibmedic::kubernetes {
namespace {

// Windows has no fnmatch().
bool matches_pattern(std::string_view name, std::string_view pattern) {
  const auto pieces = split(pattern, '*');
  if (pieces.size() < 2) return name == pattern;
  if (!name.starts_with(pieces.front())) return false;
  name.remove_prefix(pieces.front().size());
  for (std::size_t index = 1; index + 1 < pieces.size(); ++index) {
    const std::size_t found = name.find(pieces[index]);
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + pieces[index].size());
  }
  return name.ends_with(pieces.back());
}

struct Requirement {
  std::string_view key;
  std::optional<std::string_view> value;
  bool is_negated = false;
};

Requirement requirement_of(std::string_view text) {
  text = trim(text);
  for (const std::string_view sign : {"!=", "==", "="}) {
    if (const std::size_t at = text.find(sign); at != std::string_view::npos)
      return {trim(text.substr(0, at)), trim(text.substr(at + sign.size())), sign == "!="};
  }
  const bool is_negated = text.starts_with('!');
  return {trim(text.substr(is_negated ? 1 : 0)), std::nullopt, is_negated};
}

bool matches_selector(const Json& labels, std::string_view selector) {
  const auto parts = split(selector, ',');
  return std::all_of(parts.begin(), parts.end(), [&](std::string_view part) {
    const Requirement wanted = requirement_of(part);
    const auto label = labels[wanted.key].text();
    return (label && (!wanted.value || *label == *wanted.value)) != wanted.is_negated;
  });
}

bool is_name_with(std::string_view text, std::string_view signs) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-." + std::string(signs)) ==
         std::string_view::npos;
}

}  // namespace

bool is_job(const Json& pod, const KubernetesSettings& settings) {
  const Json metadata = pod["metadata"];
  const std::string phase = pod["status"]["phase"].text().or_empty();
  const std::string space = metadata["namespace"].text().or_empty();
  if (phase == "Succeeded" || phase == "Failed" || contains(settings.ignore_namespaces, space))
    return false;
  for (const Json& owner : metadata["ownerReferences"].items()) {
    if (owner["kind"].text().is("DaemonSet") || owner["kind"].text().is("Node")) return false;
  }
  for (const std::string& pattern : settings.ignore_pods) {
    if (matches_pattern(space + "/" + metadata["name"].text().or_empty(), pattern)) return false;
  }
  return std::none_of(
      settings.ignore_pod_labels.begin(), settings.ignore_pod_labels.end(),
      [&](const std::string& selector) { return matches_selector(metadata["labels"], selector); });
}

Result<std::string> checked_pod_pattern(const std::string& text) {
  const auto parts = split(text, '/');
  if (parts.size() == 2 && !parts[0].empty() && !parts[1].empty() && is_name_with(text, "/*"))
    return text;
  return invalid(quote(text) + R"( is not NAMESPACE/NAME in lower case, with "*" for any text)");
}

Result<std::string> checked_label_selector(const std::string& text) {
  const auto parts = split(text, ',');
  const auto is_sound = [](std::string_view part) {
    const Requirement wanted = requirement_of(part);
    return !wanted.key.empty() && is_name_with(to_lower(wanted.key), "_/") &&
           is_name_with(to_lower(wanted.value.value_or("")), "_");
  };
  if (!parts.empty() && std::all_of(parts.begin(), parts.end(), is_sound)) return text;
  return invalid(quote(text) +
                 " is not a label selector: join KEY=VALUE, KEY!=VALUE, KEY or !KEY with commas");
}

}  // namespace ibmedic::kubernetes
