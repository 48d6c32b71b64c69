#include "healing/gates/processes.h"

#include "base/path.h"
#include "healing/gates/proof.h"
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

// Notes what a thread has open, and returns whether it has anything open.
Result<bool> read_descriptors(Host& host, const std::string& thread, NodeProcess& process) {
  const auto descriptors = empty_if_absent(host.list(thread + "/fd"));
  if (!descriptors) return descriptors.error();
  for (const std::string& descriptor : *descriptors) {
    const auto target = empty_if_absent(host.read_link(join({thread, "fd", descriptor}, "/")));
    if (!target) return target.error();
    if (has_text(*target, "/dev/infiniband/")) process.rdma_nodes.emplace_back(base_name(*target));
    process.holds_package_lock |= is_package_lock(*target);
  }
  return !descriptors->empty();
}

// A process that has ended since /proc was listed is reported as absent, which closes no gate.
Result<NodeProcess> read_process(Host& host, const std::string& id) {
  const std::string directory = "/proc/" + id;
  const auto name = empty_if_absent(host.read(directory + "/comm"));
  if (!name) return name.error();
  NodeProcess process{id, printable(trim(*name))};
  auto has_files = read_descriptors(host, directory, process);
  if (!has_files) return has_files.error();
  if (*has_files) return process;

  // Once its main thread has exited, a process looks like a zombie, and its files show only under
  // the other threads.
  const auto threads = empty_if_absent(host.list(directory + "/task"));
  if (!threads) return threads.error();
  for (const std::string& thread : *threads) {
    if (thread == id) continue;
    has_files = read_descriptors(host, join({directory, "task", thread}, "/"), process);
    if (!has_files) return has_files.error();
    if (*has_files) break;
  }
  if (threads->size() > 1 || *has_files) return process;
  const auto status = empty_if_absent(host.read(directory + "/stat"));
  if (!status) return status.error();
  // The state follows the name, which can hold any text.
  const auto name_end = status->rfind(')');
  if (name_end != std::string::npos && status->compare(name_end, 4, ") Z ") == 0) return {};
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
  if (seen->all.empty()) return failure("Windows lists no process");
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
  const auto entries = required(host.list("/proc"), "/proc");
  if (!entries) return entries.error();
  // It is missing if /proc is not mounted, or hides the processes of other users.
  if (!contains(*entries, "1")) return failure("/proc does not show process 1");
  NodeProcesses processes;
  for (const std::string& id : *entries) {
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
