"""Entries of the config that are typed in another way, or that match nothing."""

import re
from dataclasses import replace

import pytest

from hosts import card, catalog

BOARD = card.CX7.board_id


def notes_on(ibmedic, word):
    return [note for note in ibmedic.check()["notes"] if word in note]


@pytest.mark.parametrize("key", [BOARD, BOARD.lower(), BOARD.capitalize()])
def test_a_board_id_matches_in_any_letter_case(ibmedic, node, key):
    ibmedic.configure(expect={"firmware": {key: "28.43.1014"}})
    assert ibmedic.findings() == ["firmware_drift mlx5_0"]
    assert notes_on(ibmedic, "expect.firmware") == []


@pytest.mark.parametrize(
    "key, says",
    [("MT_000000838", f"here are {BOARD}"), ("*", "no card")],
)
def test_a_firmware_key_that_is_not_used_is_named(ibmedic, node, key, says):
    ibmedic.configure(expect={"firmware": {key: "28.43.1014", BOARD: card.CX7.firmware}})
    assert ibmedic.findings() == []
    [note] = notes_on(ibmedic, "expect.firmware")
    assert key in note and says in note


@pytest.mark.parametrize("key, expected", [("*", []), ("mt_0000001121", ["28.43.1014"])])
def test_the_page_expects_the_firmware_that_the_check_does(ibmedic, node, key, expected):
    node.add_card("mlx5_9", replace(card.CX7, board_id="MT_0000001121", firmware="28.39.1002"))
    ibmedic.configure(expect={"firmware": {"*": card.CX7.firmware, key: "28.43.1014"}})
    page = ibmedic.serve().get("/")[2].decode()

    def versions_beside(board):
        return re.findall(r"28\.\d+\.\d+", page.split(f"Firmware {board}")[1].split("</tr>")[0])

    assert versions_beside("MT_0000001121") == ["28.39.1002", *expected]
    assert len(versions_beside(BOARD)) == 2


def test_a_key_matches_a_management_board_and_the_star_does_not(ibmedic, node):
    node.add_card("mlx5_9", replace(card.CX7, board_id="MT_0000001121", firmware="28.39.1002"))
    ibmedic.configure(expect={"firmware": {"*": card.CX7.firmware}})
    assert ibmedic.findings() == []
    ibmedic.configure(expect={"firmware": {"mt_0000001121": "28.43.1014"}})
    assert ibmedic.findings() == ["firmware_drift mlx5_9"]
    assert notes_on(ibmedic, "expect.firmware") == []


def test_each_group_is_held_to_its_own_pkeys(ibmedic, big_node):
    storage = {"name": "storage", "match": {"device": "^mlx5_[67]$"}, "pkeys": [0x8002]}
    ibmedic.configure(expect={"pkeys": [0x8001], "port_groups": [storage]})
    for index, each in enumerate(big_node.cards):
        each.port.set(**{"pkeys/0": "0x8002" if index in (0, 7) else "0x8001"})
    assert ibmedic.findings() == ["pkey_missing mlx5_0:1", "pkey_missing mlx5_6:1"]


def test_other_entries_that_apply_to_nothing_are_named(ibmedic):
    node = catalog.roce_only(ibmedic.root)
    ibmedic.configure(expect={"pkeys": [0x8001], "driver": {"accept": ["23.10"]}})
    assert notes_on(ibmedic, "expect.pkeys") and notes_on(ibmedic, "expect.driver.accept")
    node.add_card("mlx5_2", card.CX7)
    assert notes_on(ibmedic, "expect.pkeys") == []


@pytest.mark.parametrize(
    "wanted, has, asks",
    [
        (8001, "0x8001", "was 0x8001 meant, which the port has?"),
        (8001, "0xffff", "was 0x8001 meant?"),
        (10, "0x8010", "was 0x0010 meant, which the port has?"),
        (10, "0xffff", None),
        (5, "0xffff", None),
        (0x8002, "0x8001", None),
    ],
)
@pytest.mark.parametrize("in_group", [False, True])
def test_a_decimal_pkey_is_asked_about(ibmedic, node, wanted, has, asks, in_group):
    node.cards[0].port.set(**{"pkeys/0": has})
    group = {"name": "compute", "match": {"board_id": BOARD}, "pkeys": [wanted]}
    ibmedic.configure(expect={"port_groups": [group]} if in_group else {"pkeys": [wanted]})
    [finding] = ibmedic.check()["findings"]
    assert finding["check"] == "pkey_missing"
    assert ("compute" in finding["expected"]) == in_group
    assert asks in finding["advice"] if asks else "meant" not in finding["advice"]
