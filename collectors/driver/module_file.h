#pragma once

#include <string>
#include <string_view>

#include "host/host.h"

namespace ibmedic {

// A compressed module is unpacked in memory; of a plain one only a few KiB are read.
constexpr std::size_t packed_module_limit = 32 * mebibyte;
constexpr std::size_t unpacked_module_limit = 128 * mebibyte;

// The "version=", "srcversion=", "vermagic=" and "intree=" lines of a module's .modinfo section,
// and "signed=Y" or "signed=N".
Result<std::string> extract_module_facts(OpenFile& file);

// The value of the line "<key>=<value>".
Result<std::string> find_fact(std::string_view facts, std::string_view key);

}  // namespace ibmedic
