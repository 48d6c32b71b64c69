#pragma once

#include "collectors/files.h"
#include "model/driver.h"

namespace ibmedic {

// These return only names of modules and what is done to them. A file of modprobe.d can hold any
// command, and the kernel's command line can hold a password.
Result<std::string> extract_modprobe_bans(OpenFile& file);
Result<std::string> extract_command_line_bans(OpenFile& file);

// Reads what can keep the kernel from loading a module that is on disk. All of it only sharpens
// advice, so a file that cannot be read is passed over and is not counted as a failure.
class LoadRulesReader {
 public:
  explicit LoadRulesReader(Host& host) : host_(host) {}

  LoadRules read();

 private:
  void read_signature_rule(LoadRules& rules);
  void read_modprobe_bans(LoadRules& rules);

  Host& host_;
  // It cannot change before the next boot, and each read is a call into the firmware.
  std::optional<bool> secure_boot_;
};

}  // namespace ibmedic
