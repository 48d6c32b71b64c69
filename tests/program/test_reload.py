"""reload-driver on scratch trees, for the failures that a real kernel is not easily made to show."""

import os
import shutil
import signal

import pytest

from harness import eventually
from hosts.catalog import RELEASE
from hosts.modules import module_file
from hosts.node import KERNEL
from repairs import attempts
from stand_ins import KMOD, NEWER_KERNEL, OLD, StandIns

RELOAD = {"name": "reload-driver"}
ADDRESSES = "/ip-shows/-o address show dev ib0 scope global"
ADD_ADDRESS = "ip address replace 172.16.0.11/16 dev ib0"
ADD_ROUTE = "ip -4 route replace 10.9.0.0/16 via 172.16.0.1 dev ib0"
STOP = "rm -r $R/sys/module/mlx5_core; echo 'Unloading HCA driver: [  OK  ]'"


@pytest.fixture
def stale(ibmedic, node):
    """The right driver is on disk, and the GPU's module sits on the old one."""
    tools = StandIns(ibmedic, node)
    node.driver.load(OLD)
    node.write(f"/lib/modules/{KERNEL}/updates/nvidia_peermem.ko", "")
    node.mkdir("/sys/module/nvidia_peermem")
    for module, holders in {
        "ib_core": "ib_ipoib ib_umad ib_uverbs mlx5_ib",
        "mlx5_core": "mlx5_ib",
        "ib_uverbs": "nvidia_peermem",
    }.items():
        node.write_all(f"/sys/module/{module}/holders", **dict.fromkeys(holders.split(), ""))
    node.write(ADDRESSES, r"2: ib0    inet 172.16.0.11/16 scope global ib0\  valid_lft forever")
    node.write("/ip-shows/-o -4 route show table all", "10.9.0.0/16 via 172.16.0.1 dev ib0")
    tools.configure(RELOAD)
    return tools


def test_a_reload_restores_modules_and_ipoib(stale, node):
    stale.heal()
    changes = stale.changes()
    assert (
        changes.index("rmmod nvidia_peermem")
        < changes.index("rmmod ib_uverbs")
        < changes.index("rmmod ib_core")
    )
    assert "modprobe -- nvidia_peermem" in changes
    assert changes[-4:] == [
        "ip link set dev ib0 mtu 2044",
        "ip link set dev ib0 up",
        ADD_ADDRESS,
        ADD_ROUTE,
    ]


def test_a_reload_goes_through_openibd_and_never_forces_it(stale):
    stale.add(
        "/etc/init.d/openibd", "rm -r $R/sys/module/mlx5_core; $R/usr/sbin/modprobe mlx5_core"
    )
    stale.heal()
    assert stale.changes()[:2] == ["rmmod nvidia_peermem", "openibd restart"]


def assert_cost_no_attempt(ibmedic):
    assert ibmedic.results() == ["blocked"]
    assert attempts(ibmedic)["reload-driver"]["attempts"] == 0


def test_a_reload_that_cannot_unload_puts_everything_back(ibmedic, stale, node):
    node.write("/keeps-ib_core", "")
    assert "cannot be unloaded" in stale.heal(1)
    assert_cost_no_attempt(ibmedic)
    assert all(
        node.path(f"/sys/module/{name}").exists()
        for name in ["ib_umad", "mlx5_ib", "nvidia_peermem"]
    )


@pytest.fixture
def nodes(stale, node):
    """Returns what is in /dev/infiniband. The device of the third node is gone."""
    node.write_all("/dev/infiniband", uverbs0="old", umad0="old", umad7="old")
    node.mkdir("/sys/class/infiniband_verbs/uverbs0")
    node.mkdir("/sys/class/infiniband_mad/umad0")
    folder = node.path("/dev/infiniband")
    return lambda: {path.name: path.read_text().strip() for path in folder.glob("[.u]*")}


def test_no_card_can_be_opened_while_the_stack_is_unloaded(stale, node, nodes):
    stale.add(
        "/etc/init.d/openibd",
        f"ls $R/dev/infiniband >$R/shown; {STOP}; echo new >$R/dev/infiniband/uverbs0",
    )
    stale.heal()
    assert "uverbs" not in node.read("/shown") and "umad" not in node.read("/shown")
    assert nodes() == {"uverbs0": "new", "umad0": "old"}


def test_the_nodes_are_back_after_a_timeout(stale, node, nodes):
    stale.add("/etc/init.d/openibd", "touch $R/hangs; sleep 600")
    hook = stale.start_hook("reload-driver")
    eventually(node.path("/hangs").exists)
    os.killpg(hook.pid, signal.SIGTERM)
    hook.communicate()
    assert nodes() == {"uverbs0": "old", "umad0": "old"}


@pytest.mark.parametrize("openibd", [False, True])
def test_a_process_that_the_gates_missed_keeps_its_card(ibmedic, stale, node, nodes, openibd):
    if openibd:
        stale.add("/etc/init.d/openibd", STOP)
    node.write("/sys/module/ib_uverbs/refcnt", 2)
    assert "ib_uverbs is in use" in stale.heal(1)
    assert stale.changes() == [] and len(nodes()) == 3
    assert_cost_no_attempt(ibmedic)


def test_a_process_that_opens_the_card_as_the_nodes_are_hidden_keeps_it(stale, node, nodes):
    opens = "echo 2 >$root/sys/module/ib_uverbs/refcnt"
    done = stale.call(
        "reload.sh",
        f"""mv() {{ [[ $1 != "$nodes"/uverbs0 ]] || {opens}; command mv "$@"; }}
        reload_stack; ! $is_held || busy "$obstacle" """,
    )
    assert done.returncode == 75 and "ib_uverbs is in use" in done.stdout
    assert stale.changes() == [] and nodes() == {"uverbs0": "old", "umad0": "old"}


def test_unloading_works_and_loading_fails_until_the_limit(ibmedic, stale, node):
    node.write("/refuses-mlx5_core", "")
    stale.configure(
        {**RELOAD, "checks": ["driver_drift", "module_missing"]},
        max_attempts=2,
        expect={"driver": {"version": RELEASE}, "modules": ["mlx5_core"]},
    )
    assert "cannot be loaded again" in stale.heal(2)
    stale.heal(2)
    assert "(max_attempts)" in stale.heal(1)


def test_a_reload_is_refused_where_it_could_only_do_harm(stale, node):
    node.mkdir("/sys/module/amdgpu")
    node.write("/sys/module/ib_core/holders/amdgpu", "")
    assert "amdgpu depends on the stack" in stale.refusal()
    node.driver.install(RELEASE, built_for=NEWER_KERNEL)
    assert "built for another kernel" in stale.refusal()


@pytest.mark.parametrize("expected", [{}, {"version": RELEASE}, {"flavor": "vendor"}])
def test_no_reload_swaps_the_vendors_driver_for_the_kernels_own(stale, node, expected):
    """The vendor's build is gone, and its ofed_info still names the expected release."""
    node.driver.load(RELEASE)
    node.driver.install(None)
    stale.configure(RELOAD, expect={"driver": expected})
    assert ("cannot help" if expected else "would lose its driver") in stale.refusal()


@pytest.fixture
def child(stale, node):
    """One that netlink made, in connected mode. The reload removes it."""
    child = node.add_ipoib("ib0.8001", node.cards[0].ports[0], pkey=0x8001)
    node.write_all(child, iflink=node.read("/sys/class/net/ib0/ifindex"), mtu=4000)
    node.remove(f"{child}/mode")
    shutil.copytree(node.path(child), node.path("/children/ib0.8001"), symlinks=True)
    shown = "/ip-shows/-o -d link show dev ib0.8001"
    node.write(
        shown, r"5: ib0.8001@ib0: <UP> mode DEFAULT \ ipoib pkey 0x8001 mode connected umcast 0000"
    )
    stale.add(
        "/etc/init.d/openibd",
        f"""{STOP}; rm $R/sys/class/net/ib0.8001; sed -i s/connected/datagram/ "$R{shown}" """,
    )


def test_a_child_gets_its_mode_back_by_netlink(stale, child):
    stale.heal()
    assert [line for line in stale.changes() if "ib0.8001" in line] == [
        "ip link add link ib0 name ib0.8001 type ipoib pkey 0x8001",
        "ip link set dev ib0.8001 type ipoib mode connected",
        "ip link set dev ib0.8001 mtu 4000",
        "ip link set dev ib0.8001 up",
    ]


@pytest.mark.parametrize("mode, code", [("connected", 0), ("datagram", 2)])
def test_after_ebusy_the_mode_itself_says_whether_it_was_set(stale, child, mode, code):
    """ipoib_set_mode answers EBUSY after it has set the mode, if another task has taken its lock."""
    stale.add(
        "/usr/sbin/ip",
        f"""case "$*" in *"type ipoib mode connected")
          sed -i s/datagram/{mode}/ $R/ip-shows/*ib0.8001; exit 2
        esac
        {KMOD["ip"]}""",
    )
    assert ("the mode of ib0.8001" in stale.heal(code)) == (code != 0)


def test_a_child_of_create_child_is_made_again_in_that_way(stale, node):
    child = node.add_ipoib("ib0.8001", node.cards[0].ports[0], pkey=0x8001)
    index = node.read("/sys/class/net/ib0/ifindex")
    node.write_all(child, iflink=index, parent="ib0", mode="connected", mtu=4000)
    # The child comes back, in datagram mode, only once the hook has written to create_child.
    os.mkfifo(node.path("/sys/class/net/ib0/create_child"))
    stale.add(
        "/etc/init.d/openibd",
        f"""{STOP}; cd $R/sys/class/net; mv ib0.8001 $R; echo datagram >$R{child}/mode
        (timeout 100 cat ib0/create_child >$R/asked-for && mv $R/ib0.8001 .) >/dev/null 2>&1 &""",
    )
    stale.heal()
    assert (node.read("/asked-for"), node.read(f"{child}/mode")) == ("0x8001", "connected")
    assert [line for line in stale.changes() if "ib0.8001" in line] == [
        "ip link set dev ib0.8001 mtu 4000",
        "ip link set dev ib0.8001 up",
    ]


def test_a_bond_is_made_again_with_its_options_members_and_address(stale, node):
    """The kernel removes a bond over IPoIB together with its last member."""
    bond = node.add_interface("bond0", 32, node.read("/sys/class/net/ib0/address"))
    node.write_all(f"{bond}/bonding", mode="balance-rr 0", miimon=0, primary="")
    shutil.copytree(node.path(bond), node.path("/children/bond0"))
    node.write_all(f"{bond}/bonding", mode="active-backup 1", miimon=100, primary="ib0")
    node.link("/sys/class/net/ib0/master", bond)
    shown = "/ip-shows/-o address show dev bond0 scope global"
    node.write(shown, r"3: bond0    inet 172.17.0.11/16 scope global bond0\  valid_lft forever")
    stale.add("/etc/init.d/openibd", f"{STOP}; cd $R/sys/class/net; rm bond0 ib0/master")
    stale.heal()
    options = [f"/sys/class/net/bond0/bonding/{name}" for name in ("mode", "miimon", "primary")]
    assert list(map(node.read, options)) == ["active-backup", "100", "ib0"]
    assert [line for line in stale.changes() if "bond0" in line or "down" in line] == [
        "ip link add name bond0 type bond",
        "ip link set dev ib0 down",
        "ip link set dev ib0 master bond0",
        "ip link set dev bond0 mtu 1500",
        "ip link set dev bond0 up",
        "ip address replace 172.17.0.11/16 dev bond0",
    ]


def test_one_failure_does_not_end_the_restore(stale, node, child):
    node.write("/ip-refuses", "link set dev ib0 mtu 2044")
    node.append("/ip-refuses", "link add link ib0 name ib0.8001 type ipoib pkey 0x8001")
    said = stale.heal(2)
    assert "was reloaded, and these could not be restored: ib0.8001, the mtu of ib0\n" in said
    assert stale.changes()[-2:] == [ADD_ADDRESS, ADD_ROUTE]


def test_a_retry_restores_what_the_first_reload_found(stale, node):
    node.write("/ip-refuses", ADD_ADDRESS.removeprefix("ip "))
    node.write("/refuses-nvidia_peermem", "")
    assert "the address of ib0" in stale.heal(2)
    for path in ("/ip-refuses", "/refuses-nvidia_peermem", "/calls", ADDRESSES):
        node.remove(path)
    assert stale.run_hook("reload-driver").returncode == 0
    assert {ADD_ADDRESS, "modprobe -- nvidia_peermem"} <= set(stale.changes())
    assert not node.path("/run/ibmedic").exists()


def test_a_record_of_a_stack_that_stayed_up_is_not_used_later(stale, node):
    assert stale.call("reload.sh", "remember_stack").returncode == 0
    node.remove(ADDRESSES)
    stale.heal()
    assert ADD_ADDRESS not in stale.changes()


def test_nothing_is_unloaded_unless_the_settings_are_saved(stale, node):
    node.write("/ip-refuses", "-o address show dev ib0 scope global")
    assert "the IPoIB settings cannot be read" in stale.refusal()
    node.remove("/ip-refuses")
    node.write("/run/ibmedic", "a file, where the folder should be")
    assert "nothing was unloaded" in stale.heal(2)
    assert stale.changes() == []


@pytest.mark.parametrize(
    "body, text",
    [
        (
            "echo 'Error: Cannot unload the Infiniband driver stack due to the above issue(s)!'",
            "the driver cannot be unloaded (openibd would not stop the stack)",
        ),
        (
            f"{STOP}; echo 'Loading HCA driver and Access Layer: [FAILED]'",
            "openibd stopped the old stack, and failed to start the new one; mlx5_core is now loaded",
        ),
        (f"{STOP}; touch $R/refuses-mlx5_core", "so the node has no driver"),
    ],
    ids=["stop", "start", "start and modprobe"],
)
def test_a_failure_of_openibd_is_told_by_what_it_left(stale, body, text):
    stale.add("/etc/init.d/openibd", f"{body}; exit 1")
    said = stale.heal(2 if STOP in body else 1)
    assert text in said and ("as it was" in said) == (STOP not in body)


def add_daemons(tools):
    """ibacm's netlink socket is a user of ib_core."""
    tools.node.write_all("/units", **dict.fromkeys(["ibacm.socket", "srp_daemon.service"], ""))
    tools.node.write("/sys/module/ib_core/refcnt", 5)
    tools.add(
        "/usr/bin/systemctl",
        """case $1 in
        is-active) [ -e $R/units/$3 ] || exit 3 ;;
        start) touch $R/units/$2 ;;
        stop) rm $R/units/$2; [ $2 != ibacm.socket ] || echo 4 >$R/sys/module/ib_core/refcnt ;;
        esac""",
    )


@pytest.mark.parametrize("unloads", [True, False])
def test_the_stacks_daemons_are_stopped_and_started(stale, node, unloads):
    add_daemons(stale)
    node.add_process(811, "srp_daemon", "/dev/infiniband/umad0")
    if not unloads:
        node.write("/keeps-ib_core", "")
    stale.heal(0 if unloads else 1)
    changes = stale.changes()
    assert changes[:2] == ["systemctl stop ibacm.socket", "systemctl stop srp_daemon.service"]
    assert changes[-2:] == ["systemctl start ibacm.socket", "systemctl start srp_daemon.service"]


def test_a_daemon_that_systemd_does_not_run_is_refused(stale, node):
    add_daemons(stale)
    node.add_process(812, "ibacm", "/dev/infiniband/uverbs0")
    assert "ibacm runs, but not as ibacm.service" in stale.refusal()
    node.write("/units/ibacm.service", "")
    stale.heal()
    assert "systemctl start ibacm.service" in stale.changes()


MANAGER = "nvidia-fabricmanager.service"
IGNORED = dict(ignore_processes=["nv-fabricmanager"])


@pytest.mark.parametrize(
    "group, unit",
    [
        (f"0::/system.slice/{MANAGER}", MANAGER),
        (f"5:cpu:/\n1:name=systemd:/system.slice/{MANAGER}", MANAGER),
        ("0::/user.slice/user-1000.slice/user@1000.service", "ITS.service"),
        ("0::/system.slice/a], b.service", "ITS.service"),
    ],
)
def test_an_ignored_process_blocks_a_reload_and_names_the_before_step(stale, node, group, unit):
    node.add_process(900, "nv-fabricmanage", "/dev/infiniband/umad0")
    node.write("/proc/900/cgroup", group)
    stale.configure(RELOAD, **IGNORED)
    said = stale.refusal()
    assert "(ignored_process)" in said and "nv-fabricmanage (900)" in said
    assert f"`before: [/usr/bin/systemctl, stop, {unit}]`" in said


def test_an_ignored_process_that_outlives_the_before_steps_costs_no_attempt(ibmedic, stale, node):
    node.add_process(900, "nv-fabricmanage", "/dev/infiniband/umad0")
    stale.configure(RELOAD | {"before": ["/bin/true"]}, **IGNORED)
    assert "blocked: ignored_process" in stale.heal(1)
    assert stale.changes() == [] and attempts(ibmedic)["reload-driver"]["attempts"] == 0
    stale.configure(RELOAD | {"before": ["/bin/rm", "-r", node.path("/proc/900")]}, **IGNORED)
    stale.heal()


def hold_stack(node, module):
    node.mkdir(f"/sys/module/{module}")
    node.write(f"/sys/module/ib_core/holders/{module}", "")
    node.write(f"/lib/modules/{KERNEL}/updates/{module}.ko", "")


@pytest.mark.parametrize("module, reason", [("ko2iblnd", "(storage)"), ("amdgpu", "not ours")])
def test_a_before_step_may_unload_a_module_that_holds_the_stack(stale, node, module, reason):
    hold_stack(node, module)
    assert reason in stale.refusal()
    steps = {
        "before": [node.path("/usr/sbin/rmmod"), module],
        "after": [node.path("/usr/sbin/modprobe"), module],
    }
    stale.configure(RELOAD | steps)
    stale.heal()


def test_a_module_that_a_before_step_left_loaded_stops_the_real_run(stale, node):
    hold_stack(node, "beegfs")
    stale.configure(RELOAD | {"before": ["/bin/true"]})
    assert "failed: beegfs depends on" in stale.heal(2)
    assert stale.changes() == []


def test_no_library_of_the_hooks_may_be_anyone_elses_to_change(stale):
    for library in (stale.hooks / "lib").iterdir():
        library.chmod(0o666)
        assert f"others can write to {library}" in stale.refusal()
        library.chmod(0o644)


def test_an_unforeseen_failure_says_where_it_was(stale):
    said = stale.call("common.sh", "false").stdout
    assert "ibmedic error: the hook stopped at line 3 of call" in said


def sign_driver(node, **facts):
    for path in node.path(f"/lib/modules/{KERNEL}/updates/dkms").iterdir():
        own = (
            dict(version="24.10-1.1.4", srcversion=f"S{RELEASE}")
            if "mlx5_core" in path.name
            else {}
        )
        path.write_bytes(module_file(license="GPL", vermagic=f"{KERNEL} SMP", **own, **facts))


def test_secure_boot_is_refused_a_driver_that_it_would_not_load(stale, node):
    stale.lock_down("Site key: 0123abcd")
    assert "the mlx5_core on disk is unsigned" in stale.refusal()
    sign_driver(node, signer="DKMS module signing key")
    assert "a key that is not enrolled" in stale.refusal()
    sign_driver(node, signer="Site key")
    stale.heal()


SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
LOCKDOWN = "/sys/kernel/security/lockdown"


@pytest.mark.parametrize(
    "files, refused",
    [
        ({"/sys/module/module/parameters/sig_enforce": "Y", LOCKDOWN: "[none] integrity"}, True),
        ({SECURE_BOOT: b"\6\0\0\0\1"}, True),
        ({SECURE_BOOT: b"\6\0\0\0\0"}, False),
        ({SECURE_BOOT: b"\6\0\0\0\1", LOCKDOWN: "[none] integrity"}, False),
    ],
)
def test_what_makes_the_kernel_ask_for_signatures(stale, node, files, refused):
    for path, content in files.items():
        node.write(path, content)
    said = stale.run_hook("reload-driver", STEP="check").stdout
    assert ("is unsigned" if refused else "ibmedic plan: unload") in said
