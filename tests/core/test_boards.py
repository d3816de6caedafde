"""A user's own Vela configuration, Vela's options, and what has to fit in SRAM."""

import csv
import json
import random
from pathlib import Path

import pytest
from support import python, write_model_file

import delegation_lab as lab
from delegation_lab import LabError, Target, models, views

U55 = "ethos-u55-128"
INI = """; Our board
[System_Config.Family]
core_clock=400e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
OffChipFlash_clock_scale=0.125
OffChipFlash_read_latency=64

[System_Config.Rev_B]
inherit=System_Config.Family
core_clock=160e6

[Memory_Mode.Ours]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
"""


def ini(folder, text=INI):
    (path := folder / "my board é.INI").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.mark.parametrize(
    ("options", "flags"),
    [({"optimise": "size"}, ["--optimise=Size"]), ({"arena_cache_size": 3000}, ["--arena-cache-size=3000"])],
)
@pytest.mark.slow
def test_the_figures_are_velas_own(options, flags, tmp_path):
    report = lab.build(models.small(), Target(U55, "Rev_B", vela_ini=ini(tmp_path)), **options)
    (clean := tmp_path / "clean.ini").write_text(INI.replace("Rev_B", "Ethos_U55_B"))
    system = [f"--accelerator-config={U55}", f"--config={clean}", "--system-config=Ethos_U55_B", "--memory-mode=Ours"]
    tosa = Path(report.pte_path).parent / "region_1/region.tosa"
    assert python("-m", "ethosu.vela", *system, *flags, "--output-format=raw", tosa, cwd=tmp_path).returncode == 0
    (theirs,) = csv.DictReader(next(tmp_path.glob("output/*summary*.csv")).read_text().splitlines())
    assert (report.cycles, report.sram_needed_kib) == (
        round(float(theirs["cycles_total"])),
        float(theirs["sram_memory_used"]),
    )
    assert report.cpu_mhz == 160
    assert report.provenance.vela_ini == "my board é.INI"
    assert report.provenance.vela_options


@pytest.mark.slow
def test_an_edit_of_the_file_counts_and_a_comment_does_not(tmp_path):
    def swept(text):
        return lab.sweep(models.small(), Target(U55, "Rev_B", vela_ini=ini(tmp_path, text)))[0]

    first, slower = swept(INI), swept(INI.replace("0.125", "0.01"))
    assert swept(INI + "; more\n").provenance.key == first.provenance.key
    assert slower.cycles > first.cycles


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("Rev_B", "Rev_C"), "Unknown system configuration `Rev_B`.*Rev_C"),
        (("160e6", "160 MHz"), r"\[System_Config.Rev_B\] has `core_clock=160 MHz`"),
        (("=OffChipFlash", "=Flash"), "Choose one of: Sram, Dram"),
        (("=System_Config.Family", "=Family"), "no such section"),
        (("=System_Config.Family", "=System_Config.Rev_B"), "inherits from itself"),
        (("read_latency", "read_latensy"), "Did you mean `OffChipFlash_read_latency`"),
        (("arena_mem_area=Axi0", ""), "lacks `arena_mem_area`"),
        (("[Memory_Mode.Ours]", "[Ours]"), r"no \[Memory_Mode.NAME\]"),
        (("; Our board", "Our board"), "not a Vela configuration"),
    ],
)
def test_a_bad_file_is_named_before_any_work(edit, message, tmp_path):
    with pytest.raises(LabError, match=message):
        Target(U55, "Rev_B", vela_ini=ini(tmp_path, INI.replace(*edit)))


def test_any_damage_gives_a_target_or_a_plain_error(tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        at = rng.randrange(len(INI))
        text = INI[:at] + rng.choice(["", "=", "[", "\n", "%", " ", "-", "é", "\n "]) + INI[at + rng.randint(0, 6) :]
        try:
            assert Target(U55, "Rev_B", vela_ini=ini(tmp_path, text)).clock_hz > 0
        except LabError:
            refused += 1
    assert 50 < refused < 300


@pytest.mark.slow
def test_velas_options_are_axes_of_a_sweep(command, tmp_path):
    axes = ["--optimise", "performance", "SIZE", "--arena-cache-size", 2000, 90000]
    points = [
        point["provenance"] for point in json.loads(command("sweep", write_model_file(tmp_path), *axes, "--json")[1])
    ]
    assert [(p["optimise"], p["arena_cache_size"]) for p in points] == [
        (aim, size) for aim in ("performance", "size") for size in (2000, 90000)
    ]
    assert len({point["key"] for point in points}) == 4


@pytest.mark.slow
def test_the_runtimes_tensors_count_only_where_there_is_no_dram():
    without, with_dram = lab.build(models.small(), U55), lab.build(models.small())
    assert (
        without.sram_total_kib == without.sram_needed_kib + without.planned_bytes / 1024 > without.sram_needed_kib + 5
    )
    assert with_dram.sram_total_kib == with_dram.sram_needed_kib
    budget = max(without.sram_needed_kib, with_dram.sram_needed_kib) + 1
    assert views.sram_fit(without, with_dram, budget_kib=budget).frame["Fits"].tolist() == ["no", "yes"]


def swept(folder, text, system="Rev_B", **options):
    return lab.sweep(models.small(), Target(U55, system, vela_ini=ini(folder, text)), **options)[0]


@pytest.mark.slow
def test_a_system_gets_its_npus_bus_whatever_its_name(tmp_path):
    slow_flash = INI.replace("0.125", "0.001")
    plain = lab.build(models.small(), Target(U55, "Rev_B", vela_ini=ini(tmp_path, slow_flash)))
    assert plain.cycles == swept(tmp_path, slow_flash.replace("Rev_B", "Ethos_U55_B"), "Ethos_U55_B").cycles
    assert (plain.provenance.system_config, "bus width" in plain.provenance.notes[0]) == ("Rev_B", True)
    assert "bus-width" not in [found.id for found in (*plain.findings, *lab.check(plain.pte_path).findings)]


def test_only_a_mode_that_was_not_asked_for_gives_way_to_the_files_own(tmp_path):
    assert Target(U55, "Rev_B", vela_ini=ini(tmp_path)).memory_mode == "Ours"
    with pytest.raises(LabError, match="Unknown memory mode `Shared_Sram`.*Ours"):
        Target(U55, "Rev_B", "Shared_Sram", vela_ini=ini(tmp_path))


@pytest.mark.slow
def test_what_a_file_calls_the_second_port_hides_nothing_from_the_sram_total(tmp_path):
    flash, dram = swept(tmp_path, INI), swept(tmp_path, INI.replace("OffChipFlash", "Dram"))
    assert dram.sram_parts_kib["the runtime's tensors"] == flash.sram_parts_kib["the runtime's tensors"] > 5
    as_quick = INI.replace("OffChipFlash_read_latency=64", "").replace("0.125", "1.0").replace("OffChip", "OnChip")
    both = swept(tmp_path, as_quick)
    assert both.sram_parts_kib["the weights"] > 1 > flash.sram_parts_kib["the weights"]
    assert "counted as SRAM" in both.provenance.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "message", "remedy"),
    [
        (("160e6", "160"), "Did you mean MHz. Then write `160e6`", ("=160\n", "=160e6\n")),
        (("Sram_clock_scale=1.0", ""), "Add `Sram_clock_scale=`", ("axi0_port", "Sram_clock_scale=1\naxi0_port")),
        (("=OffChipFlash", "=Sram"), "all three areas are on one port", ("const_mem_area=Axi1", "const_mem_area=Axi0")),
        (("arena_mem_area=Axi0", "arena_mem_area=Axi1"), "read-only", ("arena_mem_area=Axi1", "arena_mem_area=Axi0")),
    ],
)
def test_what_vela_would_refuse_is_refused_first_with_a_remedy_that_works(edit, message, remedy, tmp_path):
    with pytest.raises(LabError, match=message):
        Target(U55, "Rev_B", vela_ini=ini(tmp_path, INI.replace(*edit)))
    assert swept(tmp_path, INI.replace(*edit).replace(*remedy)).cycles


def test_a_comment_saved_on_windows(tmp_path):
    (tmp_path / "a.ini").write_text(f"; 5 µs\n{INI}", encoding="cp1252")
    assert (
        Target(U55, "Rev_B", vela_ini=tmp_path / "a.ini").sections
        == Target(U55, "Rev_B", vela_ini=ini(tmp_path)).sections
    )
