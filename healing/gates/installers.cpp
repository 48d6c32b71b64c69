#include "healing/gates/installers.h"

#include <fmt/core.h>

#include "healing/gates/proof.h"

namespace ibmedic {
namespace {

constexpr std::string_view installer_names[] = {
    "apt",     "apt-get", "aptitude", "dpkg",   "dnf",    "dnf5", "dnf-automatic",
    "yum",     "tdnf",    "microdnf", "rpm",    "zypper", "dkms", "mlnxofedinstall",
    "openibd", "msiexec", "drvinst",  "pnputil"};

// Those of NVIDIA's MFT, their twins in mstflint, and the updaters that call them.
constexpr std::string_view firmware_tool_names[] = {
    "flint",        "flint_ext",   "mstflint",   "mlxburn",    "mlxup",
    "mlxconfig",    "mstconfig",   "mlxfwreset", "mstfwreset", "mlxfwmanager",
    "mstfwmanager", "bfb-install", "fwupdmgr",   "fwupdtool",  "mlnx_fw_updater"};

// The vendor's stack has builds such as mlxfwmanager_sriov_dis_x86_64.
bool is_firmware_tool(std::string_view name) {
  return contains(firmware_tool_names, name) || name.starts_with("mlxfwmanager_");
}

// Reading a command line waits for that process's memory, so it is done only where the name leaves
// a doubt. Several of the firmware tools are scripts that show as python3.
bool may_hide_a_tool(std::string_view name) {
  constexpr std::string_view names[] = {"devlink", "ethtool", "perl", "sh", "bash"};
  return contains(names, name) || name.starts_with("python") || name == "platform-python";
}

// Returns the name of the tool or script that the process runs. A command line can hold secrets, so
// the name must not be shown unless it is a known one.
Result<std::string> tool_of(Host& host, const NodeProcess& process) {
  if (!may_hide_a_tool(process.name)) return process.name;
  const auto read = [&] {
    return empty_if_absent(host.extract("/proc/" + process.id + "/cmdline", [](OpenFile& file) {
      return file.read_at(0, attribute_limit);
    }));
  };
  auto line = read();
  // The read fails if the process ends meanwhile. A second look finds it gone.
  if (!line) line = read();
  if (!line) return line.error();
  const auto words = split(*line, '\0');
  if (process.name == "devlink" || process.name == "ethtool") {
    constexpr std::string_view devlink[] = {"flash", "reload"};
    constexpr std::string_view ethtool[] = {"-f", "--flash", "--flash-module-firmware"};
    const auto changes_firmware = [&](std::string_view word) {
      return process.name == "devlink" ? contains(devlink, word) : contains(ethtool, word);
    };
    return std::any_of(words.begin(), words.end(), changes_firmware) ? process.name : "";
  }
  for (std::size_t index = 1; index < words.size() && words[index] != "-c"; ++index) {
    if (words[index].starts_with('-')) continue;
    const std::string_view script = base_name(words[index]);
    return std::string(script.substr(0, script.find('.')));
  }
  return std::string();
}

}  // namespace

Result<GateAnswer> package_manager_gate(GateLook& look) {
  const auto& processes = look.processes();
  if (!processes) return processes.error();
  Strings installers;
  Strings firmware_tools;
  for (const NodeProcess& process : *processes) {
    const auto tool = tool_of(look.view.host, process);
    if (!tool) return tool.error();
    const auto named = [&](const std::string& name) { return name + " (" + process.id + ")"; };
    if (is_firmware_tool(*tool) || *tool == "devlink" || *tool == "ethtool") {
      firmware_tools.push_back(named(tool->substr(0, 15)));
    } else if (contains(installer_names, *tool)) {
      installers.push_back(named(*tool));
    } else if (process.holds_package_lock) {
      installers.push_back(named(process.name));
    }
  }
  if (!firmware_tools.empty())
    return GateAnswer::closed("a firmware tool is at work: " +
                              printable(join(firmware_tools, ", "), 400));
  if (!installers.empty())
    return GateAnswer::closed("an installer is at work: " + printable(join(installers, ", "), 400));
  return GateAnswer::open(fmt::format(
      "no installer or firmware tool is at work (processes seen: {})", processes->size()));
}

}  // namespace ibmedic
