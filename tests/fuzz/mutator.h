#pragma once

#include <string>

namespace ibmedic::fuzz {

// Changes a few whole words, lines or parts. Unlike a changed byte, that mostly leaves JSON, YAML
// and a tree of files readable, and so reaches the code behind their parsers.
std::string mutated(std::string input, unsigned seed);

}  // namespace ibmedic::fuzz
