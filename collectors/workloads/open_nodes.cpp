#include "collectors/workloads/open_nodes.h"

#include <limits>

#include "base/stored.h"

namespace ibmedic {

void describe(Fields& fields, OpenNode& open) {
  fields("process", open.process);
  fields("node", open.node);
  fields("link", open.link);
}

void describe(Fields& fields, OpenNodes& nodes) {
  fields("open", nodes.open);
  fields("seen", nodes.seen);
  fields("denied", nodes.denied);
  fields("first_failure", nodes.first_failure);
}

namespace {

constexpr std::size_t open_node_limit = 16384;

// Adds each node that the thread has open, once. Returns whether it has any descriptor at all.
Result<bool> add_nodes_of_thread(Host& host, ProcessId process, const std::string& thread,
                                 std::vector<OpenNode>& open) {
  const auto descriptors = host.list(thread + "/fd");
  if (!descriptors) return descriptors.error();
  for (const std::string& descriptor : *descriptors) {
    const std::string link = join({thread, "fd", descriptor}, "/");
    const auto target = host.read_link(link);
    if (target.failed()) return target.error();
    const std::string_view node = verbs_node_in(target.or_empty());
    const auto is_same = [&](const OpenNode& other) { return other.node == node; };
    if (!node.empty() && std::none_of(open.begin(), open.end(), is_same))
      open.push_back({process, std::string(node), link});
  }
  return !descriptors->empty();
}

Result<std::vector<OpenNode>> nodes_of_process(Host& host, ProcessId process) {
  const std::string id = std::to_string(process);
  std::vector<OpenNode> open;
  auto has_files = add_nodes_of_thread(host, process, "/proc/" + id, open);
  if (!has_files) return has_files.error();
  if (*has_files) return open;
  // Once the main thread has exited, the files show only under the other threads.
  for (const std::string& thread : host.list("/proc/" + id + "/task").or_empty()) {
    if (thread == id) continue;
    has_files = add_nodes_of_thread(host, process, join({"/proc", id, "task", thread}, "/"), open);
    if (has_files.failed()) return has_files.error();
    if (has_files.is(true)) break;
  }
  return open;
}

}  // namespace

Result<std::vector<ProcessId>> list_processes(Host& host) {
  const auto names = host.list("/proc");
  if (names.failed()) return names.error();
  std::vector<ProcessId> processes;
  for (const std::string& name : names.or_empty()) {
    const std::uint64_t id = all_digits(name) ? parse_decimal(name).value_or(0) : 0;
    if (id > 0 && id <= std::numeric_limits<ProcessId>::max())
      processes.push_back(static_cast<ProcessId>(id));
  }
  return processes;
}

// A node that was removed with its device has " (deleted)" after its name. That does not match,
// which is right: its number may be another device's by now.
std::string_view verbs_node_in(std::string_view link_target) {
  constexpr std::string_view prefix = "uverbs";
  const std::string_view node = base_name(link_target);
  link_target.remove_suffix(node.size());
  const bool matches = link_target.ends_with("/dev/infiniband/") && node.starts_with(prefix) &&
                       all_digits(node.substr(prefix.size()));
  return matches ? node : std::string_view();
}

Result<std::string> read_open_nodes(Host& host, const ReadArguments& processes) {
  const auto chosen = processes.empty() ? list_processes(host) : Result(processes);
  if (!chosen) return chosen.error();
  OpenNodes nodes;
  for (const ProcessId process : *chosen) {
    auto open = nodes_of_process(host, process);
    // While a process is exiting, even root is denied its links. A second look finds it gone.
    if (open.failed()) open = nodes_of_process(host, process);
    if (open) {
      ++nodes.seen;
      nodes.open.insert(nodes.open.end(), open->begin(), open->end());
    } else if (open.error().cause == Cause::denied) {
      ++nodes.denied;
    } else if (open.failed() && nodes.first_failure.empty()) {
      nodes.first_failure = printable(open.error().message);
    }
    if (nodes.open.size() > open_node_limit) {
      nodes.first_failure = "the devices are open more than " + count_of(open_node_limit, "time");
      break;
    }
  }
  return stored::print(nodes);
}

Result<OpenNodes> find_open_nodes(Host& host, const std::vector<ProcessId>& processes) {
  return read_with_privilege(host, read_open_nodes, processes).then(stored::parse<OpenNodes>);
}

}  // namespace ibmedic
