#include "collectors/phy/by_registers.h"

#include <fmt/core.h>

#include "collectors/phy/register_pages.h"

namespace ibmedic {
namespace {

constexpr unsigned highest_port_number = 254;
// The search for a switch's own number of the port is spread over several reads.
constexpr unsigned numbers_for_each_read = 32;

// Switches count by lanes, by pairs of lanes or by ports, so those numbers come first.
std::vector<unsigned> local_port_candidates(unsigned port) {
  std::vector<unsigned> numbers;
  const auto add = [&](unsigned number) {
    if (number >= 1 && number <= highest_port_number && !contains(numbers, number))
      numbers.push_back(number);
  };
  for (const unsigned likely : {port, 2 * port - 1, 2 * port, 4 * port - 3}) add(likely);
  for (unsigned number = 1; number <= highest_port_number; ++number) add(number);
  return numbers;
}

class RegisterReading {
 public:
  RegisterReading(const RegisterTask& task, RegisterMemory& memory)
      : task_(task), memory_(memory) {}

  CableEnd run() {
    if (!serves_registers()) return end_;
    if (task_.is_switch) find_local_port();
    read_counts();
    if (task_.counts_only) return conclude(end_.counts.has_value());
    read_module();
    if (auto operation = parse_link_operation(ask(PortRegister::operation))) {
      end_.fec = std::move(operation->fec);
      end_.cable_rating = operation->cable_rating;
    }
    end_.diagnosis = parse_link_diagnosis(ask(PortRegister::diagnosis));
    end_.last_fall = parse_link_fall(ask(PortRegister::last_fall), task_.end);
    end_.retransmissions = parse_retransmissions(ask(PortRegister::retransmissions));
    if (const std::string ranges = ask(PortRegister::histogram_bins); !ranges.empty())
      end_.fec_histogram = parse_fec_histogram(ask(PortRegister::histogram), ranges);
    return conclude(end_.counts && end_.module);
  }

 private:
  CableEnd conclude(bool is_whole) {
    if (is_whole) end_.reason.clear();
    if (!is_whole) note(CableObstacle::refused, "its answers hold no values");
    if (end_.counts || end_.module) end_.obstacle = CableObstacle::none;
    return end_;
  }

  // Only the first cause is kept.
  void note(CableObstacle obstacle, const std::string& reason) {
    if (!end_.reason.empty()) return;
    end_.obstacle = obstacle;
    end_.reason = reason;
  }

  bool is_backing_off(const CableBackoff& backoff) const {
    return backoff.is_backing_off(task_.now, task_.settings.phy_interval);
  }

  // Each query that a key refuses may send the manager a trap, so what has failed is tried once.
  Result<std::string> send(PortRegister page, unsigned port, PortNumbering numbering,
                           const CableBackoff& backoff) {
    const MadQuery query{.target = MadQuery::Target::registers_at_lid,
                         .port = port,
                         .lid = task_.lid,
                         .pkey_index = task_.pkey_index,
                         .page = page,
                         .numbering = numbering};
    const FabricSettings& fabric = task_.settings.fabric;
    for (int tried = 1;; ++tried) {
      auto answer = task_.port.get(query, fabric.timeout);
      if (answer && !is_answer_for(page, *answer)) return invalid("it answers something else");
      if (answer) return answer;
      const bool is_lost = answer.error().cause == Cause::timed_out;
      if (is_lost && backoff.intervals == 0 && tried < fabric.tries) continue;
      // An end that is silent or busy is asked nothing more in this read.
      has_stopped_ = is_lost || answer.error() == mad_busy();
      return answer;
    }
  }

  void back_off_after(CableBackoff& backoff, PortRegister page, const Error& error) const {
    if (error == mad_busy()) return;
    const bool is_first = page == PortRegister::general_info;
    const std::string_view what = is_first ? "NVIDIA's queries" : name_of(page);
    if (error.cause != Cause::timed_out)
      return backoff.begin(task_.now, CableObstacle::refused,
                           fmt::format("it cannot be asked for {} ({})", what, error.message));
    backoff.begin(
        task_.now, CableObstacle::no_answer,
        fmt::format("it does not answer {}{}", what, is_first ? ", as under a VS_Key" : ""));
  }

  // Returns no bytes for a page that cannot be had.
  std::string ask(PortRegister page) {
    if (has_stopped_) return {};
    const bool is_unmapped = task_.is_switch && memory_.local_port == 0;
    const bool by_infiniband = is_unmapped && page != PortRegister::general_info;
    // Each numbering has its own backoff, since a switch that refuses InfiniBand's port numbers may
    // yet take its own.
    CableBackoff& backoff = memory_.backoffs[fmt::format(
        "{}{}", name_of(page), by_infiniband ? " by InfiniBand port" : "")];
    if (!is_backing_off(backoff)) {
      auto answer = send(page, task_.is_switch && !is_unmapped ? memory_.local_port : task_.number,
                         by_infiniband ? PortNumbering::infiniband : PortNumbering::local, backoff);
      if (answer) {
        backoff.end();
        return std::move(*answer);
      }
      back_off_after(backoff, page, answer.error());
      if (answer.error() == mad_busy()) note(CableObstacle::no_answer, answer.error().message);
    }
    note(backoff.obstacle, backoff.reason);
    return {};
  }

  bool serves_registers() {
    CableBackoff& backoff = memory_.backoffs[std::string(name_of(PortRegister::general_info))];
    const CableBackoff before = backoff;
    const std::string info = ask(PortRegister::general_info);
    if (info.empty()) return false;
    if (parse_serves_registers(info)) return true;
    backoff = before;
    backoff.begin(task_.now, CableObstacle::unsupported, "its firmware serves no registers by MAD");
    note(backoff.obstacle, backoff.reason);
    return false;
  }

  // Finds the switch's own number for the port, by asking which InfiniBand port each candidate is.
  // The known number is checked at every read, since it changes when the switch's ports are split.
  void find_local_port() {
    CableBackoff& backoff = memory_.backoffs[std::string(name_of(PortRegister::port_number))];
    const unsigned known = std::exchange(memory_.local_port, 0);
    if (is_backing_off(backoff)) return;
    Outcome answered = failure("no port has that number");
    const auto is_it = [&](unsigned number) {
      const auto answer = send(PortRegister::port_number, number, PortNumbering::local, backoff);
      if (answer || has_stopped_ || !answered) answered = answer ? Outcome(done) : answer.error();
      if (!answer || parse_infiniband_port_number(*answer) != task_.number) return false;
      memory_.local_port = number;
      backoff.end();
      return true;
    };
    if (known != 0 && known <= highest_port_number && is_it(known)) return;
    const std::vector<unsigned> numbers = local_port_candidates(task_.number);
    unsigned& tried = memory_.numbers_tried;
    for (unsigned left = numbers_for_each_read; left > 0 && !has_stopped_; --left, ++tried) {
      if (tried >= numbers.size()) {
        answered = invalid("no port has that number");
        break;
      }
      if (!is_it(numbers[tried])) continue;
      tried = 0;
      return;
    }
    if (answered) return;
    if (has_stopped_) {
      // The search starts over, since the number that got no answer may be the right one.
      tried = 0;
      note(CableObstacle::no_answer, "it does not say which of its ports this is");
    }
    if (tried >= numbers.size()) tried = 0;
    back_off_after(backoff, PortRegister::port_number, answered.error());
  }

  void read_counts() {
    auto statistics = parse_phy_statistics(ask(PortRegister::statistics), task_.lanes);
    if (!statistics) return;
    end_.counts = std::move(statistics->counts);
    end_.ratios = end_.averages = statistics->averages;
  }

  void read_module() {
    std::string page = ask(PortRegister::module_in_microwatts);
    if (page.empty()) page = ask(PortRegister::module_in_dbm);
    if (page.empty()) return;
    const bool can_map = !task_.is_switch || memory_.local_port != 0;
    end_.module = parse_module_page(
        page, parse_module_lanes(can_map ? ask(PortRegister::module_lanes) : ""), task_.lanes);
  }

  const RegisterTask& task_;
  RegisterMemory& memory_;
  CableEnd end_;
  bool has_stopped_ = false;
};

}  // namespace

CableEnd read_by_registers(const RegisterTask& task, RegisterMemory& memory) {
  return RegisterReading(task, memory).run();
}

}  // namespace ibmedic
