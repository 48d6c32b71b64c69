#include "cli/probe/hosts/roster.h"

#include <fmt/core.h>

#include "base/hostlist.h"
#include "cli/tasks.h"

namespace ibmedic::probing {
namespace {

// How many names are resolved at once.
constexpr std::size_t lookup_limit = 64;

bool is_dotted(const std::string& host) {
  return host.find_first_not_of("0123456789.") == std::string::npos;
}

// "gpu01" is "gpu01.example.org", and "gpu01.a.org" is not "gpu01.b.org".
bool is_same_name(const std::string& one, const std::string& other) {
  if (is_dotted(one) || is_dotted(other)) return one == other;
  return one == other || one.starts_with(other + ".") || other.starts_with(one + ".");
}

Result<ListedHost> parse_listed_host(const std::string& text, int port) {
  // Underscores are not allowed in a URL, but clusters do have them in their names.
  std::string plain = text;
  std::replace(plain.begin(), plain.end(), '_', '-');
  auto listed = HttpAddress::parse(plain, port);
  if (!listed || text.starts_with(':') || has_text(text, "/"))
    return invalid(quote(text) + " is not a host, such as gpu017 or 10.0.0.17:10316");
  listed->host = text.substr(0, text.find(':'));
  return ListedHost{
      !has_text(text, ":") || listed->port == default_probe_port ? listed->host : listed->text(),
      *listed};
}

}  // namespace

Result<Roster> parse_roster(std::string_view hostlist, int port) {
  const auto names = expand_hostlist(hostlist);
  if (!names) return names.error();
  Roster roster;
  for (const std::string& name : *names) {
    auto host = parse_listed_host(to_lower(name), port);
    if (!host) return host.error();
    roster.push_back(std::move(*host));
  }
  std::sort(roster.begin(), roster.end(),
            [](const auto& one, const auto& other) { return one.name < other.name; });
  const auto is_repeat = [](const auto& one, const auto& other) { return one.name == other.name; };
  roster.erase(std::unique(roster.begin(), roster.end(), is_repeat), roster.end());
  if (roster.size() < 2 || roster.size() > host_limit) {
    return invalid(fmt::format("the list has {}, and must have from 2 to {}",
                               count_of(roster.size(), "host"), host_limit));
  }
  std::stable_sort(roster.begin(), roster.end(), [](const auto& one, const auto& other) {
    return natural_less(one.name, other.name);
  });
  return roster;
}

void resolve_roster(Roster& roster) {
  in_parallel(roster.size(), lookup_limit, [&](std::size_t index) {
    roster[index].address = resolve_host(roster[index].listed.host);
  });
}

Result<std::size_t> find_own_host(const Roster& roster, const OwnIdentity& identity) {
  using Matcher = std::function<bool(const ListedHost&)>;
  const auto by_name = [](const std::string& name) -> Matcher {
    return
        [name](const ListedHost& host) { return is_same_name(host.listed.host, to_lower(name)); };
  };
  const auto& listen = identity.listen;
  const bool is_told = listen && listen->host != every_address;
  std::vector<Matcher> tried;
  if (is_told) {
    tried = {by_name(listen->host),
             [&](const ListedHost& host) { return host.address.is(listen->host); }};
  } else {
    for (const std::string& name : identity.names) tried.push_back(by_name(name));
    tried.emplace_back([&](const ListedHost& host) {
      return host.address && identity.has_address(*host.address);
    });
  }
  for (const Matcher& matcher : tried) {
    Strings matches;
    std::size_t found = 0;
    for (std::size_t index = 0; index < roster.size(); ++index) {
      if ((listen && roster[index].listed.port != listen->port) || !matcher(roster[index]))
        continue;
      matches.push_back(roster[index].name);
      found = index;
    }
    if (matches.size() == 1) return found;
    if (matches.empty()) continue;
    return invalid(fmt::format("this node could be any of {}; say which with --listen HOST[:PORT]",
                               fold_hostlist(matches, Folding::for_people)));
  }
  if (is_told) return invalid("--listen " + listen->text() + " is none of the listed hosts");
  return invalid(
      fmt::format("this node, {}, is not in the list by name or by address; say which host it is "
                  "with --listen HOST[:PORT]",
                  identity.names.empty() ? "" : printable(identity.names.back())));
}

HttpAddress listening_address(const ListedHost& own, const std::optional<HttpAddress>& listen) {
  if (listen && listen->host != every_address) return *listen;
  return {is_dotted(own.listed.host) ? own.listed.host : every_address, own.listed.port};
}

}  // namespace ibmedic::probing
