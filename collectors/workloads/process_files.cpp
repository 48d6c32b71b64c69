#include "collectors/workloads/process_files.h"

namespace ibmedic {

Result<std::string> read_process_file(Host& host, const std::string& process, const char* name) {
  // A list of groups or of cgroups can be much longer than a page.
  auto text = host.read(join({"/proc", process, name}, "/"), mebibyte);
  // A process that ends between the open and the read gives ESRCH.
  if (text.failed() && host.status("/proc/" + process).absent()) return {};
  return text;
}

std::string process_status_field(Host& host, const std::string& process, std::string_view key) {
  const std::string status = read_process_file(host, process, "status").or_empty();
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return {};
}

}  // namespace ibmedic
