"""The one HTTP client: plain through `check --from`, and with TLS through `report`."""

import json
import ssl

import pytest

from certificates import certify
from harness import is_sanitized, tool
from stray_servers import OK, answering, without_end

CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
# A sanitizer keeps freed memory aside, and shadows all that is in use.
SLACK = 16 if is_sanitized() else 1


def measured(ibmedic, *arguments):
    """What the command prints, and the most memory that it has had resident, in MiB."""
    done = ibmedic.run(*arguments, code=None, wrapper=[tool("time"), "--format=%M"])
    return done.stdout + done.stderr, int(done.stderr.split()[-1]) / 1024


def ask(ibmedic, pieces, deadline="1m"):
    with answering(pieces) as (port, _):
        return measured(ibmedic, "check", f"--from=localhost:{port}", f"--deadline={deadline}")


def report_to_tls_server(ibmedic, host, names, signer):
    """As measured(), and also whether the server has been sent the token."""
    folder = ibmedic.directory
    certify(folder, "ca")
    (folder / "token").write_text("TOKEN")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certify(folder, "api", signer, names), folder / "api.key")
    forbidden = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\n{}"
    with answering(lambda: [forbidden], context) as (port, requests):
        kubernetes = {"api_server": f"https://{host}:{port}", "credentials": folder}
        ibmedic.configure(
            cluster={"scheduler": "kubernetes", "node_name": "n", "kubernetes": kubernetes}
        )
        printed, peak = measured(ibmedic, "report")
    return printed, peak, any(b"Bearer TOKEN" in head for head in requests)


def test_an_answer_in_chunks_is_read_and_one_that_is_cut_short_is_not(ibmedic, node):
    verdict = json.dumps(ibmedic.check()).encode()
    whole = CHUNKED + b"%x\r\n%s\r\n0\r\n\r\n" % (len(verdict), verdict)
    assert ask(ibmedic, lambda: [whole])[0].startswith("OK")
    assert "the answer is cut short" in ask(ibmedic, lambda: [whole[:-5]])[0]


@pytest.mark.parametrize("start", [OK + b"X-Slow: ", OK + b"\r\n"], ids=["header", "body"])
def test_the_deadline_is_for_the_whole_answer_and_not_for_each_read(ibmedic, start):
    printed, _ = ask(ibmedic, lambda: without_end(start, b"x", pause=0.05), deadline="500ms")
    assert "no answer within 500ms" in printed


@pytest.mark.parametrize(
    "start, piece, refusal",
    [
        (OK, b"A: b\r\n" * 1000, "headers are over 65536 bytes"),
        (OK + b"A: ", b"b" * 65536, "headers are over 65536 bytes"),
        (OK + b"Content-Length: 99999999999\r\n\r\n", b"b" * 65536, "over 16777216 bytes"),
        (CHUNKED, b"10000\r\n" + b"b" * 65536 + b"\r\n", "over 16777216 bytes"),
    ],
    ids=["headers", "one header", "body", "chunks"],
)
def test_an_answer_without_end_is_refused_in_bounded_memory(ibmedic, start, piece, refusal):
    _, usual = ask(ibmedic, lambda: [OK + b"\r\n"])
    printed, peak = ask(ibmedic, lambda: without_end(start, piece))
    assert refusal in printed
    # While a body grows, the old and the new copy of it are both in memory.
    assert peak - usual < (40 if "16777216" in refusal else 2) * SLACK


@pytest.mark.parametrize(
    "host, names, signer, outcome",
    [
        ("127.0.0.1", "IP:127.0.0.1", "ca", "answers 403"),
        ("localhost", "DNS:localhost", "ca", "answers 403"),
        ("127.0.0.1", "IP:127.0.0.2,DNS:localhost", "ca", "IP address mismatch"),
        ("localhost", "IP:127.0.0.1,DNS:other.invalid", "ca", "hostname mismatch"),
        ("127.0.0.1", "IP:127.0.0.1", None, "its certificate is refused"),
    ],
)
def test_the_token_goes_only_to_a_server_that_the_ca_has_named(
    ibmedic, node, host, names, signer, outcome
):
    printed, _, has_token = report_to_tls_server(ibmedic, host, names, signer)
    assert outcome in printed
    assert has_token == (outcome == "answers 403")


def test_a_request_takes_little_memory(ibmedic, node):
    _, without = measured(ibmedic, "check")
    _, plain = ask(ibmedic, lambda: [OK + b"\r\n"])
    _, with_tls, has_token = report_to_tls_server(ibmedic, "127.0.0.1", "IP:127.0.0.1", "ca")
    print(f"\nMiB: {without:.1f} with no request, {plain:.1f} plain, {with_tls:.1f} with TLS")
    assert has_token
    assert plain - without < 2 * SLACK and with_tls - without < 6 * SLACK
