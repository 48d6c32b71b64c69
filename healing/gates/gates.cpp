#include "healing/gates/gates.h"

#include <fmt/core.h>

#include "base/path.h"
#include "healing/gates/idle.h"
#include "healing/gates/mounts.h"
#include "healing/gates/windows.h"
#include "healing/remedies/shipped.h"
#include "health/checks/list.h"
#include "host/own_files.h"
#include "host/platform.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

const std::string open;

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

Result<std::string> unsafe_hook(const GateView& view) {
  const Remedy& remedy = view.plan.remedy;
  const Strings hook = view.settings.command_of(remedy);
  Commands commands{hook};
  for (const Commands* more :
       {&view.settings.gates, &remedy.gates, &remedy.before, &remedy.after, &remedy.rollback})
    commands.insert(commands.end(), more->begin(), more->end());

  Strings paths;
  if (const Outcome trusted = check_trusted(view.config_file); !trusted)
    return trusted.error().message;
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
    if (const Outcome trusted = check_trusted(path, view.settings.runs_on_node ? view.rootfs : "");
        !trusted)
      return trusted.error().message;
  }
  return open;
}

Result<std::string> package_manager(const GateView& view) {
  static const Strings installers{
      "apt",     "apt-get", "aptitude", "dpkg",   "dnf",    "dnf5", "dnf-automatic",
      "yum",     "tdnf",    "microdnf", "rpm",    "zypper", "dkms", "mlnxofedinstall",
      "openibd", "msiexec", "drvinst",  "pnputil"};
  return view.processes.then([](const NodeProcesses& processes) {
    const std::string names = names_of(processes, [](const NodeProcess& process) {
      return process.holds_package_lock || process.is_among(installers);
    });
    return Result(names.empty() ? open : "an installer is at work: " + names);
  });
}

Result<std::string> extension(const GateView& view) {
  const auto& findings = view.plan.findings;
  for (const auto* extensions : {&view.snapshot.extensions, &view.every_extension}) {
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
      return fmt::format("the extension {} is at work", each.type);
    }
  }
  return open;
}

Result<std::string> volatile_state(const GateView& view) {
  if (view.settings.allows(Risk::volatile_state)) return open;
  const auto in_memory = is_in_memory(view.state_directory);
  if (!in_memory) return in_memory.error();
  // In a container the directory is a bind mount, so the node's own mount table is asked too.
  const auto mounts = read_mounts(view.host);
  const Mount* holder = nullptr;
  for (const Mount& mount : mounts.or_empty()) {
    const bool holds =
        mount.place == "/" || (view.state_directory + "/").starts_with(mount.place + "/");
    if (holds && (holder == nullptr || mount.place.size() >= holder->place.size())) holder = &mount;
  }
  if (!*in_memory &&
      (holder == nullptr || !contains(Strings{"tmpfs", "ramfs", "rootfs"}, holder->type)))
    return open;
  return view.state_directory +
         " is in memory, so a reboot would forget the attempt limit; healing.allow can accept "
         "volatile_state";
}

constexpr Gate gates[] = {
    {"unsafe_hook", Gate::For::every_remedy, unsafe_hook},
    {"package_manager", Gate::For::every_remedy, package_manager},
    {"extension", Gate::For::every_remedy, extension},
    {"volatile_state", Gate::For::disruptive, volatile_state},
    {"busy", Gate::For::idle_node, idle_gate::busy, windows_gate::busy},
    {"ignored_process", Gate::For::idle_node, idle_gate::ignored_process},
    {"storage", Gate::For::idle_node, idle_gate::storage},
    {"virtual_functions", Gate::For::idle_node, idle_gate::virtual_functions,
     windows_gate::virtual_functions},
    {"subnet_manager", Gate::For::idle_node, idle_gate::subnet_manager},
    {"default_route", Gate::For::idle_node, idle_gate::default_route, windows_gate::default_route},
    {"network_mount", Gate::For::idle_node, idle_gate::network_mount, windows_gate::network_mount},
};

bool applies(const Gate& gate, const Remedy& remedy) {
  return gate.applies_to == Gate::For::every_remedy || remedy.disruptive;
}

}  // namespace

std::vector<Block> closed_node_gates(const GateView& view, bool with_idle_gates) {
  const bool is_windows = windows::runs_on(view.host);
  std::vector<Block> blocks;
  for (const Gate& gate : gates) {
    if (!applies(gate, view.plan.remedy) ||
        (gate.applies_to == Gate::For::idle_node && !with_idle_gates))
      continue;
    const auto closed = is_windows ? gate.look_on_windows(view) : gate.look(view);
    if (closed.is(open)) continue;
    blocks.push_back({std::string(gate.reason),
                      printable(closed ? *closed : "cannot tell: " + closed.error().message, 600),
                      true});
  }
  return blocks;
}

Strings node_gates_of(const Remedy& remedy) {
  Strings reasons;
  for (const Gate& gate : gates) {
    if (applies(gate, remedy)) reasons.emplace_back(gate.reason);
  }
  return reasons;
}

bool may_open_by_draining(std::string_view reason) {
  return is_idle_gate(reason) && reason != "default_route" && reason != "subnet_manager" &&
         reason != "ignored_process";
}

bool is_idle_gate(std::string_view reason) {
  return std::any_of(std::begin(gates), std::end(gates), [&](const Gate& gate) {
    return gate.reason == reason && gate.applies_to == Gate::For::idle_node;
  });
}

}  // namespace ibmedic
