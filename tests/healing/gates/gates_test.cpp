#include "healing/gates/gate_node.h"

namespace ibmedic {

TEST_CASE("Each scope reads its own gates, and a node without a driver opens them all") {
  LinuxGateNode node;
  CHECK(node.gates_in(GateState::open) ==
        "unsafe_hook package_manager extension volatile_state busy ignored_process storage "
        "virtual_functions subnet_manager default_route network_mount");
  for (const GateReading& reading : node.read(node.host)) CHECK(!reading.answer.evidence.empty());
  CHECK(node.gates_in(GateState::open, GateScope::before_steps) ==
        "unsafe_hook package_manager extension volatile_state");
  CHECK(node.gates_in(GateState::open, GateScope::last_look) ==
        "package_manager busy ignored_process storage subnet_manager");
  node.plan.remedy.disruptive = false;
  CHECK(node.gates_in(GateState::open) == "unsafe_hook package_manager extension");
  CHECK(node.gates_in(GateState::open, GateScope::last_look) == "package_manager");
}

TEST_CASE("One look reads the processes and the mounts once") {
  LinuxGateNode node;
  node.read(node.host);
  CHECK(node.host.reads_of("/proc/1/comm") == 1);
  CHECK(node.host.reads_of("/proc/1/mounts") == 1);
}

TEST_CASE("Without what every node has, the gates that need it cannot tell") {
  const char* of_proc =
      "package_manager volatile_state busy storage subnet_manager default_route network_mount";
  const char* of_sysfs = "storage virtual_functions default_route network_mount";
  const std::pair<const char*, const char*> cases[] = {
      {"/proc", of_proc},
      {"/proc/1", of_proc},
      {"/proc/1/mounts", "volatile_state storage network_mount"},
      {"/proc/1/net", "default_route"},
      {"/sys/class", of_sysfs}};
  for (const auto& [path, gates] : cases) {
    LinuxGateNode node;
    node.process(7, "sshd");
    node.host.remove(path);
    CHECK(node.gates_in(GateState::cannot_tell) == gates);
  }
}

TEST_CASE("No file that the gates read can fail while they all stay open") {
  const auto arrange = [](LinuxGateNode& node) {
    node.process(7, "python3");
    node.process(8, "ibacm", "/dev/infiniband/uverbs0");
    node.host.answer("verbs contexts", std::string("mlx5_0 0\n"));
    node.host.write("/proc/1/net/route", std::string("eth0 00000000 0 0 0 0 0 00000000\n"));
    node.mount("a:/ /a nfs rw,addr=10.0.0.9 0 0\n");
    node.host.write("/sys/class/nvme/nvme0/transport", std::string("tcp"));
  };
  LinuxGateNode sound;
  arrange(sound);
  CHECK(blocks_of(sound.read(sound.host)).empty());
  for (const std::string path :
       {"/proc/1/stat", "/proc/7/comm", "/proc/7/cmdline", "/proc/1/mounts", "/proc/1/net/route",
        "/proc/1/net/ipv6_route", "/proc/1/net/fib_trie", "/sys/class/net/eth0/type",
        "/sys/class/net/eth0/bonding/slaves", "/sys/class/infiniband_verbs/uverbs0/ibdev",
        "/sys/class/infiniband/mlx5_0/device/sriov_numvfs", "/sys/module/rpcrdma/refcnt",
        "/sys/bus/pci/drivers/mlx5_core/0000:05:00.0/sriov_numvfs",
        "/sys/class/nvme/nvme0/transport", "/sys/class/nvme/nvme0/address",
        "/sys/class/scsi_host/host0/proc_name", "/sys/bus/rbd/devices/0/client_addr",
        "/sys/block/nbd0/pid"}) {
    LinuxGateNode node;
    arrange(node);
    node.host.write(path, failure(path + ": Input/output error"));
    const Blocks blocks = blocks_of(node.read(node.host));
    INFO(path);
    REQUIRE(!blocks.empty());
    CHECK_THAT(blocks[0].detail, Contains("cannot tell: ") && Contains(path));
  }
}

TEST_CASE("A failed reading of the snapshot or of netlink opens no gate") {
  LinuxGateNode node;
  node.snapshot.pci = failure("stuck");
  node.snapshot.extensions = failure("stuck");
  node.host.answer("verbs contexts", failure("netlink: Invalid argument"));
  node.host.answer("routes", failure("netlink: Invalid argument"));
  CHECK(node.gates_in(GateState::cannot_tell) == "extension busy virtual_functions default_route");
}

TEST_CASE("A daemon's context does not hide those of processes that cannot be seen") {
  LinuxGateNode node;
  node.process(8, "ibacm", "/dev/infiniband/uverbs0");
  node.host.write("/sys/class/infiniband_verbs/uverbs0/ibdev", std::string("mlx5_0\n"));
  node.host.answer("verbs contexts", std::string("mlx5_0 1\nmlx5_1 0\n"));
  CHECK(node.why(Gate::busy).empty());
  node.host.answer("verbs contexts", std::string("mlx5_0 2\nmlx5_1 0\n"));
  CHECK_THAT(node.why(Gate::busy), Contains("mlx5_0 is in use"));
  node.host.answer("verbs contexts", std::string("mlx5_0 0\nmlx5_1 1\n"));
  CHECK_THAT(node.why(Gate::busy), Contains("mlx5_1 is in use"));
  CHECK(node.answer(Gate::busy).may_end_with_jobs);
}

TEST_CASE("A zombie counts only while one of its threads lives") {
  LinuxGateNode node;
  node.host.write("/proc/7/comm", std::string("apt\n"));
  node.host.write("/proc/7/stat", std::string("7 (apt) Z 1"));
  node.host.write("/proc/7/task/7/comm", std::string("apt\n"));
  CHECK(node.gates_in(GateState::closed).empty());
  node.host.link("/proc/7/task/9/fd/3", "/dev/infiniband/uverbs0");
  CHECK(node.gates_in(GateState::closed) == "package_manager busy");
}

TEST_CASE("Firmware tools are known by their name, their script or their verb") {
  const auto why = [](const std::string& name, std::string line) {
    LinuxGateNode node;
    node.process(7, name);
    std::replace(line.begin(), line.end(), ' ', '\0');
    node.host.write("/proc/7/cmdline", line);
    return node.why(Gate::package_manager);
  };
  for (const std::string name : {"mlxfwmanager", "mlxfwmanager_sr", "flint", "mstflint", "mlxup",
                                 "mlxconfig", "mlxfwreset", "mlnx_fw_updater"})
    CHECK(why(name, "") == "a firmware tool is at work: " + name + " (7)");
  CHECK(why("python3", "python3 -u /usr/lib64/mft/mlxfwreset.py -d SECRET reset") ==
        "a firmware tool is at work: mlxfwreset (7)");
  CHECK(why("perl", "perl ./mlnxofedinstall") == "an installer is at work: mlnxofedinstall (7)");
  CHECK_THAT(why("devlink", "devlink dev flash pci/0000:05:00.0 file a"), Contains("devlink (7)"));
  CHECK_THAT(why("ethtool", "ethtool -f ens1 a"), Contains("ethtool (7)"));
  CHECK(why("devlink", "devlink monitor").empty());
  CHECK(why("ethtool", "ethtool -S ens1").empty());
  CHECK(why("python3", "python3 train.py flint").empty());
  CHECK(why("bash", "bash -c flint").empty());
}

TEST_CASE("Only storage that goes with its pod may end with the jobs") {
  const std::string of_pod = "a:/ /var/lib/kubelet/pods/1/volumes/a nfs rw,proto=rdma 0 0\n";
  LinuxGateNode node;
  node.host.write("/sys/module/rpcrdma/refcnt", std::string("1\n"));
  node.mount(of_pod);
  CHECK(node.answer(Gate::storage).may_end_with_jobs);
  SECTION("the node's own mount") { node.mount(of_pod + "1.1.1.1@o2ib:/a /a lustre rw 0 0\n"); }
  SECTION("a module that stays") { node.host.write("/sys/module/ko2iblnd/refcnt", std::string()); }
  CHECK(node.answer(Gate::storage).state == GateState::closed);
  CHECK_FALSE(node.answer(Gate::storage).may_end_with_jobs);
}

TEST_CASE("A hook that anyone can write is found behind interpreters and wrappers") {
  const auto why = [](std::string_view line) {
    LinuxGateNode node;
    node.writable = {"/tmp/hook", "/host/tmp/other", "/dev/null", "/scratch", "/run/lock/a"};
    node.plan.remedy.after = {{}};
    for (const std::string_view word : split(line, ' ')) {
      std::string& argument = node.plan.remedy.after[0].emplace_back(word);
      std::replace(argument.begin(), argument.end(), '_', ' ');
    }
    return node.why(Gate::unsafe_hook);
  };
  for (const char* line : {"/bin/sh -e /tmp/hook",
                           "/bin/bash -eo pipefail -- /tmp/hook",
                           "/bin/sh tmp/hook",
                           "/bin/bash --norc /tmp/hook",
                           "/bin/bash --rcfile x /tmp/hook",
                           "/opt/mysh /tmp/hook",
                           "/usr/bin/python3.11 -W error -u /tmp/hook",
                           "/usr/bin/perl -I /opt -w /tmp/hook",
                           "/usr/bin/env -i -u A B=/c /tmp/hook",
                           "/usr/bin/env bash /tmp/hook",
                           "/usr/bin/env -S sh_-e_/tmp/hook",
                           "/usr/bin/sudo -nu root /tmp/hook",
                           "/usr/bin/sudo -uroot /tmp/hook",
                           "/usr/bin/sudo --user root /tmp/hook",
                           "/usr/bin/timeout -s KILL 5m /tmp/hook",
                           "/usr/bin/timeout --foreground 5 /tmp/hook",
                           "/usr/bin/nice -n -5 nohup setsid -w /bin/sh -x /tmp/hook",
                           "/bin/busybox sh /tmp/hook",
                           "/usr/bin/taskset ff /tmp/hook",
                           "/usr/sbin/runuser root --command=/tmp/hook",
                           "/usr/bin/perl -MData::Dumper /tmp/hook",
                           "/usr/bin/flock -w 5 /run/lock/a /tmp/hook",
                           "/usr/bin/flock /run/lock/a -c /tmp/hook",
                           "/usr/bin/su - root -c /tmp/hook",
                           "/usr/sbin/runuser -u root -- /tmp/hook",
                           "/usr/sbin/chroot /host /tmp/other",
                           "/usr/bin/nsenter -t 1 -m -- /tmp/hook",
                           "/usr/bin/systemd-run --wait -p A=b /tmp/hook",
                           "/bin/sh -ec cd_/_&&_A=1_exec_'/tmp/hook'",
                           "/bin/sh -c if_true;_then_._/tmp/hook;_fi"}) {
    INFO(line);
    CHECK_THAT(why(line), Contains("others can write to ") && Contains("/tmp/"));
  }
  // What a command only reads or writes is no code.
  for (const char* line :
       {"/bin/sh -e /hook /dev/null", "/usr/bin/timeout 60 umount /scratch", "/bin/umount /scratch",
        "/usr/bin/sudo -n umount /scratch", "/usr/bin/flock /run/lock/a /hook /scratch",
        "/usr/bin/env -C /scratch /hook", "/bin/sh -c umount_/scratch_>_/dev/null_2>&1",
        "/usr/bin/python3 -m tool /scratch"}) {
    INFO(line);
    CHECK(why(line).empty());
  }
}

TEST_CASE("An extension's silence is timed by the steady clock") {
  LinuxGateNode node;
  node.snapshot.system.boot_id = std::string("first");
  Extension& extension =
      node.every_extension->emplace_back(Extension{.type = "Gpu",
                                                   .directory = "/var/lib/waagent/Gpu-1.0",
                                                   .status = ExtensionStatus::transitioning,
                                                   .updated_at = node.host.now().wall});
  const auto is_open = [&] { return node.answer(Gate::extension).is_open(); };

  SECTION("the clock steps between two passes") {
    CHECK_FALSE(is_open());
    node.host.step_wall_clock(2h);
  }
  SECTION("it steps before the first, while the handler runs") {
    node.host.link("/proc/7/cwd", extension.directory);
    node.host.step_wall_clock(2h);
  }
  SECTION("a status that was long silent is refreshed, and then it steps") {
    node.host.advance(2h);
    CHECK(is_open());
    extension.updated_at = node.host.now().wall;
    node.host.step_wall_clock(2h);
  }
  CHECK_FALSE(is_open());
  const GateMemory remembered = node.memory;
  node.memory = *from_document<GateMemory>(to_document(remembered, 1), 1);
  node.host.advance(59min);
  CHECK_FALSE(is_open());
  node.host.advance(2min);
  CHECK(is_open());
  CHECK(node.memory == remembered);

  extension.status = ExtensionStatus::success;
  CHECK(is_open());
  CHECK(node.memory == GateMemory());
}

TEST_CASE("An extension whose files cannot be listed is not taken for a silent one") {
  LinuxGateNode node;
  node.every_extension->push_back({.type = "Gpu", .unknown_because = "status: I/O error"});
  CHECK(node.why(Gate::extension) == "cannot tell: status: I/O error");
}

}  // namespace ibmedic
