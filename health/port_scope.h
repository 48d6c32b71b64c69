#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "health/settings.h"
#include "model/snapshot.h"

namespace ibmedic {

// What is known of a port. A card that has no RDMA device shows little more than its address.
struct PortTraits {
  std::optional<std::string> device;
  std::string pci_address;
  std::optional<std::string> board_id;
  std::optional<unsigned> number;
};

// The first group that matches, or null for none. It is unset where too little is known to tell.
std::optional<const PortGroup*> find_group(const Expectations& expect, const PortTraits& traits);
const PortGroup* group_of(const Expectations& expect, const Device& device, const Port& port);
// Gives `management` for a port that jobs do not use, and an empty text for one in no group.
std::string_view group_name_of(const Expectations& expect, const Device& device, const Port& port);

// Whether the group's `link_layer` is this one, or for lack of that, `expect.link_layers` has it.
bool names_layer(const Expectations& expect, const PortGroup* group, std::string_view link_layer);

// Takes the size from the config, or else from the metadata service. It is empty when neither gives
// one.
std::string vm_size_of(const Snapshot& snapshot, const Expectations& expect);

// Decides which ports are judged. The checks, the history and the outputs all ask here.
class PortScope {
 public:
  PortScope(const Snapshot& snapshot, const HealthSettings& settings);

  bool judges(const Device& device, const Port& port) const;
  // Whether the config asks for ports of this link layer in the group, which is null for none.
  bool asks_for(const PortGroup* group, std::string_view link_layer) const;
  // Whether a port in no group is judged though no config asks for it, because the node has no
  // InfiniBand and its other ports are all the fabric that it has.
  bool judges_unasked(std::string_view link_layer, std::string_view pci_address) const;

 private:
  const Expectations& expect_;
  bool has_no_infiniband_ = false;
  // The groups that name no link layer, and whose cards cannot be taken for InfiniBand.
  std::vector<const PortGroup*> without_infiniband_;
};

}  // namespace ibmedic
