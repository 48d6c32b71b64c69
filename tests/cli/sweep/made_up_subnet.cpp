#include "made_up_subnet.h"

#include <fmt/core.h>

#include "collectors/fabric/mad_attributes.h"
#include "support/test.h"

namespace ibmedic::sweep {
namespace {

// Offsets are in bits, as in the specification.
struct Attribute {
  std::string bytes = std::string(192, '\0');

  Attribute& with(std::size_t offset, std::size_t width, std::uint64_t value) {
    for (std::size_t bit = offset + width; bit-- > offset; value >>= 1)
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | (value & 1) << (7 - bit % 8));
    return *this;
  }
};

}  // namespace

void MadeUpSubnet::add_switch(const std::string& name, unsigned ports) {
  const auto number = static_cast<unsigned>(nodes.size() + 1);
  nodes[name] = {true, std::uint64_t{number} << 8, number, name,
                 std::vector<MadeUpPort>(ports + 1)};
}

void MadeUpSubnet::add_adapter(const std::string& name, unsigned ports) {
  add_switch(name, ports);
  nodes[name].is_switch = false;
  if (!home.empty()) return;
  home = name;
  nodes[name].manager_state = 3;
}

void MadeUpSubnet::connect(const End& one, const End& other) {
  port(one).far = other;
  port(other).far = one;
}

void MadeUpSubnet::pull(const End& end) {
  if (const auto far = std::exchange(port(end).far, std::nullopt)) port(*far).far.reset();
}

void MadeUpSubnet::swap(const End& one, const End& other) {
  const End first = port(one).far.value_or(End());
  const End second = port(other).far.value_or(End());
  connect(one, second);
  connect(other, first);
}

void MadeUpSubnet::add_fat_tree(unsigned leaves, unsigned spines, unsigned hosts, unsigned rails) {
  for (unsigned spine = 1; spine <= spines; ++spine)
    add_switch(fmt::format("spine{}", spine), leaves);
  for (unsigned leaf = 0; leaf < leaves; ++leaf) {
    const std::string name = fmt::format("leaf{}", leaf + 1);
    add_switch(name, hosts + spines + 1);
    for (unsigned number = 1; number <= hosts; ++number) {
      const std::string adapter =
          fmt::format("gpu{} mlx5_{}", leaf / rails * hosts + number, leaf % rails);
      add_adapter(adapter);
      connect({name, number}, {adapter, 1});
    }
    for (unsigned spine = 1; spine <= spines; ++spine)
      connect({name, hosts + spine}, {fmt::format("spine{}", spine), leaf + 1});
  }
}

void MadeUpSubnet::set_rate(const End& end, unsigned width, unsigned speed) {
  for (const End& each : {end, port(end).far.value_or(end)}) {
    port(each).width = width;
    port(each).speed = speed;
  }
}

std::optional<MadeUpSubnet::End> MadeUpSubnet::destination(const MadQuery& query) {
  if (query.target == MadQuery::Target::own_port) return End{home, 1};
  if (query.target != MadQuery::Target::neighbour) {
    for (const auto& [name, node] : nodes) {
      if (query.lid % 1000 == node.lid) return End{name, 0};
    }
    return std::nullopt;
  }
  std::optional<End> at = port({home, 1}).far;
  for (const std::uint8_t exit : query.onward) {
    if (!at || !nodes.at(at->first).is_switch || (drops && drops(*at, query))) return std::nullopt;
    at = port({at->first, exit}).far;
  }
  return at;
}

Result<std::string> MadeUpSubnet::answer(const End& at, const MadQuery& query) {
  const MadeUpNode& node = nodes.at(at.first);
  Attribute out;
  if (query.target == MadQuery::Target::counters_at_lid) {
    if (query.attribute == attribute::class_port_info) return out.with(16, 16, 0x100).bytes;
    unsigned symbols = 0;
    unsigned downs = 0;
    for (unsigned number = 1; number < node.ports.size(); ++number) {
      if (query.port != number && query.port != all_ports) continue;
      symbols += node.ports[number].symbol_errors;
      downs += node.ports[number].link_downs;
    }
    return out.with(32, 16, std::min(symbols, 0xffffU)).with(56, 8, std::min(downs, 0xffU)).bytes;
  }
  if (query.attribute == attribute::node_description) return node.description;
  if (query.attribute == attribute::sm_info) {
    if (!node.manager_state) return invalid("refused");
    return out.with(0, 64, node.guid).with(164, 4, *node.manager_state).bytes;
  }
  if (query.attribute == attribute::node_info) {
    out.with(16, 8, node.is_switch ? 2 : 1).with(24, 8, node.ports.size() - 1);
    out.with(96, 64, node.guid).with(160, 64, node.guid + (node.is_switch ? 0 : at.second));
    return out.with(288, 8, at.second).bytes;
  }
  const MadeUpPort& asked = node.ports.at(query.port);
  const bool is_up = asked.far || query.port == 0;
  // An adapter's second port has a LID of its own.
  out.with(128, 16, node.lid + (!node.is_switch && query.port == 2 ? 1000 : 0));
  out.with(144, 16, nodes.at(home).lid).with(160, 32, node.manager_state ? 0x4002 : 0x4000);
  out.with(232, 8, asked.enabled_widths).with(240, 8, 0x13).with(248, 8, asked.width);
  out.with(496, 4, asked.speed).with(500, 4, 6).with(507, 5, asked.enabled_speeds);
  return out.with(260, 4, is_up ? asked.state : 1).with(264, 4, is_up ? 5 : 2).bytes;
}

Result<std::string> MadeUpSubnet::get(const MadQuery& query, Duration timeout) {
  return await(*send(query, timeout));
}

Result<MadPipeline::Ticket> MadeUpSubnet::send(const MadQuery& query, Duration timeout) {
  const auto at = destination(query);
  const bool is_lost = !at || (drops && drops(*at, query));
  clock_ += is_lost ? timeout.count() : 1;
  in_flight_[++last_id_] = is_lost ? Error{Cause::timed_out, "no answer"} : answer(*at, query);
  most_in_flight = std::max(most_in_flight, in_flight_.size());
  return Ticket{last_id_};
}

Result<std::string> MadeUpSubnet::await(const Ticket& ticket) {
  return in_flight_.extract(ticket.id).mapped();
}

Subnet MadeUpSubnet::swept(Duration deadline, unsigned in_flight, const NodeNames& names) {
  clock_ = 0;
  Progress progress;
  Asker asker(*this, {{}, in_flight, [&] { return deadline - Duration(clock_); }}, progress);
  auto subnet = survey_subnet(asker, {.via = "mlx5_0:1", .names = names});
  REQUIRE(error_of(subnet) == "no error");
  return std::move(*subnet);
}

Assessment MadeUpSubnet::judged(std::string_view plan, const Baseline* baseline) {
  if (plan.empty()) return judge_subnet(swept(), {health, nullptr, baseline});
  const auto parsed = parse_plan(plan);
  REQUIRE(error_of(parsed) == "no error");
  return judge_subnet(swept(), {health, &*parsed, baseline});
}

Strings findings_of(const Assessment& assessment) {
  Strings lines;
  for (const Finding& finding : assessment.findings)
    lines.push_back(finding.check + " " + finding.subject);
  return lines;
}

}  // namespace ibmedic::sweep
