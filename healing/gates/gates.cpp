#include "healing/gates/gates.h"

#include <fmt/core.h>

#include "healing/gates/command_code.h"
#include "healing/gates/extensions.h"
#include "healing/gates/idle.h"
#include "healing/gates/installers.h"
#include "healing/gates/storage.h"
#include "healing/gates/windows.h"
#include "healing/remedies/shipped.h"
#include "host/platform.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

// The files of healing/hooks/lib/, which the shipped hooks run as their own code.
constexpr const char* hook_libraries[] = {"bundle.sh", "common.sh",  "dkms.sh",
                                          "links.sh",  "modules.sh", "package-managers.sh",
                                          "reload.sh"};

std::vector<CodeFile> code_of_remedy(const GateView& view) {
  const Remedy& remedy = view.plan.remedy;
  const Strings hook = view.settings.command_of(remedy);
  Commands commands{hook};
  for (const Commands* more :
       {&view.settings.gates, &remedy.gates, &remedy.before, &remedy.after, &remedy.rollback})
    commands.insert(commands.end(), more->begin(), more->end());

  std::vector<CodeFile> files;
  for (const Strings& command : commands) {
    if (command.empty()) continue;
    for (CodeFile& file : code_of(command)) files.push_back(std::move(file));
  }
  if (own_platform().is_windows) {
    // Any user can create folders in %ProgramData%, and so might own the state directory.
    files.push_back({view.state_directory});
  } else if (shipped_hook_of(remedy) != nullptr) {
    const std::string library = hook[0].substr(0, hook[0].rfind('/')) + "/lib/";
    for (const char* name : hook_libraries) files.push_back({library + name});
  }
  return files;
}

Result<GateAnswer> distrusted(const Error& error) {
  if (error.cause != Cause::denied && error.cause != Cause::absent) return error;
  return GateAnswer::closed(error.message);
}

Result<GateAnswer> unsafe_hook_gate(GateLook& look) {
  const GateView& view = look.view;
  if (const Outcome trusted = view.system.check_trusted(view.config_file, ""); !trusted)
    return distrusted(trusted.error());
  const std::string root = view.settings.runs_on_node ? view.rootfs : "";
  const std::vector<CodeFile> files = code_of_remedy(view);
  for (const CodeFile& file : files) {
    const Outcome trusted = view.system.check_trusted(file.path, root);
    if (trusted.failed() || (!trusted && file.must_exist)) return distrusted(trusted.error());
  }
  return GateAnswer::open(fmt::format("nobody else can change the config or the remedy's {}",
                                      count_of(files.size(), "file")));
}

// In a container the directory is a bind mount, so the node's own mount table is asked too.
Result<bool> is_on_mount_in_memory(GateLook& look, const std::string& directory) {
  if (!look.mounts()) return look.mounts().error();
  const std::string path = directory + "/";
  const Mount* holder = nullptr;
  for (const Mount& mount : *look.mounts()) {
    const bool holds = mount.place == "/" || path.starts_with(mount.place + "/");
    if (holds && (holder == nullptr || mount.place.size() >= holder->place.size())) holder = &mount;
  }
  return holder != nullptr && contains(Strings{"tmpfs", "ramfs", "rootfs"}, holder->type);
}

Result<GateAnswer> volatile_state_gate(GateLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::volatile_state)) return accepted_risk();
  auto in_memory = view.system.is_in_memory(view.state_directory);
  if (in_memory.is(false) && !windows::runs_on(view.host))
    in_memory = is_on_mount_in_memory(look, view.state_directory);
  if (!in_memory) return in_memory.error();
  if (!*in_memory) return GateAnswer::open(view.state_directory + " is on a disk");
  return GateAnswer::closed(view.state_directory +
                            " is in memory, so a reboot would forget the attempt limit; "
                            "healing.allow can accept volatile_state");
}

// On Windows, storage over RDMA is SMB Direct, whose connections close `busy`.
Result<GateAnswer> not_on_windows(GateLook& /*look*/) {
  return GateAnswer::open("it does not apply on Windows");
}

struct NodeGateRow {
  Gate gate;
  NodeGate* on_linux;
  NodeGate* on_windows;
  bool only_if_disruptive = true;
  bool in_last_look = false;
};

// The slow gates come first, so that what the quick ones read is fresh when the caller gets it.
constexpr NodeGateRow node_gates[] = {
    {Gate::unsafe_hook, unsafe_hook_gate, unsafe_hook_gate, false},
    {Gate::extension, extension_gate, extension_gate, false},
    {Gate::volatile_state, volatile_state_gate, volatile_state_gate},
    {Gate::virtual_functions, idle_gate::virtual_functions, windows_gate::virtual_functions},
    {Gate::default_route, idle_gate::default_route, windows_gate::default_route},
    {Gate::network_mount, idle_gate::network_mount, windows_gate::network_mount},
    {Gate::storage, idle_gate::storage, not_on_windows, true, true},
    {Gate::package_manager, package_manager_gate, package_manager_gate, false, true},
    {Gate::busy, idle_gate::busy, windows_gate::busy, true, true},
    {Gate::ignored_process, idle_gate::ignored_process, idle_gate::ignored_process, true, true},
    {Gate::subnet_manager, idle_gate::subnet_manager, idle_gate::subnet_manager, true, true},
};

bool is_in_scope(const NodeGateRow& row, GateScope scope) {
  switch (scope) {
    case GateScope::before_steps:
      return traits_of(row.gate).source != GateTraits::Source::idle_node;
    case GateScope::all: return true;
    case GateScope::last_look: return row.in_last_look;
  }
  return true;
}

}  // namespace

GateReadings read_node_gates(const GateView& view, GateScope scope) {
  const bool is_windows = windows::runs_on(view.host);
  GateLook look(view);
  GateReadings readings;
  for (const NodeGateRow& row : node_gates) {
    if (!is_in_scope(row, scope) || (row.only_if_disruptive && !view.plan.remedy.disruptive))
      continue;
    auto answer = is_windows ? row.on_windows(look) : row.on_linux(look);
    readings.push_back(
        {row.gate, answer ? std::move(*answer) : GateAnswer::cannot_tell(answer.error())});
  }
  std::sort(readings.begin(), readings.end(),
            [](const GateReading& one, const GateReading& other) { return one.gate < other.gate; });
  return readings;
}

}  // namespace ibmedic
