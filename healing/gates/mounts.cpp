// libmount would read the mounts by itself, while a gate must read the node's through Host.
#include "healing/gates/mounts.h"

#include "model/network.h"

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

std::vector<std::uint32_t> Mount::servers() const {
  std::string text = source.substr(0, source.find(":/"));
  for (const std::string& option : options) {
    if (option.starts_with("addr=")) text = option;
  }
  std::replace_if(
      text.begin(), text.end(), [](char letter) { return !is_digit(letter) && letter != '.'; },
      ' ');
  std::vector<std::uint32_t> addresses;
  for (const std::string_view word : split_words(text)) {
    if (const auto address = parse_ipv4(word)) addresses.push_back(*address);
  }
  return addresses;
}

Result<std::vector<Mount>> read_mounts(Host& host) {
  const std::string path = "/proc/1/mounts";
  const auto text = host.read(path, 16 * mebibyte);
  if (text.failed()) return text.error();
  if (text && trim(*text).empty()) return invalid(path + ": it lacks even the root's mount");
  std::vector<Mount> mounts;
  int number = 0;
  for (const std::string_view line : split(text.or_empty(), '\n')) {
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
