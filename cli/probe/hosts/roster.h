#pragma once

#include <optional>

#include "host/net/stream.h"

// The hosts of `probe --hosts`, and which of them this one is.
namespace ibmedic::probing {

constexpr int default_probe_port = 10316;
constexpr std::size_t host_limit = 1024;
constexpr const char* every_address = "0.0.0.0";

struct ListedHost {
  std::string name;  // It has the port only where the list gives an unusual one.
  HttpAddress listed;
  Result<std::string> address;  // dotted; absent until it is resolved
};
using Roster = std::vector<ListedHost>;

// Sorts the hosts and drops repeats, so that every host numbers them alike.
Result<Roster> parse_roster(std::string_view hostlist, int port);
void resolve_roster(Roster& roster);

struct OwnIdentity {
  std::optional<HttpAddress> listen;  // as --listen gives it
  Strings names;                      // the most telling first
  std::function<bool(const std::string& address)> has_address;
};
Result<std::size_t> find_own_host(const Roster& roster, const OwnIdentity& identity);

// A name can stand for another address here than on the other hosts, as Debian's 127.0.1.1 does.
// So only an address that was typed limits where this host listens.
HttpAddress listening_address(const ListedHost& own, const std::optional<HttpAddress>& listen);

}  // namespace ibmedic::probing
