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
    (clean := tmp_path / "clean.ini").write_text(INI)
    system = [f"--accelerator-config={U55}", f"--config={clean}", "--system-config=Rev_B", "--memory-mode=Ours"]
    tosa = Path(report.pte_path).parent / "region_1/region.tosa"
    assert python("-m", "ethosu.vela", *system, *flags, "--output-format=raw", tosa, cwd=tmp_path).returncode == 0
    (theirs,) = csv.DictReader(next(tmp_path.glob("output/*summary*.csv")).read_text().splitlines())
    assert (report.cycles, report.sram_needed_kib) == (
        round(float(theirs["cycles_total"])),
        float(theirs["sram_memory_used"]),
    )
    assert report.cpu_mhz == 160 and report.provenance.vela_ini == "my board é.INI" and report.provenance.vela_options


@pytest.mark.slow
def test_an_edit_of_the_file_counts_and_a_comment_does_not(tmp_path):
    def swept(text):
        return lab.sweep(models.small(), Target(U55, "Rev_B", vela_ini=ini(tmp_path, text)))[0]

    first, slower = swept(INI), swept(INI.replace("0.125", "0.01"))
    assert swept(INI + "; more\n").provenance.key == first.provenance.key and slower.cycles > first.cycles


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
