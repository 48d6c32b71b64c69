#include "host/process/process.h"

#include "host/own_files.h"
#include "host/platform.h"
#include "host/process/self.h"
#include "support/test.h"

// clang-format off
#include "host/windows/win32.h"
#include <shellapi.h>
// clang-format on

namespace ibmedic {
namespace {

Command shell(const std::string& line, Duration timeout = 1min) {
  return {.arguments = {*environment_variable("ComSpec")},
          .environment = clean_environment(),
          .timeout = timeout,
          .unquoted_tail = "/c " + line};
}

}  // namespace

TEST_CASE("Any argument reaches a program as it was") {
  Dice dice(8);
  for (int round = 0; round < 2000; ++round) {
    std::string argument;
    for (auto size = dice.below(7); size > 0; --size) argument += "a \\\"\t"[dice.below(5)];
    int count = 0;
    wchar_t** words =
        ::CommandLineToArgvW(command_line_of({"C:/a b/c.exe", argument, "é"}).c_str(), &count);
    REQUIRE(count == 3);
    REQUIRE(narrow(words[1]) + narrow(words[2]) == argument + "é");
    ::LocalFree(words);
  }
}

TEST_CASE("A command gets its input and none of our variables, and gives its exit code") {
  ::SetEnvironmentVariableW(L"STRAY", L"1");
  Command command = shell("set /p LINE=& set& exit 3010");
  command.input = "hello\r\n";
  const Completion completion = run_command(command);
  CHECK(completion.exit_code.is(3010));
  CHECK_THAT(completion.output, Contains("LINE=hello\n") && !Contains("STRAY"));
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

TEST_CASE("A timeout ends the whole job") {
  Command command = shell("cmd /c for /l %n in (0,0,1) do rem", 1s);
  ProcessMark started;
  command.before_start = [&](const ProcessMark& process) {
    started = process;
    return done;
  };
  CHECK(run_command(command).exit_code.error().cause == Cause::timed_out);
  CHECK_FALSE(is_group_alive(started));
}

TEST_CASE("A file that is being read can be written and removed") {
  const std::string path = absolute_path("stätus.json");
  REQUIRE(replace_file(path, "old", Audience::owner, Durability::on_disk));
  const auto content = open_local_host({})->extract(path, [&](OpenFile& file) {
    CHECK(open_shared(path, GENERIC_WRITE));
    CHECK(remove_file(path));
    return file.read_all(attribute_limit);
  });
  CHECK(content.is("old"));
  CHECK(read_own_file(path, attribute_limit).absent());
}

TEST_CASE("A command holds its lock, which cannot be removed meanwhile") {
  Command command = shell("exit 0");
  command.lock_path = absolute_path("step.lock");
  command.before_start = [&](const ProcessMark& /*process*/) {
    CHECK(is_lock_in_use(command.lock_path).is(true));
    CHECK_FALSE(remove_file(command.lock_path));
    return done;
  };
  CHECK(run_command(command).exit_code.is(0));
  CHECK(is_lock_in_use(command.lock_path).is(false));
}

TEST_CASE("A lock has one holder") {
  auto lock = lock_file("test.lock", 0ms);
  REQUIRE(lock);
  CHECK(is_locked("test.lock").is(true));
  CHECK(is_lock_in_use("test.lock").is(false));
  CHECK(lock_file("test.lock", 0ms).error().cause == Cause::timed_out);
  lock->reset();
  CHECK(is_locked("test.lock").is(false));
}

}  // namespace ibmedic
