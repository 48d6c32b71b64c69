#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/host.h"

// The raw answers of Windows's own calls. Each goes through Host::ask() as JSON, so that a capture
// holds it and Linux can replay it. The names of topics and fields are therefore a stored format.
namespace ibmedic::windows {

constexpr const char* platform_topic = "platform";
bool runs_on(Host& host);

struct System {
  static constexpr const char* topic = "windows system";
  std::string name;
  std::string version;
  std::string boot_id;
  Duration uptime{};
  std::string hardware_hash;
  std::string system_hash;
};

// Mellanox's PCI functions and the devices under them, as SetupAPI lists them.
struct Devices {
  static constexpr const char* topic = "windows devices";
  struct Device {
    std::string instance;  // "PCI\VEN_15B3&DEV_101C&..."
    std::string parent;
    Strings hardware_ids;
    std::string description;
    std::string service;
    std::string driver_version;
    std::string driver_provider;
    std::string firmware_version;
    std::string interface_guid;  // of a network adapter
    std::optional<unsigned> problem;
    std::optional<unsigned> bus;
    std::optional<unsigned> address;
  };
  std::vector<Device> all;
};

// The network adapters, in the order in which Windows lists them. The numbers are the constants of
// ifdef.h and ntddndis.h.
struct Adapters {
  static constexpr const char* topic = "windows adapters";
  struct Adapter {
    std::string guid;
    std::string name;
    std::string description;
    unsigned index = 0;
    unsigned type = 0;
    unsigned medium = 0;
    unsigned status = 0;
    unsigned mtu = 0;
    bool enabled = true;
    bool is_hardware = true;
    bool has_gateway = false;
    std::uint64_t bits_per_second = 0;
    Strings addresses;  // "172.16.1.7/16"
    Counts statistics;  // by Linux's names
  };
  std::vector<Adapter> all;
};

// The raw values of the performance counter set `RDMA Activity` and of the vendor's sets, by their
// English names.
struct CounterSets {
  static constexpr const char* topic = "windows counters";
  struct Set {
    std::map<std::string, Counts> instances;
    std::string error;
  };
  std::map<std::string, Set> all;  // one that is absent is not here
};

// The Winsock catalogue, with its hidden entries.
struct Protocols {
  static constexpr const char* topic = "windows protocols";
  struct Protocol {
    std::string provider_id;
    std::string name;
    std::string path;  // with its variables expanded
    unsigned service_flags = 0;
    unsigned provider_flags = 0;
    unsigned version = 0;
    unsigned family = 0;
    unsigned socket_type = 0;
    unsigned protocol = 0;
    unsigned max_offset = 0;

    // Returns the version of Network Direct, 1 or 2, by the rules that Microsoft's library applies.
    // It returns 0 for an entry that is no Network Direct provider.
    unsigned network_direct_version() const;
  };
  std::vector<Protocol> all;
};

// The state of one service. The answer is absent when there is no service of that name.
struct Service {
  static constexpr const char* topic = "windows service";
  std::string state;  // "running", "stopped", or "changing"
  bool disabled = false;
  bool runs_by_hand = false;  // stopped, while a process has its program's name
};

// Processes and Connections are read only by healing's gates, so no capture holds them.
struct Processes {
  static constexpr const char* topic = "windows processes";
  struct Process {
    unsigned id = 0;
    std::string name;
    Strings libraries;
  };
  std::vector<Process> all;
};

struct Connections {
  static constexpr const char* topic = "windows connections";
  struct Connection {
    std::string own_address;
    unsigned own_port = 0;
    unsigned remote_port = 0;
  };
  std::vector<Connection> all;  // established, of TCP
};

// These two templates are defined only for the types above.
template <class Fact>
Result<Fact> ask(Host& host, const std::string& subject = "");
template <class Fact>
Result<std::string> to_answer(const Result<Fact>& fact);

}  // namespace ibmedic::windows
