#pragma once

#include <string>

// Made from the tables of commands, flags and checks, and checked in under deploy/.
namespace ibmedic {

std::string man_page();
std::string bash_completion();

}  // namespace ibmedic
