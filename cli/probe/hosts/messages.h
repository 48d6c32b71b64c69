#pragma once

#include <array>
#include <atomic>

#include "host/net/stream.h"

// What the hosts of `probe --hosts` tell each other.
namespace ibmedic::probing {

constexpr std::size_t port_count_limit = 64;
// A port leads tests until this many have passed, or it has tried `partners_tried`.
constexpr std::size_t partners_wanted = 2;
constexpr std::size_t partners_tried = 4;

// What kept a port or a test from passing. Unless it is a fault, it says nothing about RDMA.
struct Trouble {
  std::string text;
  bool is_fault = false;

  static Trouble of(const Error& error);
  explicit operator bool() const { return !text.empty(); }
};

struct OfferedPort {
  std::string name;
  std::string slot;
  Trouble trouble;
};
using OfferedPorts = std::vector<OfferedPort>;

// The numbers are indexes into the ports of the two hosts.
struct PortPair {
  std::size_t leader = 0;
  std::size_t follower = 0;

  bool operator==(const PortPair&) const = default;
};

struct PairTest {
  std::size_t partner = 0;  // the follower, as an index into the roster
  PortPair ports;
  Trouble trouble;
  double gbps_out = 0;
  double gbps_back = 0;
  double latency_microseconds = 0;

  bool has_figures() const;
};

struct HostReport {
  std::string refusal;  // why the host takes no part
  OfferedPorts ports;
  bool is_final = false;
  std::vector<PairTest> tests;  // those that it has led, once it is final
};
// By the roster's index. An error says why nothing is known of that host.
using HostReports = std::vector<Result<HostReport>>;

// A call brings `news` or asks for a `test`, and is answered with `news`, `later` or `no`.
enum class MessageKind { news, test, later, no };
constexpr std::array<MessageKind, 4> every(MessageKind /*kind*/) {
  return {MessageKind::news, MessageKind::test, MessageKind::later, MessageKind::no};
}
std::string_view name_of(MessageKind kind);

struct HostMessage {
  MessageKind kind = MessageKind::news;
  std::string from;
  std::string to;
  std::uint64_t roster_hash = 0;
  std::string reason;  // for `no`
  HostReport report;
  std::vector<PortPair> pairs;  // for `test`
};

Outcome send_message(LineStream& stream, const HostMessage& message);
// The whole message must come within `patience`, and before `is_over` is set. The error has
// Cause::invalid for anything that no probe sends. All text of the result is printable.
Result<HostMessage> receive_message(LineStream& stream, Duration patience,
                                    const std::atomic<bool>& is_over);

}  // namespace ibmedic::probing
