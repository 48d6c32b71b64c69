#include "cli/fleet/hosts.h"

#include <fmt/core.h>

#include <set>

#include "base/hostlist.h"
#include "base/spelling.h"
#include "host/own_files.h"

namespace ibmedic::fleet {
namespace {

// The resolver would take "12" for 0.0.0.12, and "10.0.0.010" for 10.0.0.8.
Outcome check_name(std::string_view host) {
  if (host.starts_with('[')) return done;
  const auto labels = split(host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0)), '.');
  if (contains(labels, "") || host.starts_with('-'))
    return invalid(quote(host) + " is not the name of a host");
  const auto is_byte = [](std::string_view label) {
    const std::uint64_t value = parse_decimal(label).value_or(256);
    return value < 256 && std::to_string(value) == label;
  };
  if (!std::all_of(labels.begin(), labels.end(), all_digits) ||
      (labels.size() == 4 && std::all_of(labels.begin(), labels.end(), is_byte)))
    return done;
  return invalid(quote(host) + " is neither a name nor an address such as 10.0.0.1");
}

// The brackets of an IPv6 address hold a colon, and those of a hostlist never do.
Result<Strings> names_in(std::string_view list) {
  const std::string_view inside = list.substr(std::min(list.find('['), list.size()));
  if (!has_text(inside.substr(0, inside.find(']')), ":")) return expand_hostlist(list, host_limit);
  const auto addresses = split_typed_list(list);
  return Strings(addresses.begin(), addresses.end());
}

Outcome too_many_hosts() {
  return invalid(fmt::format("more than {} hosts are named, which is the limit", host_limit));
}

class HostSet {
 public:
  explicit HostSet(int usual_port) : usual_port_(usual_port) {}

  Outcome add(ExporterAddress address) {
    // Repeats count too, so that no list takes long to refuse.
    if (++named_ > hostlist_limit) return too_many_hosts();
    if (seen_.insert(to_lower(address.text())).second) hosts_.push_back(std::move(address));
    return hosts_.size() > host_limit ? too_many_hosts() : Outcome(done);
  }

  Outcome add_list(std::string_view list) {
    const auto names = names_in(list);
    if (!names) return names.error();
    for (const std::string& name : *names) {
      const auto address = ExporterAddress::parse(name, usual_port_);
      if (!address) return address.error();
      if (const Outcome sound = check_name(address->host); !sound) return sound;
      if (const Outcome added = add(*address); !added) return added;
    }
    return done;
  }

  const Hosts& hosts() const { return hosts_; }

 private:
  int usual_port_;
  std::size_t named_ = 0;
  std::set<std::string> seen_;
  Hosts hosts_;
};

bool is_heading(std::string_view cell) {
  constexpr std::string_view headings[] = {"host", "hosts",   "hostname", "hostnames",
                                           "node", "nodes",   "nodename", "nodelist",
                                           "name", "address", "ip",       "ipaddress"};
  return contains(headings, bare_name(cell));
}

// Removes a comment, MPI's "slots=8", and what a spreadsheet puts round a cell.
std::string list_in(std::string_view line) {
  std::string text = with_plain_dashes(line.substr(0, line.find('#')));
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  std::replace(text.begin(), text.end(), ';', ',');
  std::string list;
  for (const std::string_view word : split_words(text)) {
    if (!list.empty() && has_text(word, "=")) continue;
    const bool is_joined = list.empty() || list.ends_with(',') || word.starts_with(',');
    list += (is_joined ? "" : " ") + std::string(word);
  }
  list.erase(list.find_last_not_of(',') + 1);
  return list.erase(0, list.find_first_not_of(','));
}

// A title or a second column would pass for more hosts, and their silence for a fault.
Outcome add_line(const std::string& list, bool is_first, bool& has_heading, HostSet& set) {
  const auto cells = split(list, ',');
  if (is_first && std::any_of(cells.begin(), cells.end(), is_heading)) {
    has_heading = true;
    if (cells.size() == 1) return done;
    return invalid("the file has several columns; give the column of hosts alone");
  }
  if (has_text(list, " ")) {
    return invalid(quote(list) +
                   " has several words; put commas between hosts, and # before other text");
  }
  if (has_heading && cells.size() > 1 && !has_text(list, "["))
    return invalid(quote(list) + " has more cells than the heading");
  return set.add_list(list);
}

}  // namespace

Result<Hosts> hosts_of_file(std::string_view bytes, int usual_port) {
  const std::string text = decode_text(bytes);
  HostSet set(usual_port);
  bool is_first = true;
  bool has_heading = false;
  std::size_t number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++number;
    const std::string list = list_in(line);
    if (list.empty()) continue;
    const Outcome added = add_line(list, std::exchange(is_first, false), has_heading, set);
    if (!added) return added.error().within(fmt::format("line {}", number));
  }
  if (set.hosts().empty()) return invalid("it names no host");
  return set.hosts();
}

Result<Hosts> hosts_of_arguments(const Strings& arguments, int usual_port) {
  HostSet set(usual_port);
  for (const std::string& argument : arguments) {
    if (!argument.starts_with('@')) {
      const std::string list = with_plain_dashes(argument);
      if (split_typed_list(list).empty())
        return invalid("an argument names no host; is a variable not set?");
      if (const Outcome added = set.add_list(list); !added) return added.error();
      continue;
    }
    const std::string path = argument == "@-" ? "/dev/stdin" : argument.substr(1);
    const auto bytes = read_own_file(path, host_file_limit);
    if (!bytes) return bytes.error();
    const auto hosts = hosts_of_file(*bytes, usual_port);
    if (!hosts) return hosts.error().within(path);
    for (const ExporterAddress& host : *hosts) {
      if (const Outcome added = set.add(host); !added) return added.error();
    }
  }
  return set.hosts();
}

}  // namespace ibmedic::fleet
