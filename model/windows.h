#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/reading.h"
#include "model/version.h"

// What only a Windows node has.
namespace ibmedic {

// The vendor's two drivers: for ConnectX-3, and for later cards.
constexpr std::string_view winof = "WinOF";
constexpr std::string_view winof2 = "WinOF-2";

// Device Manager's problem codes.
constexpr unsigned problem_needs_restart = 14;
constexpr unsigned problem_disabled = 22;
constexpr unsigned problem_no_driver = 28;
// "code 22 (it is disabled)"
std::string problem_text(unsigned code);

struct CardDriver {
  Reading<unsigned> problem;  // 0 is none
  std::string line;           // empty without a driver, and for one that is not known
  Reading<Version> version;
  std::string provider;
};

// A branch is the first two numbers of a version, which is all that an installer and its driver
// have in common.
Version branch_of(const Version& version);
VersionRule branch_of(const VersionRule& rule);

struct NdProvider {
  std::string id;
  std::string name;
  unsigned version = 0;  // of the Network Direct interface: 1 or 2
  std::string library;
  Reading<bool> library_exists;
};

struct ManagerService {
  std::string name;
  std::string state;  // running, stopped, changing or missing
  bool disabled = false;
  bool runs_by_hand = false;
};

struct WindowsServices {
  Reading<std::vector<NdProvider>> providers;
  Reading<ManagerService> opensm;  // absent unless it is expected

  bool has_sound_provider() const;
};

// What the performance counters show beside a port's own.
struct PerformanceCounters {
  std::map<std::string, bool> sets;             // whether each that ibmedic knows is there
  std::map<std::string, Counts> rdma_activity;  // by adapter, and then by loose_name()
};

// Spellings differ between releases: "Bytes Received/sec" is "bytesreceivedpersec".
std::string loose_name(std::string_view name);

}  // namespace ibmedic
