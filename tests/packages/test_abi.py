"""The libraries against their recorded interfaces. After adding to one, run `make abi`."""

import re
import runpy
from types import SimpleNamespace

import pytest
from checkout import LIBRARY, ROOT, need, need_library

abi = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/abi.py")))


def built(name):
    need("abidiff")
    need_library(name)
    return abi.read_interface(LIBRARY.with_name(f"lib{name}.so"), abi.HEADERS[name])


def breaks(interface, name="kernweld"):
    return abi.breaks(interface, abi.recorded_interface(name))


def edited(interface, *edits):
    headers = interface.headers
    for pattern, replacement in edits:
        headers, count = re.subn(pattern, replacement, headers, count=1)
        assert count == 1
    return interface._replace(headers=headers)


@pytest.mark.parametrize("name", abi.HEADERS)
def test_no_program_breaks(name):
    account = breaks(built(name), name)
    assert not account, account


NEW_OPTION = (r"} kw_search_options;", r"int64_t added; \g<0>")


def test_additions_pass():
    grown = edited(built("kernweld"), NEW_OPTION, (r"KW_OK = 0,", r"\g<0> KW_ADDED = 99,"))
    assert not breaks(grown._replace(symbols=[*grown.symbols, "kw_added"]))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ((r"double max_distance;", r"int64_t inserted; \g<0>"), "max_distance"),
        ((r"double max_distance;", "int64_t max_distance;"), "max_distance"),
        ((r"double max_distance;", ""), "max_distance"),
        ((r"} kw_coop_layer;", r"int64_t added; \g<0>"), "kw_coop_layer"),
        ((r"kw_version\(void\)", "kw_version(int32_t part)"), "kw_version"),
        ((r"KW_F32 = 1", "KW_F32 = 99"), "KW_F32"),
    ],
)
def test_changes_fail_even_beside_a_new_option(edit, named):
    assert named in breaks(edited(built("kernweld"), NEW_OPTION, edit))


def test_a_changed_layout_of_hmlp_fails():
    assert "powe" in breaks(edited(built("hmlp"), ("T powe = 1;", "")), "hmlp")


def test_a_removal_fails():
    whole = built("kernweld")
    assert "kw_knn" in breaks(whole._replace(symbols=[s for s in whole.symbols if s != "kw_knn"]))


def test_another_soname_fails():
    assert "SONAME" in breaks(built("kernweld")._replace(soname="libkernweld.so.1"))
