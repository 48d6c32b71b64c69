#include "healing/gates/processes.h"

#include "base/path.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

std::string plain_program_name(std::string_view name) {
  const std::string plain = to_lower(name);
  return plain.substr(0, plain.size() - (plain.ends_with(".exe") ? 4 : 0));
}

bool is_package_lock(std::string_view path) {
  constexpr std::string_view locks[] = {"/dpkg/lock", "/dpkg/lock-frontend", "/apt/archives/lock",
                                        "/rpm/.rpm.lock", "/zypp.pid"};
  return std::any_of(std::begin(locks), std::end(locks),
                     [&](std::string_view lock) { return path.ends_with(lock); });
}

// A process that has ended since /proc was listed is reported as absent, which closes no gate.
Result<NodeProcess> read_process(Host& host, const std::string& id) {
  const std::string directory = "/proc/" + id;
  const auto descriptors = host.list(directory + "/fd");
  if (descriptors.failed()) return descriptors.error();
  NodeProcess process{id, printable(trim(host.read(directory + "/comm").or_empty()))};
  for (const std::string& descriptor : descriptors.or_empty()) {
    const auto target = host.read_link(join({directory, "fd", descriptor}, "/"));
    if (target.failed()) return target.error();
    if (has_text(target.or_empty(), "/dev/infiniband/"))
      process.rdma_nodes.emplace_back(base_name(*target));
    process.holds_package_lock |= is_package_lock(target.or_empty());
  }
  // A zombie has ended, and does not count although its name is still listed.
  if (descriptors.or_empty().empty() && has_text(host.read(directory + "/stat").or_empty(), ") Z "))
    return {};
  return process;
}

// A program that uses RDMA has loaded a Network Direct provider, or one of WinOF's libraries.
Result<NodeProcesses> read_windows_processes(Host& host) {
  const auto catalogue = windows::ask<windows::Protocols>(host);
  if (!catalogue) return catalogue.error();
  Strings libraries{"ibal.dll", "winverbs.dll", "dapl2-nd.dll"};
  for (const auto& entry : catalogue->all) {
    if (entry.network_direct_version() != 0)
      libraries.push_back(to_lower(base_name(with_slashes(entry.path))));
  }
  const auto seen = windows::ask<windows::Processes>(host);
  if (!seen) return seen.error();
  NodeProcesses processes;
  for (const auto& each : seen->all) {
    NodeProcess& process = processes.emplace_back(
        NodeProcess{std::to_string(each.id), printable(plain_program_name(each.name))});
    for (const std::string& library : each.libraries) {
      if (contains(libraries, to_lower(library))) process.rdma_nodes.push_back(library);
    }
  }
  return processes;
}

}  // namespace

bool NodeProcess::holds(std::string_view kind) const {
  return std::any_of(rdma_nodes.begin(), rdma_nodes.end(),
                     [&](const std::string& node) { return node.starts_with(kind); });
}

bool NodeProcess::is_among(const Strings& names) const {
  return std::any_of(names.begin(), names.end(), [&](const std::string& other) {
    return other == name || plain_program_name(other) == name || other.substr(0, 15) == name;
  });
}

Result<NodeProcesses> read_processes(Host& host) {
  if (windows::runs_on(host)) return read_windows_processes(host);
  const auto entries = host.list("/proc");
  if (entries.failed()) return entries.error();
  NodeProcesses processes;
  for (const std::string& id : entries.or_empty()) {
    auto process = all_digits(id) ? read_process(host, id) : Error{};
    // While a process is exiting, even root is denied its descriptors' links. A second look finds
    // it gone.
    if (process.failed()) process = read_process(host, id);
    if (process.failed()) return process.error();
    if (process) processes.push_back(std::move(*process));
  }
  return processes;
}

std::string names_of(const NodeProcesses& processes,
                     const std::function<bool(const NodeProcess&)>& matches) {
  Strings names;
  for (const NodeProcess& process : processes) {
    if (matches(process)) names.push_back(process.name + " (" + process.id + ")");
  }
  return printable(join(names, ", "), 400);
}

}  // namespace ibmedic
