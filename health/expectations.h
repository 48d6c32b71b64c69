#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "model/driver.h"
#include "model/finding.h"
#include "model/rdma.h"

namespace ibmedic {

// Who puts the driver on the node. ibmedic repairs only a driver that the host owns.
enum class DriverOwner { host, external, image };
constexpr std::array<DriverOwner, 3> every(DriverOwner /*kind*/) {
  return {DriverOwner::host, DriverOwner::external, DriverOwner::image};
}
constexpr std::string_view name_of(DriverOwner owner) {
  switch (owner) {
    case DriverOwner::host: return "host";
    case DriverOwner::external: return "external";
    case DriverOwner::image: return "image";
  }
  return {};
}

struct DriverExpectation {
  std::optional<Flavor> flavor;
  std::optional<VersionRule> version;
  std::vector<VersionRule> accept;  // tolerated during a rollout
  std::optional<DriverOwner> owner;
};

struct IpoibExpectation {
  std::optional<int> interfaces;
  std::string mode;
  std::optional<int> mtu;
  std::optional<bool> address;

  bool is_set() const {
    return interfaces ? *interfaces > 0 : !mode.empty() || mtu || address.value_or(false);
  }
};

// A port matches if each list that is not empty has an entry that fits it.
struct PortMatch {
  std::vector<Pattern> devices;
  Strings pci_addresses;  // whole and in lower case, as sysfs has them
  Strings board_ids;      // in any letter case
  std::vector<int> ports;
};

// The name of the group of management functions, which no config can take.
constexpr std::string_view management_group = "management";

struct PortGroup {
  std::string name;
  PortMatch match;
  std::optional<int> ports;
  std::optional<double> rate_gbps;
  std::vector<unsigned> pkeys;
  std::string link_layer;
  std::optional<Severity> severity;  // the most that a finding on these ports can be
  bool ignore = false;
};

// What the operator says that the node should be like.
struct Expectations {
  std::string vm_size;
  std::vector<PortGroup> port_groups;  // the first that matches takes the port
  std::optional<int> ports;
  std::optional<double> rate_gbps;
  std::optional<Strings> link_layers;
  std::vector<unsigned> pkeys;
  DriverExpectation driver;
  std::map<std::string, VersionRule> firmware;  // by board id, or "*"
  Strings modules;
  IpoibExpectation ipoib;
  std::string extension;
  std::string dapl_provider;
  std::string opensm_service;

  bool judges(std::string_view link_layer) const {
    return link_layers ? contains(*link_layers, link_layer) : link_layer == infiniband_layer;
  }
};

}  // namespace ibmedic
