#pragma once

#include "collectors/phy/backoff.h"
#include "collectors/settings.h"
#include "host/rdma/mad.h"

// Reads one end of a cable from its firmware's registers, by MAD.
namespace ibmedic {

// What is remembered of one end, so that the next read needs fewer queries.
struct RegisterMemory {
  CableBackoffs backoffs;
  // A switch's own number for the port, or 0, and how many numbers have been tried in vain.
  unsigned local_port = 0;
  unsigned numbers_tried = 0;
};

struct RegisterTask {
  MadPort& port;
  const CollectorSettings& settings;
  Duration now{};
  LinkEnd end = LinkEnd::local;
  unsigned lid = 0;
  unsigned number = 0;  // the port's, in InfiniBand
  bool is_switch = false;
  unsigned pkey_index = 0;
  unsigned lanes = 0;
  bool counts_only = false;
};

// The ratios are the firmware's averages. The caller sets the time.
CableEnd read_by_registers(const RegisterTask& task, RegisterMemory& memory);

}  // namespace ibmedic
