#pragma once

#include "collectors/phy/backoff.h"
#include "host/host.h"

// Reads the card's own end of a cable from its network driver, where MADs cannot serve.
namespace ibmedic {

// Takes the statistics that mlx5 names, and gives nothing if it finds no count of errors.
std::optional<BitErrorCounts> counts_from_ethtool(const Counts& statistics);

struct EthtoolTask {
  Host& host;
  std::string interface;
  bool has_module_pages = false;  // IPoIB has none
  Duration now{};
  Duration interval{};
};
CableEnd read_by_ethtool(const EthtoolTask& task, CableBackoffs& backoffs);

}  // namespace ibmedic
