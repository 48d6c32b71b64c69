#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/link.h"

// The physical layer of a link, as the two ends of its cable see it. All its text is printable.
namespace ibmedic {

enum class LinkEnd { local, peer };
constexpr std::array<LinkEnd, 2> every(LinkEnd /*kind*/) { return {LinkEnd::local, LinkEnd::peer}; }
constexpr std::string_view name_of(LinkEnd end) { return end == LinkEnd::local ? "local" : "peer"; }

constexpr std::size_t lane_limit = 8;

// What one end has received since its counters were last cleared.
struct BitErrorCounts {
  std::optional<std::uint64_t> milliseconds;
  std::optional<std::uint64_t> bits;
  std::vector<std::uint64_t> raw;          // by lane, before forward error correction (FEC)
  std::optional<std::uint64_t> corrected;  // by FEC, on all lanes
  std::optional<std::uint64_t> effective;  // left after FEC
  std::optional<std::uint64_t> symbol;     // left after FEC and retransmission
  std::optional<std::uint64_t> link_downs;
};
void describe(Fields& fields, BitErrorCounts& counts);

struct BitErrorRatios {
  std::optional<double> raw;
  std::optional<double> effective;
  std::optional<double> symbol;
  std::optional<unsigned> worst_lane;  // the one with most of the raw errors, if there is one
};

// The FEC blocks that had so many wrong symbols.
struct FecBin {
  unsigned fewest = 0;
  unsigned most = 0;
  std::uint64_t blocks = 0;

  std::string errors() const;  // "3" or "8-15"
};

// The blocks that physical layer retransmission (PLR) has handled.
struct Retransmissions {
  std::uint64_t received = 0;
  std::uint64_t rejected = 0;
  std::uint64_t sent = 0;
  std::uint64_t resent = 0;
};

struct GaugeLimits {
  double low = 0;
  double high = 0;
};

// Something that a module measures, in degrees Celsius, volts, watts or amperes.
struct ModuleGauge {
  std::vector<double> values;         // one, or one for each lane; none if it is not measured
  std::optional<GaugeLimits> limits;  // at which the module raises its own alarm
};

// The plug at one end of a cable.
struct CableModule {
  std::string type;  // "copper", "active_cable", "transceiver" or "unknown"
  std::string vendor;
  std::string part_number;
  std::string serial_number;
  std::optional<double> meters;
  bool has_failed = false;
  ModuleGauge temperature;
  ModuleGauge voltage;
  ModuleGauge receive_power;
  ModuleGauge transmit_power;
  ModuleGauge bias;

  std::string text() const;  // "NVIDIA MMS4X00-NS400, serial number MT2301FT01234"
};
void describe(Fields& fields, CableModule& module);

struct ModuleQuantity {
  ModuleGauge CableModule::*gauge;
  const char* key;
  std::string_view words;
  std::string_view unit;  // as a metric's name has it
  bool is_by_lane;
  std::string (*text)(double value);
};
std::span<const ModuleQuantity> module_quantities();
std::string power_text(double watts);  // "-2.3 dBm" or "no light"

// Why the link last went down, in the firmware's codes.
struct LinkFall {
  unsigned reason = 0;             // as this end saw it
  unsigned other_ends_reason = 0;  // as the other end told it afterwards
  std::optional<LinkEnd> blamed;   // the end whose receiver gave up
};
std::string fall_reason_text(unsigned code);

// What the firmware says is wrong with the link. Its code is 0 if nothing is.
struct LinkDiagnosis {
  unsigned code = 0;
  std::string message;

  std::string text() const;
  bool blames_module() const;
};

// One end's sums over a day of UTC.
struct CableDay {
  WallTime day{};
  double bits = 0;
  std::optional<double> raw_errors;
  std::optional<double> symbol_errors;
  std::vector<double> receive_power;  // each lane's lowest

  std::optional<double> ratio_of(const std::optional<double>& errors) const;
};
void describe(Fields& fields, CableDay& day);

// Why an end has no values.
enum class CableObstacle { none, not_read, link_down, unsupported, no_access, refused, no_answer };
constexpr std::array<CableObstacle, 7> every(CableObstacle /*kind*/) {
  using enum CableObstacle;
  return {none, not_read, link_down, unsupported, no_access, refused, no_answer};
}
std::string_view name_of(CableObstacle obstacle);

// What one read found at one end.
struct CableEnd {
  CableObstacle obstacle = CableObstacle::not_read;
  std::string reason;  // why it has no values, or lacks some
  bool is_by_ethtool = false;
  Instant read_at;
  // Counts can be subtracted from those of any read since then, by the steady clock: the link has
  // stayed up, and nobody has cleared them.
  Duration comparable_since{};

  std::optional<BitErrorCounts> counts;
  BitErrorRatios ratios;
  BitErrorRatios averages;  // the firmware's own, since the counters were cleared
  std::string fec;
  std::vector<FecBin> fec_histogram;
  std::optional<Retransmissions> retransmissions;
  std::optional<CableModule> module;
  LinkModes cable_rating;
  std::optional<LinkFall> last_fall;
  std::optional<LinkDiagnosis> diagnosis;

  // These three come from earlier reads.
  bool has_given_counts = false;
  bool has_given_module = false;
  std::optional<CableDay> earlier;  // the recorded day that is nearest to a week ago

  bool is_read() const { return obstacle == CableObstacle::none; }
  std::string serial_number() const { return module ? module->serial_number : ""; }
};
void describe(Fields& fields, CableEnd& end);

struct CableView {
  CableEnd local;
  CableEnd peer;

  const CableEnd& at(LinkEnd end) const { return end == LinkEnd::local ? local : peer; }
  CableEnd& at(LinkEnd end) { return end == LinkEnd::local ? local : peer; }
};
void describe(Fields& fields, CableView& view);

using Cables = std::map<std::string, CableView>;  // by the port's subject

// Gives "high error rate, at the far end's receiver".
std::string fall_text(const LinkFall& fall, LinkEnd told_by);

}  // namespace ibmedic
