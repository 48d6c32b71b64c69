#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/reading.h"

namespace ibmedic {

struct Device;
struct Snapshot;

// The control word of a bridge's Access Control Services.
struct AcsControl {
  std::string_view name;
  std::string_view lspci_name;
  unsigned bit;
};
constexpr AcsControl acs_controls[] = {
    {"source_validation", "SrcValid", 0x01},      {"translation_blocking", "TransBlk", 0x02},
    {"request_redirect", "ReqRedir", 0x04},       {"completion_redirect", "CmpltRedir", 0x08},
    {"upstream_forwarding", "UpstreamFwd", 0x10}, {"egress_control", "EgressCtrl", 0x20},
    {"direct_translated", "DirectTrans", 0x40}};
// These send traffic between peers up to the root complex, as the kernel's p2pdma.c has it.
constexpr unsigned acs_redirects = 0x2c;

enum class GpuMaker { nvidia, amd };

struct Gpu {
  std::string address;
  GpuMaker maker = GpuMaker::nvidia;
  // Its place among its maker's by PCI address, which is how nvidia-smi counts.
  unsigned index = 0;
  // Whether it shares a switch with a ConnectX-8's Data Direct function, which needs ACS.
  bool has_data_direct = false;
};

enum class GpuPath { pcie_switch, root_complex, system };
std::string_view name_of(GpuPath path);

// The GPUs that are nearest to one card. They are all equally near.
struct GpuAffinity {
  GpuPath path = GpuPath::system;
  std::vector<Gpu> gpus;
  // Whether jobs on these GPUs would choose this card: no other is nearer to them, and the PCI tree
  // tells them from the other GPUs.
  bool serves = false;
  // The bridges between the card and each GPU, by the GPU's address, if a switch joins them.
  std::map<std::string, Strings> bridges;
  // The type of the card's IOMMU group, such as "DMA-FQ" or "identity". It is absent without an
  // IOMMU, and empty where the kernel does not say.
  Reading<std::string> iommu;
};

// How one maker's GPUs can lend their memory to a card.
struct GpuDriver {
  // Whether its module is loaded. The rest is known only then.
  bool is_loaded = false;
  Reading<bool> has_peer_memory;
  // Whether it can export memory as a DMA-BUF, which NVIDIA's proprietary module cannot.
  Reading<bool> exports_dma_buf;
  // A peer-memory module that is on disk or loaded, and does not serve.
  std::string idle_module;
  bool is_idle_module_unlinked = false;  // it uses no module of the RDMA stack
};

struct Gpus {
  std::vector<Gpu> all;
  std::string lacking;                         // why there may be more
  std::map<std::string, GpuAffinity> by_card;  // by PCI address
  // The control word of each bridge above a GPU or a card. It is absent for one without ACS.
  std::map<std::string, Reading<unsigned>> acs;
  std::map<GpuMaker, GpuDriver> drivers;
  bool is_virtual_machine = false;
};

// Returns null on a node without GPUs, and for a device that is not on the PCI bus.
const GpuAffinity* gpu_affinity_of(const Snapshot& snapshot, const Device& device);

// Gives "GPU 3 (0000:4c:00.0)", or several of those.
std::string gpus_text(const std::vector<Gpu>& gpus);
// For a column of a table: "0000:4c:00.0 (switch)", "any (system)", or nothing.
std::string gpu_column_text(const Snapshot& snapshot, const Device& device);

}  // namespace ibmedic
