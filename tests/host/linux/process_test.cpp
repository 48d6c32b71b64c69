#include "host/process/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/compression.h"
#include "host/kernel.h"
#include "host/linux/netlink.h"
#include "host/process/launcher.h"
#include "support/test.h"

namespace ibmedic {
namespace {

Command shell(const std::string& script, Duration timeout = 1min) {
  return {.arguments = {"/bin/sh", "-c", script},
          .environment = {"PATH=/usr/bin:/bin"},
          .timeout = timeout};
}

}  // namespace

TEST_CASE("A command gets its input and no descriptor of ours") {
  const int stray = ::fcntl(::open("/dev/null", O_RDONLY), F_DUPFD, 77);
  Command command = shell("cat; ls /proc/$$/fd >&2; exit 7");
  command.input = std::string(200'000, 'x') + "\n";
  const Completion completion = run_command(command);
  ::close(stray);
  CHECK(completion.exit_code.is(7));
  CHECK(completion.output.starts_with(command.input + "0\n1\n"));
  CHECK_FALSE(has_text(completion.output, "77"));
}

TEST_CASE("A command does not start unless its start could be recorded") {
  Command command = shell("echo started");
  command.before_start = [](const ProcessMark& process) -> Outcome {
    CHECK(is_group_alive(process));
    CHECK_FALSE(is_group_alive({process.id, process.start_ticks + 1}));
    return failure("the disk is full");
  };
  const Completion completion = run_command(command);
  CHECK(error_of(completion.exit_code) == "the disk is full");
  CHECK(completion.output.empty());
}

TEST_CASE("A missing program is an error, not an exit code") {
  CHECK_THAT(error_of(run_command({.arguments = {"/no/such"}, .timeout = 1min}).exit_code),
             Contains("cannot run /no/such"));
}

TEST_CASE("A timeout asks first, and then kills") {
  Command command = shell("trap 'echo asked' TERM; while :; do sleep 0.05; done");
  ProcessMark started;
  command.before_start = [&](const ProcessMark& process) {
    started = process;
    return done;
  };
  // On a busy machine the shell may need longer to set its trap, or to run it.
  Completion completion;
  for (Duration time = 200ms; time < 1min && !has_text(completion.output, "asked"); time *= 5) {
    command.timeout = command.grace = time;
    completion = run_command(command);
  }
  CHECK(completion.exit_code.error().cause == Cause::timed_out);
  CHECK_THAT(completion.output, Contains("asked"));
  CHECK_FALSE(is_group_alive(started));
}

TEST_CASE("A process that gave up executing cannot start a program") {
  const pid_t child = ::fork();
  if (child == 0) {
    if (!give_up_executing()) ::_exit(1);
    ::execl("/bin/true", "true", nullptr);
    ::_exit(errno == EPERM ? 42 : 2);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 42);
}

TEST_CASE("Netlink gives the loopback address") {
  CHECK(has_text(read_network_addresses().or_empty(), "1 127.0.0.1/8"));
}

TEST_CASE("Decompression is bounded") {
  const std::string text(3 << 20, 'x');
  const std::string packed = *gzip(text);
  CHECK(decompress(packed, 3 << 20).is(text));
  CHECK_THAT(error_of(decompress(packed, 2 << 20)), Contains("limit of 2 MiB"));
  CHECK(decompress(packed.substr(0, 20), 4 << 20).failed());
}

}  // namespace ibmedic
