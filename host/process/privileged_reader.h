#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/host.h"

// Reads what the process that listens on the network may not, such as other users' descriptors.
// That process can only name one of a fixed list of reads and give it numbers. Each read runs in a
// process of its own, which ends with it.
namespace ibmedic {

using ReadArguments = std::vector<std::uint32_t>;
constexpr std::size_t read_argument_limit = 4096;

// It must not trust its arguments, and may return only what the listener may know.
using PrivilegedRead = Result<std::string> (*)(Host& host, const ReadArguments& arguments);

// Call before any thread exists, and before this process gives up its capabilities. It starts
// nothing if a reader would have no more rights than this process keeps.
Outcome start_reader_launcher(const HostPaths& paths, std::span<const PrivilegedRead> reads);

// Waits for a reader, or calls `read` itself if no launcher was started. Use it rarely, since it
// costs a fork, and only from inside a question that was passed to Host::ask(). Reads of one kind
// take turns, and no kind waits for another.
Result<std::string> read_with_privilege(Host& host, PrivilegedRead read,
                                        const ReadArguments& arguments = {});

}  // namespace ibmedic
