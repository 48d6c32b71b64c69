#include "collectors/azure/dat_conf.h"
#include "collectors/azure/extension_status.h"
#include "collectors/azure/network_direct.h"
#include "collectors/azure/waagent_conf.h"
#include "collectors/driver/boot_loader.h"
#include "collectors/driver/load_rules.h"
#include "collectors/driver/module_file.h"
#include "collectors/driver/module_index.h"
#include "collectors/node/kernel_log.h"
#include "collectors/ports/addresses.h"
#include "collectors/workloads/cgroup.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "healing/gates/command_code.h"
#include "healing/gates/mounts.h"
#include "healing/gates/network_disks.h"
#include "healing/gates/processes.h"
#include "healing/gates/routes.h"
#include "model/pci.h"

namespace ibmedic::fuzz {
namespace {

void check_file(const std::string& name, const std::string& content) {
  MemoryFile file(content);
  if (has_text(name, ".ko")) {
    if (const auto facts = extract_module_facts(file); accepted(facts)) require_text(*facts, "\n");
  } else if (name.ends_with(".kvp_pool_0")) {
    if (const auto text = extract_host_driver_version(file); accepted(text)) require_text(*text);
  } else if (name.ends_with(".xml")) {
    const auto text = extract_rdma_address(file);
    if (!accepted(text) || text->empty()) return;
    const auto words = split_words(*text);
    require(words.size() == 2 && parse_ipv4(words[0]) && words[1].size() == 17,
            "only an address and a MAC leave SharedConfig.xml", *text);
  } else if (name.ends_with(".status")) {
    const auto line = extract_status(file);
    require(!has_text(line ? *line : line.error().message, "SECRET"), "no message leaves a status");
    if (!accepted(line)) return;
    require(split_words(*line).size() == (parse_status_line(*line).code ? 2 : 1),
            "only a word and a code leave a status", *line);
  } else if (name.ends_with("dat.conf")) {
    const DaplProvider provider = find_dapl_provider(content, "ofa-v2-ib0");
    require_text(provider.library + provider.adapter + provider.port + provider.dropped_because);
    require(
        provider.line == 0 || has_text(split(content, '\n').at(provider.line - 1), "ofa-v2-ib0"),
        "a provider is on the line that is named");
  } else if (name == "cgroup") {
    if (const auto owner = parse_cgroup_owner(content)) {
      require_text(owner->id);
      require(!owner->id.empty() && !has_text(owner->id, "/"), "an owner is one name", owner->id);
    }
  } else if (name == "command") {
    const auto words = split(content, '\n');
    for (const CodeFile& code : code_of({words.begin(), words.end()})) {
      if (words[0].starts_with('/') && !has_text(content, "chroot") && !has_text(content, "."))
        require(code.path.starts_with('/'), "a file of a command is absolute", code.path);
    }
  } else if (name.ends_with("kmsg")) {
    KernelEvents events;
    add_kernel_lines(content, std::nullopt, events);
    for (const KernelEvent& event : events)
      require(is_pci_address(event.pci_address) && event.count > 0, "an event is a card's");
    for (const KernelEvent& event : events) require_text(event.line + event.detail());
    ModuleRefusals refusals;
    add_module_refusals(content, refusals);
    for (const ModuleRefusal& refusal : refusals) require_text(refusal.module + refusal.line);
  } else if (name.ends_with(".conf") || name.ends_with("cmdline")) {
    const auto bans =
        name.ends_with(".conf") ? extract_modprobe_bans(file) : extract_command_line_bans(file);
    if (accepted(bans)) require_text(*bans, "\n");
  }
}

void check_kernels(Files& files) {
  InstalledModules installed(files);
  const Strings kernels = installed.kernels();
  const std::string next = read_next_kernel(files, kernels).or_empty().release;
  require_text(next);
  require(!has_text(next, "/"), "the next kernel is one name", next);
  for (const std::string& kernel : kernels) {
    const ModuleIndex index = installed.index(kernel, {"mlx5_ib"}).or_empty();
    for (const std::string& module : index.names()) {
      const DriverBuild build = installed.build(index, module).or_empty();
      require_text(build.path + build.version.or_empty().text() +
                   build.built_for_kernel.or_empty());
    }
  }
}

void check_network(Files& files) {
  for (const AssignedAddress& assigned : read_addresses(files).or_empty())
    require_text(assigned.interface_name + assigned.address.text());
  RoutesOverCards routes(files.host());
  require_text(routes.default_route().or_empty());
  for (const Mount& mount : read_mounts(files.host()).or_empty()) {
    require_text(mount.place + mount.type);
    if (mount.is_remote() || mount.uses_rdma())
      require_text(routes.route_to(mount.servers()).or_empty());
  }
  for (const NetworkDisk& disk : read_network_disks(files.host()).or_empty())
    require_text(routes.route_to(disk.addresses).or_empty() +
                 routes.through(disk.interface).or_empty());
}

}  // namespace

void host_files(std::string_view input) {
  const auto parts = parts_of(input);
  for (const auto& [name, content] : parts) check_file(name, content);
  Files files(std::make_shared<PartsHost>(parts));
  check_kernels(files);
  check_network(files);
  const std::string directory = read_agent_config(files).or_empty().library_directory;
  require_text(directory);
  require(directory.starts_with('/'), "the agent's folder is absolute", directory);
  require_text(names_of(read_processes(files.host()).or_empty(),
                        [](const NodeProcess& process) { return process.holds("uverbs"); }));
}

}  // namespace ibmedic::fuzz
