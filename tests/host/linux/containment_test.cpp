#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "host/host.h"
#include "host/linux/process_table.h"
#include "host/own_files.h"
#include "host/process/process.h"
#include "support/test.h"

namespace ibmedic {
namespace {

// An installer that has left the hook's session, has lost its parent, and ignores SIGTERM.
const std::string detached_installer =
    R"((setsid sh -c 'trap "" TERM; echo $$ >installer; exec sleep 600' &)
       until [ -s installer ]; do sleep 0.01; done;)";

bool comes_true(const std::function<bool()>& condition) { return wait_until(3min, condition); }

bool is_running(int id) {
  const auto state = state_of(id);
  return state && !state->is_dead;
}

// A folder in which a command runs, with its lock in state/.
class StepFolder {
 public:
  StepFolder() {
    REQUIRE(::mkdtemp(folder.data()) != nullptr);
    lock = folder + "/state/step.lock";
  }
  ~StepFolder() { std::filesystem::remove_all(folder); }

  Command step(const std::string& script) {
    return {.arguments = {"/bin/sh", "-c", "cd " + folder + "; echo $$ >hook; " + script},
            .environment = {"PATH=/usr/bin:/bin"},
            .timeout = 5min,
            .grace = 50ms,
            .lock_path = lock};
  }

  // Waits until the script has written that process's id to the file of its name.
  int id_of(const std::string& name) const {
    Result<std::uint64_t> id;
    REQUIRE(comes_true([&] {
      id = parse_decimal(trim(read_own_file(folder + "/" + name, 100).or_empty()));
      return static_cast<bool>(id);
    }));
    return static_cast<int>(*id);
  }

  void touch(const std::string& name) const {
    REQUIRE(replace_file(folder + "/" + name, "", Audience::owner, Durability::cached));
  }

  // Runs the command from a pass that is killed once the command has started. The mark is empty if
  // the pass has ended before that.
  ProcessMark orphan(const Command& command) const {
    const pid_t pass = ::fork();
    if (pass == 0) {
      const auto held = lock_file(folder + "/heal.lock", 0ms);
      run_command(command);
      ::_exit(0);
    }
    CHECK(comes_true([&] { return file_stamp(folder + "/hook") != 0 || !is_running(pass); }));
    ::kill(pass, SIGKILL);
    int status = 0;
    ::waitpid(pass, &status, 0);
    if (WIFEXITED(status)) return {};
    const int hook = id_of("hook");
    return {hook, state_of(hook).or_empty().start_ticks};
  }

  // Whether the lock is in use once another process has done that.
  bool counts_as_holder(const std::function<bool()>& action) const {
    const pid_t other = ::fork();
    if (other == 0) {
      if (action()) ::raise(SIGSTOP);
      ::_exit(0);
    }
    int status = 0;
    ::waitpid(other, &status, WUNTRACED);
    REQUIRE(WIFSTOPPED(status));
    const Result<bool> is_in_use = is_lock_in_use(lock);
    ::kill(other, SIGKILL);
    ::waitpid(other, nullptr, 0);
    REQUIRE(is_in_use);
    return *is_in_use;
  }

  std::string folder = std::filesystem::temp_directory_path() / "ibmedic-XXXXXX";
  std::string lock;
};

}  // namespace

TEST_CASE_METHOD(StepFolder, "A contained command starts and ends as any other") {
  Command command = step("cat; ls /proc/$$/fd >/dev/stderr; exit 7");
  command.input = std::string(3 * mebibyte, 'x') + "\n";
  command.output_limit = 20;
  const Completion completion = run_command(command);
  CHECK(completion.exit_code.is(7));
  CHECK_THAT(completion.output, Contains("xxx\n0\n1\n"));
  CHECK(completion.output.size() == 20);

  command = step("echo started");
  command.before_start = [&](const ProcessMark& process) -> Outcome {
    CHECK(is_group_alive(process));
    CHECK(is_lock_in_use(lock).is(true));
    return failure("the disk is full");
  };
  const Completion refused = run_command(command);
  CHECK(error_of(refused.exit_code) == "the disk is full");
  CHECK(refused.output.empty());

  command = {.arguments = {"/no/such"}, .timeout = 1min, .lock_path = lock};
  CHECK_THAT(error_of(run_command(command).exit_code), Contains("cannot run /no/such"));
  // The child that could not become the program may still be on its way out.
  CHECK(comes_true([&] { return is_lock_in_use(lock).is(false); }));

  lock = "/dev/null/step.lock";
  CHECK(run_command(step("exit 3")).exit_code.is(3));
}

TEST_CASE_METHOD(StepFolder, "A timeout ends an installer that has left the hook's session") {
  Command command = step(detached_installer + "trap 'echo asked; exit' TERM; sleep 600 & wait");
  // On a busy machine the shell may need longer to set its trap, or to run it.
  Completion completion;
  for (Duration time = 200ms; time < 1min && !has_text(completion.output, "asked"); time *= 5) {
    remove_file(folder + "/installer");
    command.timeout = command.grace = time;
    completion = run_command(command);
  }
  CHECK(completion.exit_code.error().cause == Cause::timed_out);
  CHECK_THAT(completion.output, Contains("asked"));
  CHECK_FALSE(is_running(id_of("installer")));
  CHECK(is_lock_in_use(lock).is(false));
}

TEST_CASE_METHOD(StepFolder, "A hook that a signal kills takes its installer with it") {
  CHECK(error_of(run_command(step(detached_installer + "kill -9 $$")).exit_code) ==
        "killed by signal 9");
  CHECK_FALSE(is_running(id_of("installer")));
}

TEST_CASE_METHOD(StepFolder, "A later pass ends all that the hook of a killed pass has started") {
  const ProcessMark mark = orphan(step(detached_installer + "exec sleep 600"));
  const int installer = id_of("installer");
  CHECK(is_lock_in_use(folder + "/heal.lock").is(false));
  CHECK(is_lock_in_use(lock).is(true));
  CHECK(is_group_alive(mark));
  CHECK(end_group(mark, 50ms));
  CHECK_FALSE(is_running(installer));
  CHECK_FALSE(is_group_alive(mark));
  CHECK(comes_true([&] { return is_lock_in_use(lock).is(false); }));
}

TEST_CASE_METHOD(StepFolder, "The lock and the mark last while an installer outlives its hook") {
  Command command = step(detached_installer + "exec sleep 600");
  command.grace = 5min;
  const ProcessMark mark = orphan(command);
  const int installer = id_of("installer");
  REQUIRE(mark.id > 1);
  ::kill(-mark.id, SIGTERM);
  REQUIRE(comes_true([&] { return !is_running(mark.id); }));
  CHECK(is_group_alive(mark));
  CHECK(is_lock_in_use(lock).is(true));
  ::kill(installer, SIGKILL);
  CHECK(comes_true([&] { return !is_group_alive(mark); }));
  CHECK(comes_true([&] { return is_lock_in_use(lock).is(false); }));
}

TEST_CASE_METHOD(StepFolder, "The timeout holds with no pass left") {
  Command command = step("trap '' TERM; exec sleep 600");
  ProcessMark mark;
  for (Duration time = 300ms; time < 1min && mark.id == 0; time *= 5) {
    command.timeout = command.grace = time;
    mark = orphan(command);
  }
  REQUIRE(mark.id != 0);
  CHECK(comes_true([&] { return !is_group_alive(mark); }));
  CHECK(comes_true([&] { return is_lock_in_use(lock).is(false); }));
}

TEST_CASE_METHOD(StepFolder, "A daemon outlives its hook, and its output takes no memory") {
  const bool pass_is_killed = GENERATE(false, true);
  const std::string script = R"(
    (until [ -e go ]; do sleep 0.01; done
     head -c 50000000 /dev/zero && exec sh -c 'echo $$ >daemon; exec sleep 600') &)";
  if (pass_is_killed) {
    const ProcessMark mark = orphan(step(script + " until [ -e end ]; do sleep 0.01; done"));
    touch("end");
    CHECK(comes_true([&] { return !is_group_alive(mark); }));
    CHECK(end_group(mark, 0ms));
  } else {
    CHECK(run_command(step(script)).exit_code.is(0));
  }
  CHECK(comes_true([&] { return is_lock_in_use(lock).is(false); }));
  touch("go");
  const int daemon = id_of("daemon");
  struct stat output {};
  CHECK(::stat(("/proc/" + std::to_string(daemon) + "/fd/1").c_str(), &output) == 0);
  CHECK(output.st_blocks == 0);
  ::kill(daemon, SIGKILL);
}

TEST_CASE_METHOD(StepFolder, "A hook's own output is bounded with no pass left") {
  const ProcessMark mark = orphan(step(R"(until [ -e go ]; do sleep 0.01; done
    head -c 50000000 /dev/zero && echo $PPID >supervisor; exec sleep 600)"));
  touch("go");
  std::int64_t bytes = 0;
  const std::string descriptors = "/proc/" + std::to_string(id_of("supervisor")) + "/fd";
  for (const auto& entry : std::filesystem::directory_iterator(descriptors)) {
    if (struct stat file{}; ::stat(entry.path().c_str(), &file) == 0) bytes += file.st_blocks * 512;
  }
  CHECK(bytes > 0);
  CHECK(bytes < 5'000'000);
  CHECK(end_group(mark, 50ms));
}

TEST_CASE_METHOD(StepFolder, "A hook goes on when its supervisor is killed") {
  const Completion completion = run_command(step(R"(kill -9 $PPID
    while [ -e /proc/$PPID ]; do sleep 0.01; done; echo more && echo 1 >finished)"));
  CHECK_THAT(error_of(completion.exit_code), Contains("lost its supervisor"));
  CHECK(file_stamp(folder + "/finished") != 0);
}

TEST_CASE_METHOD(StepFolder, "A mark of a command that has no supervisor still ends its group") {
  Command command = step("sleep 600 & echo $! >installer; until [ -e end ]; do sleep 0.01; done");
  command.lock_path.clear();
  const ProcessMark mark = orphan(command);
  touch("end");
  REQUIRE(comes_true([&] { return !is_running(mark.id); }));
  CHECK(is_group_alive(mark));
  CHECK(end_group(mark, 1min));
  CHECK_FALSE(is_running(id_of("installer")));
}

TEST_CASE_METHOD(StepFolder, "A lock is in use although its directory has been removed") {
  const ProcessMark mark = orphan(step("exec sleep 600"));
  std::filesystem::create_directory_symlink(folder, folder + "/link");
  std::filesystem::remove_all(folder + "/state");
  CHECK(is_lock_in_use(lock).is(true));
  CHECK(is_lock_in_use(folder + "/link/state//step.lock").is(true));
  CHECK(is_lock_in_use(folder + "/other/step.lock").is(false));

  REQUIRE(make_directories(folder + "/state"));
  const auto own = lock_file(lock, 0ms);
  REQUIRE(own);
  CHECK(is_lock_in_use(lock).is(true));
  CHECK(end_group(mark, 1min));
  CHECK(is_lock_in_use(lock).is(false));
  std::filesystem::remove_all(folder + "/state");
  CHECK(is_lock_in_use(lock).is(false));
}

TEST_CASE_METHOD(StepFolder, "A removed file that is only open, or is another user's, is no lock") {
  const ProcessMark reader =
      orphan(step("exec 5>x.lock; rm x.lock; echo $$ >open; exec sleep 600"));
  id_of("open");
  CHECK(is_lock_in_use(folder + "/x.lock").is(false));
  CHECK(end_group(reader, 1min));
  if (::geteuid() != 0) {
    WARN("This case is skipped, since it needs root.");
    return;
  }

  // The second is a set-user-ID program that the user has started.
  const uid_t nobody = 65534;
  const uid_t effective = GENERATE_COPY(nobody, uid_t{0});
  CHECK_FALSE(counts_as_holder([&] {
    static const auto held = lock_file(lock, 0ms);
    return held && remove_file(lock) && ::setreuid(nobody, effective) == 0;
  }));
}

TEST_CASE_METHOD(StepFolder, "A removed lock is in use although the pod that took it has ended") {
  if (::geteuid() != 0) {
    WARN("This case is skipped, since it needs root.");
    return;
  }
  const std::string volume = folder + "/state";
  // Only the name of such a lock is left to go by, so no test beside this one may share it.
  lock = volume + "/" + std::string(base_name(folder)) + ".lock";
  REQUIRE(make_directories(volume));
  CHECK(counts_as_holder([&] {
    // Root in a container may not mount. The lock's path then stays whole.
    const bool is_mounted = ::unshare(CLONE_NEWNS) == 0 &&
                            ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                            ::mount(volume.c_str(), volume.c_str(), nullptr, MS_BIND, nullptr) == 0;
    static const auto held = lock_file(lock, 0ms);
    return held && remove_file(lock) && (!is_mounted || ::umount2(volume.c_str(), MNT_DETACH) == 0);
  }));
}

}  // namespace ibmedic
