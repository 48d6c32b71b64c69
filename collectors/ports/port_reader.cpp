#include "collectors/ports/port_reader.h"

#include <tuple>

#include "collectors/ports/bond.h"
#include "collectors/ports/sysfs_values.h"

namespace ibmedic {
namespace {

constexpr Duration pkeys_period = 1h;
constexpr std::size_t pkey_slot_limit = 1024;

Reading<unsigned> parse_pkey(std::string_view text) {
  auto key = parse_small_hex(text);
  return key.value_or(0) > 0xffff ? invalid(quote(trim(text)) + " is not a P_Key") : key;
}

// These values change when the link goes down or retrains, even if it is up again by the next read.
auto change_indicators(const Port& port) {
  const Counters& counters = port.counters.or_empty();
  return std::tuple(port.state.value_or({}), counters.find("link_downed"),
                    counters.find("link_error_recovery"),
                    port.hardware_counters.or_empty().find("link_downed"));
}

}  // namespace

PortReader::PortReader(Attributes& ports_directory, const std::string& entry,
                       const std::string& device, unsigned number)
    : files_(ports_directory.files()),
      attributes_(ports_directory, entry),
      counters_(attributes_, "counters"),
      extended_counters_(attributes_, "counters_ext"),
      hardware_counters_(attributes_, device, number),
      mads_(files_, device, number),
      port_{.number = number} {}

const Port& PortReader::read(const Round& round, const Device& device) {
  const auto indicators_before = change_indicators(port_);
  const auto lids_before = std::pair(port_.lid.value_or(0), port_.manager_lid.value_or(0));
  const bool renewed = !attributes_.refresh(round.now).is(false);
  port_.counter_source = choose_source(round, device, renewed);
  const bool by_mad = port_.counter_source == CounterSource::mad;

  // One PortInfo query replaces five sysfs files, each of which costs as much as the query.
  const auto status = by_mad ? mads_.read_status(round) : Reading<PortStatus>();
  if (status) {
    take_status(*status);
  } else {
    attributes_.forget_failure("state");
    port_.state = attributes_.parse("state", parse_port_state);
  }
  if (port_.state && *port_.state != std::get<0>(indicators_before)) {
    // What failed while the port was down, or its firmware recovering, may work now.
    attributes_.forget_failures();
    counters_.forget_failures();
    extended_counters_.forget_failures();
    hardware_counters_.forget_failures();
    mads_.forget_failures();
  }

  if (!by_mad) {
    counters_.update(round, port_.counters);
    extended_counters_.update(round, port_.extended_counters);
    port_.wide_errors = false;
  }
  hardware_counters_.update(round, port_.hardware_counters);

  const bool changed = renewed || change_indicators(port_) != indicators_before ||
                       std::exchange(changed_by_mad_, false);
  const bool due = facts_.due(round, facts_period, changed);
  if (!status && (due || !port_.active() || port_.rate.failed() || port_.physical_state.failed()))
    read_link_facts();
  // When PortInfo goes unanswered, the rate is unknown. The sysfs file is not used in its place,
  // because the fabric simulator puts a wrong rate there.
  if (!status && status.error().cause == Cause::timed_out) port_.rate = status.error();
  const bool new_manager =
      lids_before != std::pair(port_.lid.value_or(0), port_.manager_lid.value_or(0));
  if (pkeys_.due(round, port_.pkeys.failed() ? facts_period : pkeys_period,
                 changed || new_manager)) {
    port_.pkeys = read_pkeys();
  }
  if (by_mad) read_agent_counters(round, device);
  if (due) read_identity();
  port_.bond = bond_.empty() ? Reading<Bond>() : read_bond(files_, bond_);
  if (port_.link_layer.is(ethernet_layer) && port_.active()) {
    roce_.update(files_, attributes_.path(), round, due, port_.roce);
  } else {
    port_.roce = {};
  }
  return port_;
}

bool PortReader::has_counter_directory() const {
  const bool by_mad = port_.counter_source == CounterSource::mad;
  return (by_mad ? !lacks_counter_files_ : counters_.exists()) ||
         hardware_counters_.has_directory();
}

// The source is never changed because a read failed, since sysfs and MADs need not give the same
// values.
CounterSource PortReader::choose_source(const Round& round, const Device& device, bool renewed) {
  if (layer_.due(round, facts_period, renewed || !port_.link_layer || !port_.active())) {
    port_.link_layer = attributes_.parse("link_layer", parse_link_layer);
    if (port_.link_layer.absent()) port_.link_layer = std::string(infiniband_layer);
  }
  if (!round.settings->runs("mad") || !takes_mads(device, port_)) return CounterSource::sysfs;
  if (renewed) lacks_counter_files_ = files_.host().list(attributes_.path() + "/counters").absent();
  return lacks_counter_files_ ? CounterSource::mad : round.settings->counter_source;
}

void PortReader::take_status(const PortStatus& status) {
  port_.state = static_cast<PortState>(status.state);
  port_.physical_state = static_cast<PhysicalState>(status.physical_state);
  port_.rate = status.link.active.best();
  port_.lid = status.lid;
  port_.manager_lid = status.manager_lid;
  port_.lid_mask_count = status.lid_mask_count;
}

// This runs last, since the query needs the port's LID and P_Keys.
void PortReader::read_agent_counters(const Round& round, const Device& device) {
  const auto indicators_before = change_indicators(port_);
  const bool had_counters = static_cast<bool>(port_.counters);
  const auto answer = mads_.read_counters(round, device, port_);
  mads_.close();
  port_.extended_counters = {};
  port_.wide_errors = answer.or_empty().wide_errors;
  port_.counters = answer.then([](const AgentCounters& found) {
    Counters counters;
    for (const auto& [name, value] : found.values) counters.values.push_back({name, value});
    return Result(counters);
  });
  changed_by_mad_ = had_counters && answer && change_indicators(port_) != indicators_before;
}

void PortReader::read_identity() {
  port_.guid = files_.parse(attributes_.path() + "/gids/0", parse_guid);
  bond_ = port_.link_layer.is(ethernet_layer) ? find_bond(files_, attributes_.path()) : "";
  if (port_.link_layer.is(infiniband_layer) && port_.counters.absent() &&
      port_.hardware_counters.absent()) {
    files_.remark(attributes_.path() +
                  " has no counters/. The kernel shows them only in the host's network namespace: "
                  "run the container with the host's network, or mount the host's whole /sys and "
                  "give it as --path.sysfs");
  }
}

void PortReader::read_link_facts() {
  port_.physical_state = attributes_.parse("phys_state", parse_physical_state);
  port_.rate = attributes_.parse("rate", parse_rate);
  // Other link layers have no LIDs, and show zeros for them.
  if (!port_.link_layer.is(infiniband_layer)) {
    port_.lid = port_.manager_lid = port_.lid_mask_count = {};
    return;
  }
  port_.lid = attributes_.parse("lid", parse_small_hex);
  port_.manager_lid = attributes_.parse("sm_lid", parse_small_hex);
  port_.lid_mask_count = attributes_.parse("lid_mask_count", parse_small_decimal);
}

Reading<std::vector<PartitionKey>> PortReader::read_pkeys() {
  const std::string directory = attributes_.path() + "/pkeys/";
  const auto slots = files_.list(attributes_.path() + "/pkeys");
  if (!slots) return slots.error();
  std::vector<PartitionKey> keys;
  for (const std::string& slot : *slots) {
    const auto index = parse_small_decimal(slot);
    if (!index || *index >= pkey_slot_limit) continue;
    // One unreadable slot fails the whole table, because a key that seems to be missing could be in
    // that slot.
    const auto key = files_.parse(directory + slot, parse_pkey);
    if (!key) return key.error();
    if ((*key & ~full_member_bit) != 0) keys.push_back({*index, *key});
  }
  return keys;
}

}  // namespace ibmedic
