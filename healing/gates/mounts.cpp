// libmount would read the mounts by itself, while a gate must read the node's through Host.
#include "healing/gates/mounts.h"

#include "healing/gates/proof.h"

namespace ibmedic {

bool Mount::uses_rdma() const {
  return type == "gpfs" || type == "beegfs" || (type == "lustre" && has_text(source, "@o2ib")) ||
         std::any_of(options.begin(), options.end(), [&](const std::string& option) {
           // The rdma cgroup has that word among its options too.
           return option.starts_with("proto=rdma") || option == "trans=rdma" ||
                  (option == "rdma" && is_remote());
         });
}

bool Mount::is_remote() const {
  constexpr std::string_view types[] = {"nfs",    "nfs4",           "cifs",       "smb3",
                                        "ceph",   "lustre",         "gpfs",       "beegfs",
                                        "wekafs", "fuse.glusterfs", "fuse.sshfs", "panfs"};
  return contains(types, type);
}

bool Mount::is_of_pod() const {
  return has_text(place, "/kubelet/") || has_text(place, "/volumes/kubernetes.io~");
}

// The kernel's clients give an option. Otherwise the source is like "10.0.0.1@tcp:10.0.0.2@tcp:/fs"
// or "[fd00::1]:6789,[fd00::2]:6789:/".
std::vector<IpAddress> Mount::servers() const {
  std::string_view text = std::string_view(source).substr(0, source.find(":/"));
  for (const std::string_view option : options) {
    if (option.starts_with("mon_addr=")) text = option.substr(option.find('=') + 1);
    if (!option.starts_with("addr=")) continue;
    if (const auto address = IpAddress::parse(option.substr(5))) return {*address};
  }
  std::vector<IpAddress> addresses;
  while (!text.empty()) {
    const bool is_bracketed = text.starts_with('[');
    if (is_bracketed) text.remove_prefix(1);
    const std::string_view word = text.substr(0, text.find_first_of(is_bracketed ? "]" : ":,/@"));
    if (const auto address = IpAddress::parse(word)) addresses.push_back(*address);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  return addresses;
}

Result<std::vector<Mount>> read_mounts(Host& host) {
  const std::string path = "/proc/1/mounts";
  const auto text = required(host.read(path, 64 * mebibyte), path);
  if (!text) return text.error();
  if (trim(*text).empty()) return invalid(path + ": it lacks even the root's mount");
  std::vector<Mount> mounts;
  int number = 0;
  for (const std::string_view line : split(*text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const auto fields = split(line, ' ');
    if (fields.size() < 4) return invalid(path + ":" + std::to_string(number) + ": it is no mount");
    const auto options = split(fields[3], ',');
    mounts.push_back({std::string(fields[0]),
                      printable(fields[1], 512),
                      printable(fields[2]),
                      {options.begin(), options.end()}});
  }
  return mounts;
}

}  // namespace ibmedic
