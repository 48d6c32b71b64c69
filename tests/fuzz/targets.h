#pragma once

#include <string_view>

// Each target gives any bytes to a group of parsers, and ends the process if a property fails.
// None opens a socket or runs a program, and none writes outside its scratch folder.
namespace ibmedic::fuzz {

void values(std::string_view input);      // one line of sysfs, of a flag or of a header
void host_files(std::string_view input);  // the larger files of a node, each by itself
void node(std::string_view input);        // a tree of files: read, judged and shown
void capture(std::string_view input);     // a capture: loaded, replayed, judged and shown
void mad(std::string_view input);         // the answers of a fabric
void cables(std::string_view input);     // a cable's registers, its module's EEPROM, and its record
void config(std::string_view input);     // the config and the web config
void documents(std::string_view input);  // JSON, the state directory, and other processes' words
void timeline(std::string_view input);   // a stored timeline, and the times that people type
void requests(std::string_view input);   // what the program is asked: by HTTP or by arguments
void cluster(std::string_view input);    // the answers of Kubernetes and Slurm
void config_space(std::string_view input);  // the capabilities of a PCI function

using Target = void (*)(std::string_view input);

// Ends the process for a name that is none of these.
Target find_target(std::string_view name);

}  // namespace ibmedic::fuzz
