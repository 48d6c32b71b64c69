#pragma once

#include <optional>

#include "cli/probe/hosts/messages.h"
#include "cli/probe/probe.h"

// The verdict of `probe --hosts`. A test is as slow as the slower of its two ports, so a port is
// judged by its best test: a slow port has no good one, and its partners have.
namespace ibmedic::probing {

struct Figures {
  double gbps = 0;  // in the slower direction
  double latency_microseconds = 0;
};

struct JudgedPort {
  std::string name;
  std::size_t rail = 0;
  std::optional<Figures> best;
  std::size_t partners = 0;  // with which it has passed
  std::string error;
  Status status = Status::ok;
};

struct JudgedHost {
  std::string name;
  Status status = Status::ok;
  std::string reason;  // why nothing is known of it
  std::vector<JudgedPort> ports;
};

struct JudgedRail {
  std::string name;  // of its port on most hosts
  std::size_t measured_ports = 0;
  // What the best quarter of its ports reach, so that many slow ones do not set the standard.
  Figures typical;
  double lowest_gbps = 0;
  std::string slowest_host;
};

struct PortPlace {
  std::size_t host = 0;
  std::size_t port = 0;
};

struct JudgedTest {
  PortPlace leader;
  PortPlace follower;
  PairTest test;
};

struct HostsVerdict {
  Assessment assessment;
  std::vector<JudgedHost> hosts;
  std::vector<JudgedRail> rails;
  std::vector<JudgedTest> tests;

  std::string subject_of(const PortPlace& place) const;  // "gpu017 mlx5_3:1"
};

constexpr double default_tolerance_percent = 20;

HostsVerdict judge_hosts(const Strings& names, const HostReports& reports, const PassMarks& marks,
                         double tolerance_percent);

}  // namespace ibmedic::probing
