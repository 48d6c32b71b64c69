#include "collectors/lanes.h"

namespace ibmedic {
namespace {

// Reading a link asks nothing of the card.
std::string name_behind_link(Host& host, const std::string& link) {
  return std::string(base_name(host.read_link(link).or_empty()));
}

}  // namespace

Lane lane_of_device(Host& host, const std::string& name) {
  const std::string function = "/sys/class/infiniband/" + name + "/device";
  const std::string parent = name_behind_link(host, function + "/physfn");
  return parent.empty() ? Lane{name_behind_link(host, function), true} : Lane{parent};
}

Lane lane_of_siblings(Host& host, const std::string& path, std::string_view kind) {
  const std::string parent = name_behind_link(host, path + "/physfn");
  return {parent.empty() ? "" : parent + " " + std::string(kind)};
}

}  // namespace ibmedic
