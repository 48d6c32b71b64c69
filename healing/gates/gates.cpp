#include "healing/gates/gates.h"

#include <fmt/core.h>

#include "base/path.h"
#include "healing/gates/idle.h"
#include "healing/gates/mounts.h"
#include "healing/gates/windows.h"
#include "healing/remedies/shipped.h"
#include "health/checks/list.h"
#include "host/platform.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

// The files of healing/hooks/lib/, which the shipped hooks run as their own code.
constexpr const char* hook_libraries[] = {"bundle.sh", "common.sh",  "dkms.sh",
                                          "links.sh",  "modules.sh", "package-managers.sh",
                                          "reload.sh"};

// The files that a command executes: its program, and the script if the program is an interpreter.
Strings code_of(const Strings& command) {
  Strings paths{command[0]};
  const std::string program = to_lower(base_name(with_slashes(command[0])));
  const bool interprets = (program.ends_with("sh") && !program.ends_with(".sh")) ||
                          program.starts_with("python") || program == "perl" || program == "env";
  if (interprets && command.size() > 1 && is_absolute_path(command[1])) paths.push_back(command[1]);
  for (std::size_t index = 1; index < command.size(); ++index) {
    const std::string word = to_lower(command[index]);
    if (word.ends_with(".ps1") || word.ends_with(".cmd") || word.ends_with(".bat"))
      paths.push_back(command[index]);
  }
  return paths;
}

Result<GateAnswer> unsafe_hook(NodeLook& look) {
  const GateView& view = look.view;
  const Remedy& remedy = view.plan.remedy;
  const Strings hook = view.settings.command_of(remedy);
  Commands commands{hook};
  for (const Commands* more :
       {&view.settings.gates, &remedy.gates, &remedy.before, &remedy.after, &remedy.rollback})
    commands.insert(commands.end(), more->begin(), more->end());

  Strings paths;
  if (const Outcome trusted = view.system.check_trusted(view.config_file, ""); !trusted)
    return GateAnswer::closed(trusted.error().message);
  for (const Strings& command : commands) {
    for (const std::string& path : code_of(command)) paths.push_back(path);
  }
  if (own_platform().is_windows) {
    // Any user can create folders in %ProgramData%, and so might own the state directory.
    paths.push_back(view.state_directory);
  } else if (shipped_hook_of(remedy) != nullptr) {
    const std::string library = hook[0].substr(0, hook[0].rfind('/')) + "/lib/";
    for (const char* name : hook_libraries) paths.push_back(library + name);
  }
  for (const std::string& path : paths) {
    if (const Outcome trusted =
            view.system.check_trusted(path, view.settings.runs_on_node ? view.rootfs : "");
        !trusted)
      return GateAnswer::closed(trusted.error().message);
  }
  return GateAnswer::open("only root can change the config and the hooks");
}

Result<GateAnswer> package_manager(NodeLook& look) {
  static const Strings installers{
      "apt",     "apt-get", "aptitude", "dpkg",   "dnf",    "dnf5", "dnf-automatic",
      "yum",     "tdnf",    "microdnf", "rpm",    "zypper", "dkms", "mlnxofedinstall",
      "openibd", "msiexec", "drvinst",  "pnputil"};
  return look.processes().then([](const NodeProcesses& processes) {
    const std::string names = names_of(processes, [](const NodeProcess& process) {
      return process.holds_package_lock || process.is_among(installers);
    });
    return Result(names.empty() ? GateAnswer::open("no installer is at work")
                                : GateAnswer::closed("an installer is at work: " + names));
  });
}

Result<GateAnswer> extension(NodeLook& look) {
  const GateView& view = look.view;
  const auto& findings = view.plan.findings;
  const auto every_extension = view.read_every_extension();
  for (const auto* extensions : {&view.snapshot.extensions, &every_extension}) {
    if (extensions->failed()) return extensions->error();
    const bool installs_driver = extensions == &view.snapshot.extensions;
    for (const Extension& each : extensions->or_empty()) {
      if (each.status != ExtensionStatus::transitioning && each.status != ExtensionStatus::unknown)
        continue;
      const auto is_treated = [&](const Finding& finding) {
        return finding.check == name_of(CheckId::extension_stuck) && finding.subject == each.type;
      };
      // A handler at work refreshes its status every two minutes, and some handlers never write
      // one. So an extension that is not about InfiniBand closes the gate only while its status is
      // fresh.
      const bool is_silent = each.updated_at && view.snapshot.taken_at.wall - *each.updated_at > 1h;
      if (std::any_of(findings.begin(), findings.end(), is_treated) ||
          (!installs_driver && (is_silent || !each.updated_at)))
        continue;
      if (each.status == ExtensionStatus::unknown) return invalid(each.unknown_because);
      return GateAnswer::closed(fmt::format("the extension {} is at work", each.type));
    }
  }
  return GateAnswer::open("no extension is at work");
}

Result<GateAnswer> volatile_state(NodeLook& look) {
  const GateView& view = look.view;
  if (view.settings.allows(Risk::volatile_state))
    return GateAnswer::open("healing.allow accepts it");
  const auto in_memory = view.system.is_in_memory(view.state_directory);
  if (!in_memory) return in_memory.error();
  // In a container the directory is a bind mount, so the node's own mount table is asked too.
  const auto& mounts = look.mounts();
  const Mount* holder = nullptr;
  for (const Mount& mount : mounts.or_empty()) {
    const bool holds =
        mount.place == "/" || (view.state_directory + "/").starts_with(mount.place + "/");
    if (holds && (holder == nullptr || mount.place.size() >= holder->place.size())) holder = &mount;
  }
  if (!*in_memory &&
      (holder == nullptr || !contains(Strings{"tmpfs", "ramfs", "rootfs"}, holder->type)))
    return GateAnswer::open(view.state_directory + " is on a disk");
  return GateAnswer::closed(
      view.state_directory +
      " is in memory, so a reboot would forget the attempt limit; healing.allow can accept "
      "volatile_state");
}

// Windows has no such thing, or no way to ask for it.
Result<GateAnswer> not_on_windows(NodeLook& /*look*/) {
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
    {Gate::unsafe_hook, unsafe_hook, unsafe_hook, false},
    {Gate::extension, extension, extension, false},
    {Gate::volatile_state, volatile_state, volatile_state},
    {Gate::virtual_functions, idle_gate::virtual_functions, windows_gate::virtual_functions},
    {Gate::default_route, idle_gate::default_route, windows_gate::default_route},
    {Gate::network_mount, idle_gate::network_mount, windows_gate::network_mount},
    {Gate::storage, idle_gate::storage, not_on_windows, true, true},
    {Gate::package_manager, package_manager, package_manager, false, true},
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
  NodeLook look(view);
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
