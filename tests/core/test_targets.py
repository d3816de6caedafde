import pytest

import delegation_lab as lab
from delegation_lab import LabError, Target, models
from delegation_lab.core import targets
from delegation_lab.toolchain import vela


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ethos-u85-265"], "Did you mean `ethos-u85-256`"),
        (["ethos-u85-256", "Ethos_U55_High_End_Embedded"], "describes an Ethos-U55 system.*Ethos_U85_SYS_DRAM_Mid"),
        (["ethos-u55-128", "Nonsense"], "Unknown system configuration.*Ethos_U55_Deep_Embedded"),
        (["ethos-u85-256", "", "Fast"], "Unknown memory mode.*Shared_Sram"),
        (["ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Dedicated_Sram"], "read-only flash.*Sram_Only, Shared_Sram"),
        (["ethos-u55-64", "", "Dedicated_Sram_384KB"], "read-only flash"),
    ],
)
def test_a_bad_target_names_the_remedy(arguments, message):
    with pytest.raises(LabError, match=message):
        Target(*arguments)


@pytest.mark.thorough
def test_every_npu_compiles_and_a_sweep_gives_a_full_builds_figures():
    # Each differs from the build that its family's sweep starts from in every setting.
    unusual = [
        Target("ethos-u55-32", "Ethos_U55_Deep_Embedded", "Sram_Only"),
        Target("ethos-u65-512", "Ethos_U65_Mid_End", "Dedicated_Sram"),
        Target("ethos-u85-512", "Ethos_U85_SYS_DRAM_Low", "Dedicated_Sram_256KB"),
    ]
    chips = [*map(Target, targets.NPUS), Target("ethos-u85-128", "Ethos_U85_SYS_Flash_High", "Sram_Only"), *unusual]
    model = models.small("lrn")
    points = lab.sweep(model, chips)
    for chip, point in zip(chips, points, strict=True):
        assert (point.delegate_call_sites, point.provenance.target, point.pte_path) == (2, chip.npu, None)
        if chip in unusual:
            full = lab.build(model, chip)
            assert full.provenance.target == chip.npu
            assert (point.regions, point.cpu_ops, point.planned_bytes) == (
                full.regions,
                full.cpu_ops,
                full.planned_bytes,
            )
    assert len({point.cycles for point in points}) > 5
    assert points[0].regions[0].flash_traffic_bytes > 0 == points[0].dram_traffic_bytes


@pytest.mark.slow
def test_a_sweep_lowers_once(empty_cache):
    stages = []
    lab.sweep(models.small(), ["ethos-u85-128", "ethos-u85-512", "ethos-u85-1024"], progress=stages.append)
    assert sum("Lowering" in stage for stage in stages) == 1


def test_sram_only_counts_the_weights():
    shared, only = lab.sweep(models.small("lrn"), [Target(), Target(memory_mode="Sram_Only")])
    assert shared.sram_needed_kib == max(region.sram_kib for region in shared.regions)
    assert only.sram_needed_kib == shared.sram_needed_kib + sum(region.flash_kib for region in only.regions)
    assert only.sram_needed_kib > shared.sram_needed_kib


def test_a_vela_failure_is_a_plain_error(tmp_path):
    with pytest.raises(LabError, match="Vela could not compile a region.*It said: .+Try another"):
        vela.compile_region(b"this is not TOSA", Target(), tmp_path / "a región")
