"""What a program and its source tree offer to users, as lines of text of several kinds.

The same functions list a release and today's program, so a line that is lost is a broken promise.
To reword a line here is to lose it too.
"""

import json
import re
import subprocess
from pathlib import Path
from typing import Any, Callable, Iterator

import yaml

import scenes
from harness import BINARY, PATIENT, Metrics, Program, Server, eventually
from hosts import azure, catalog

# The keys of these objects are data, such as a check's id, and no field's name.
MAPS = {"checks", "unknown", "remedies"}
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean"}
EXAMPLES = {
    "DURATION": "5s",
    "N": "1",
    "LIST": "0",
    "REGEX": "mlx5",
    "PATH": "/other",
    "[HOST]:PORT": "127.0.0.1:0",
}


def keys_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each path in a document, such as `findings[].check`, with its value."""
    if path:
        yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys_in(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")


def fields_in(name: str, text: str | bytes) -> Iterator[str]:
    for path, value in keys_in(json.loads(text)):
        path = re.sub(rf"\b({'|'.join(MAPS)})\.[^.\[]+", r"\1.*", path)
        if value is not None:
            yield f"{name}: {path} {JSON_TYPES.get(type(value), 'number')}"


def series_in(metrics: Metrics) -> Iterator[str]:
    for name, kind in metrics.types.items():
        yield f"{name} {kind}"
    for name, labels in metrics.series:
        yield from (f"{name}{{{label}}}" for label, _ in labels)


def table(source: Path, name: str) -> list[list[str]]:
    """The rows of one of the manual's tables, which are generated from the program's own."""
    manual = "".join(page.read_text() for page in (source / "docs").rglob("*.md"))
    rows = manual.split(f"<!-- table: {name} -->\n")[1].split("<!-- end -->")[0].splitlines()[2:]
    return [[cell.strip(" `") for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in rows]


def help_pages(*command: str) -> Iterator[tuple[str, str]]:
    text = subprocess.check_output([BINARY, *command, "--help"], text=True)
    yield " ".join(command), text
    for name in re.findall(r"(?m)^  ([a-z-]+) ", text.partition("\nCommands:\n")[2]):
        yield from help_pages(*command, name)


def flags_in(help_text: str) -> list[tuple[str, str]]:
    """Each flag, with the word for its value."""
    return re.findall(r"(?m)^  (?:-\w, ?)?(--[\w.-]+)(?: ([^\s=]+))?", help_text)


def commands(program: Program, source: Path) -> Iterator[str]:
    yield from (command for command, _ in help_pages() if command)


def flags(program: Program, source: Path) -> Iterator[str]:
    """A command's own flags, and those that `config` really takes as every other command does."""
    common: dict[str, str] = {}
    examples = {**EXAMPLES, "FILE": program.config, "DIR": program.root}
    for command, text in help_pages():
        for flag, value in flags_in(text):
            if command in ("", "serve"):
                common[flag] = value
            else:
                yield f"{command} {flag}"
                yield from (f"{command} {flag}={word}" for word in value.split("|") if "|" in value)
    for flag, value in common.items():
        if "|" in value:
            tried = {f"{flag}={word}": f"{flag}={word}" for word in value.split("|")}
        elif value:
            tried = {flag: f"{flag}={examples.get(value)}"}
        else:
            tried = {each: each for each in (flag, flag.replace("--collector.", "--no-collector."))}
        for line, argument in tried.items():
            yield f"{flag} is in the help"
            own = [f"--config.file={program.config}"] * (flag != "--config.file")
            done = subprocess.run([BINARY, "config", *own, argument], capture_output=True)
            if done.returncode == 0:
                yield line


def exit_codes(program: Program, source: Path) -> Iterator[str]:
    def code(when: str, *arguments: str) -> str:
        done = program.run(*arguments, PATIENT, code=None)
        return f"{' '.join(arguments)}, {when}: {done.returncode}"

    def verdicts(when: str) -> Iterator[str]:
        yield code(when, "check")
        yield code(when, "check", "--format=npd")
        yield code(when, "check", "--fail-on=port_down")
        yield code(when, "status")
        yield code(when, "metrics")

    node = scenes.healthy_node(program)
    yield from verdicts("healthy")
    for command in ("baseline", "config", "heal", "heal history", "heal reset"):
        yield code("healthy", *command.split())
    yield code("no scheduler", "report")
    yield code("no real card", "probe")
    yield code("a known subject", "ack", "mlx5_0:1")
    yield code("an unknown subject", "ack", "mlx5_9:1")
    yield code("it cannot write", "metrics", "--output=/dev/null/metrics")
    yield code("bad usage", "check", "--no-such-flag")
    yield code("bad usage", "check", "--format=npd", "--no-such-flag")

    node.driver.load(scenes.OLD_DRIVER)
    program.configure(expect=scenes.EXPECT)
    yield from verdicts("a warning")
    for script in ("exit 1", "exit 0", "exit 75", "exit 194", scenes.REPAIR):
        program.run("heal", "reset")
        program.configure(expect=scenes.EXPECT, healing=scenes.healing(scenes.remedy(script)))
        if script == scenes.REPAIR:
            yield code("a dry run", "heal", "--healing.mode=dry-run")
            yield code("a warning", "heal", "pause")
            yield code("paused", "heal")
            yield code("paused", "heal", "resume")
        hook = script if script != scenes.REPAIR else "a repair"
        yield f"{code(f'the hook is {hook}', 'heal')}, {program.results()[-1]}"

    node.driver.load(catalog.RELEASE)
    node.cards[0].port.set(state="nonsense")
    yield from verdicts("unknown")
    node.cards[0].port.down()
    yield from verdicts("critical")
    program.configure(cluster=scenes.slurm(program))
    yield code("Slurm answers", "report")
    program.script("scontrol", "exit 1")
    yield code("Slurm does not answer", "report")
    program.config.write_text("no_such_key: 1")
    for command in ("check", "check --format=npd", "config", "heal", "metrics"):
        yield code("a bad config", *command.split())


def config_keys(program: Program, source: Path) -> Iterator[str]:
    for path, _ in keys_in(scenes.parse_config(scenes.full_config(program))):
        yield path
    for key, kind, *_ in table(source, "keys"):
        yield f"documented: {key}"
        for word in kind.partition("one of ")[2].split(", "):
            if word:
                yield f"documented: {key}: {word}"
    for name, *_ in table(source, "remedies"):
        yield f"documented: the remedy {name}"


def check_ids(program: Program, source: Path) -> Iterator[str]:
    yield from scenes.parse_config(program.run("config").stdout)["checks"]


def routes(program: Program, source: Path) -> Iterator[str]:
    scenes.healthy_node(program)
    server = program.serve(PATIENT, "--web.enable-lifecycle")
    paths = "/metrics /metrics?collect[]=pci /metrics?exclude[]=pci / /api/v1/status /-/healthy /-/ready"
    requests = [("GET", path) for path in paths.split()]
    for method, path in [*requests, ("POST", "/-/reload"), ("PUT", "/-/reload")]:
        status, headers, _ = server.get(path, method=method)
        yield f"{method} {path}: {status} {headers.get_content_type()}"


def served_nodes(program: Program) -> Iterator[Server]:
    """Servers of nodes that between them have most of what can be read."""
    for make in (catalog.azure_hb, catalog.network_direct, catalog.home_lab):
        with scenes.program_in(program.directory / make.__name__) as other:
            make(other.root)
            yield other.serve(PATIENT, "--compat.node-exporter")
    with scenes.program_in(program.directory / "troubled") as other:
        scenes.troubled_node(other)
        yield other.serve(PATIENT)
    scenes.drifted_node(program)
    failing = scenes.remedy("exit 1")
    program.configure(
        expect=scenes.EXPECT, healing=scenes.healing(failing, hold="1h", cooldown="1h")
    )
    program.run("heal", PATIENT, code=2)
    yield program.serve(PATIENT)


def metrics(program: Program, source: Path) -> Iterator[str]:
    for server in served_nodes(program):
        yield from series_in(server.scrape())


def documented_metrics(program: Program, source: Path) -> Iterator[str]:
    """These include the series that only Windows or a real kernel gives."""
    for name, kind, labels, _ in table(source, "node") + table(source, "program"):
        yield f"{name} {kind}"
        yield from (f"{name}{{{label}}}" for label in labels.split(", ") if label)
    for counter, *_ in table(source, "errors"):
        yield f"the error counter {counter}"


def json_fields(program: Program, source: Path) -> Iterator[str]:
    for server in served_nodes(program):
        server.scrape()
        yield from fields_in("/api/v1/status", server.get("/api/v1/status")[2])
    for command in ("check", "heal history", "probe"):
        done = program.run(*command.split(), "--format=json", PATIENT, code=None)
        yield from fields_in(command, done.stdout)


def fabric(program: Program, source: Path) -> Iterator[str]:
    """The series and the fields that only MADs give."""
    with scenes.fabric_of(program) as simulated:
        simulated.start_manager()
        server = simulated.serve(PATIENT)
        eventually(lambda: server.scrape()("ib_subnet_manager_up"))
        yield from series_in(server.scrape())
        yield from fields_in("/api/v1/status", server.get("/api/v1/status")[2])


def hook_interface(program: Program, source: Path) -> Iterator[str]:
    """The variables and the input that a real hook and its steps get."""
    node = scenes.drifted_node(program)
    node.driver.install(catalog.RELEASE, "5.15.0-1080-generic")
    node.add_extension()
    azure.add_agent(node)
    azure.write_kvp_pool(node, NdDriverVersion="144.0")
    (seen := program.directory / "seen").mkdir()
    note = f"env >{seen}/$IBMEDIC_STEP.env; cat >{seen}/$IBMEDIC_STEP.json"
    steps = dict.fromkeys(("gates", "before", "rollback", "after"), ["/bin/sh", "-c", note])
    ipoib = {"mode": "datagram", "mtu": "2044"}
    program.configure(
        expect={**scenes.EXPECT, "ipoib": ipoib, "opensm_service": "OpenSM"},
        healing=scenes.healing(scenes.remedy(f"{note}; exit 1", **steps)),
    )
    program.run("heal", PATIENT, code=2)
    for file in seen.glob("*.env"):
        for name in re.findall(r"(?m)^(IBMEDIC_\w+|PATH)=", file.read_text()):
            yield f"{file.stem}: {name}"
        yield from fields_in(f"{file.stem}'s input", file.with_suffix(".json").read_text())


def alerts(program: Program, source: Path) -> Iterator[str]:
    for file in (source / "alerts").glob("*.rules.yml"):
        for group in yaml.safe_load(file.read_text())["groups"]:
            yield from (rule.get("alert") or rule["record"] for rule in group["rules"])


def chart_values(program: Program, source: Path) -> Iterator[str]:
    values = yaml.safe_load((source / "deploy/helm/ibmedic/values.yaml").read_text())
    yield from (path for path, _ in keys_in(values))


KINDS: dict[str, Callable[[Program, Path], Iterator[str]]] = {
    kind.__name__: kind
    for kind in (
        commands,
        flags,
        exit_codes,
        config_keys,
        check_ids,
        routes,
        metrics,
        documented_metrics,
        json_fields,
        fabric,
        hook_interface,
        alerts,
        chart_values,
    )
}
