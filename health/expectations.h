#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/driver.h"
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

// What the operator says that the node should be like.
struct Expectations {
  std::string vm_size;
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
