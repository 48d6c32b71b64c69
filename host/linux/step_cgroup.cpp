#include "host/linux/step_cgroup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/linux/descriptor.h"
#include "host/own_files.h"

namespace ibmedic {
namespace {

constexpr const char* healing_unit = "/system.slice/ibmedic-heal.service";

// The hierarchy in which systemd tracks processes, in its unified, hybrid and legacy layouts.
Result<std::string> tracking_hierarchy(const std::string& root) {
  for (const char* layout : {"", "/unified", "/systemd"}) {
    std::string path = root + "/sys/fs/cgroup" + layout;
    if (file_stamp(path + "/cgroup.procs") != 0) return path;
  }
  return {};
}

std::string cgroup_name(const ProcessMark& leader) {
  return fmt::format("/ibmedic-step-{}-{}", leader.id, leader.start_ticks);
}

std::vector<int> members_of_cgroup(const std::string& path) {
  const std::string text = read_own_file(path + "/cgroup.procs", 16 * mebibyte).or_empty();
  std::vector<int> ids;
  for (const std::string_view line : split(text, '\n')) {
    // A process of another PID namespace is listed as 0.
    if (const auto id = parse_decimal(line).value_or(0); id > 0)
      ids.push_back(static_cast<int>(id));
  }
  return ids;
}

bool write_control(const std::string& path, int number) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), std::to_string(number));
}

}  // namespace

StepCgroup StepCgroup::make(const ProcessMark& leader, bool on_node) {
  StepCgroup cgroup;
  const auto hierarchy = tracking_hierarchy("");
  if (!hierarchy) return cgroup;
  const std::string parent = *hierarchy + (on_node ? "" : healing_unit);
  if (!on_node && std::ranges::count(members_of_cgroup(parent), ::getpid()) == 0) return cgroup;
  const std::string path = parent + cgroup_name(leader);
  if (::mkdir(path.c_str(), 0755) < 0) return cgroup;
  if (!write_control(path + "/cgroup.procs", leader.id)) {
    ::rmdir(path.c_str());
    return cgroup;
  }
  cgroup.hierarchy_ = *hierarchy;
  cgroup.path_ = path;
  return cgroup;
}

StepCgroup StepCgroup::find(const ProcessMark& leader) {
  StepCgroup cgroup;
  // A pod sees the node's cgroups only through the root of process 1.
  for (const char* root : {"", "/proc/1/root"}) {
    const auto hierarchy = tracking_hierarchy(root);
    if (!hierarchy) continue;
    for (const char* parent : {healing_unit, ""}) {
      const std::string path = *hierarchy + parent + cgroup_name(leader);
      if (!is_directory(path)) continue;
      cgroup.hierarchy_ = *hierarchy;
      cgroup.path_ = path;
      return cgroup;
    }
  }
  return cgroup;
}

std::vector<int> StepCgroup::members() const {
  return path_.empty() ? std::vector<int>() : members_of_cgroup(path_);
}

// No fork can outrun cgroup.kill, but kernels before 5.14 lack it. So callers kill by id as well.
void StepCgroup::kill_members() const {
  if (!path_.empty()) write_control(path_ + "/cgroup.kill", 1);
}

void StepCgroup::release(int id) const {
  if (!path_.empty()) write_control(hierarchy_ + "/cgroup.procs", id);
}

void StepCgroup::remove() const {
  // A member may fork between the listing and its move.
  for (int tries = 0; tries < 100 && !path_.empty(); ++tries) {
    if (::rmdir(path_.c_str()) == 0 || errno != EBUSY) return;
    for (const int id : members()) release(id);
  }
}

}  // namespace ibmedic
