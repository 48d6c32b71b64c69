#pragma once

#include <memory>
#include <string>

#include "host/host.h"

namespace ibmedic {

std::unique_ptr<HeldDirectory> hold_directory(std::string path, std::string shown_as);

}  // namespace ibmedic
