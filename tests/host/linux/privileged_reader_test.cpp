#include "host/process/privileged_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "host/linux/descriptor.h"
#include "support/test.h"

namespace ibmedic {
namespace {

std::string pipe_of_test(std::uint32_t process) {
  return std::filesystem::temp_directory_path() / ("ibmedic-pipe-" + std::to_string(process));
}

Result<std::string> read_until_pipe_ends(Host& /*host*/, const ReadArguments& arguments) {
  const Descriptor pipe(::open(pipe_of_test(arguments[0]).c_str(), O_RDONLY | O_CLOEXEC));
  char byte = 0;
  return std::to_string(::read(pipe.get(), &byte, 1));
}

Result<std::string> read_own_process_id(Host& /*host*/, const ReadArguments& /*arguments*/) {
  return std::to_string(::getpid());
}

bool answers_beside_hung_read(std::uint32_t test) {
  static constexpr PrivilegedRead reads[] = {read_until_pipe_ends, read_own_process_id};
  const auto host = open_local_host({});
  if (!start_reader_launcher({}, reads)) return false;
  auto hung = std::async(std::launch::async,
                         [&] { return read_with_privilege(*host, read_until_pipe_ends, {test}); });
  // This returns once the reader has opened the other end.
  Descriptor writer(::open(pipe_of_test(test).c_str(), O_WRONLY | O_CLOEXEC));
  const auto answer = read_with_privilege(*host, read_own_process_id);
  writer.close();
  return hung.get().is("0") && answer && *answer != std::to_string(::getpid());
}

}  // namespace

TEST_CASE("A privileged read that hangs holds up no other kind", "[launcher]") {
  if (::geteuid() != 0) {
    WARN("skipped: only root starts a launcher");
    return;
  }
  const auto test = static_cast<std::uint32_t>(::getpid());
  REQUIRE(::mkfifo(pipe_of_test(test).c_str(), 0600) == 0);
  // A launcher serves its process for good, so the test has a process of its own.
  const pid_t child = ::fork();
  if (child == 0) ::_exit(answers_beside_hung_read(test) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  std::filesystem::remove(pipe_of_test(test));
  CHECK(status == 0);
}

}  // namespace ibmedic
