"""model.c and model.h, compiled with warnings as errors, and asked for their bytes."""

import subprocess

import numpy as np
import pytest
import torch
from support import image, python, wired

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.children import Child
from delegation_lab.exercises.compiler import compile_c
from delegation_lab.views import page

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
MAIN = r"""
#include <stdio.h>
#include "model.h"
#include "model.h"
static void save(const char *name, const unsigned char *data, size_t size) {
    FILE *file = fopen(name, "wb");
    if ((uintptr_t)data % 16 == 0) fwrite(data, 1, size, file);
    fclose(file);
}
int main(void) {
    const int shape[] = MODEL_INPUT_0_SHAPE;
    save("program", model_pte, MODEL_PTE_BYTES);
    save("input", model_test_input_0, MODEL_INPUT_0_BYTES);
    save("output", model_expected_output_0, MODEL_OUTPUT_0_BYTES);
    printf("%d %d %d %d %d %d %.9g", MODEL_SCRATCH_BYTES, MODEL_FAST_SCRATCH_BYTES, MODEL_PLANNED_BYTES,
        (int)sizeof(MODEL_INPUT_0_TYPE), shape[MODEL_INPUT_0_RANK - 1], 0-MODEL_INPUT_0_ZERO_POINT,
        MODEL_INPUT_0_SCALE);
    return 0;
}
"""
AS_THE_BACKEND = r"""
#include <stdio.h>
#include "model.h"
__attribute__((weak)) unsigned char *ethosu_fast_scratch = NULL;
__attribute__((weak)) size_t ethosu_fast_scratch_size = 0;
int main(void) {
    uintptr_t starts = (uintptr_t)ethosu_fast_scratch | (uintptr_t)model_scratch_pool | (uintptr_t)model_planned_pool;
    printf("%d %zu %d", ethosu_fast_scratch == model_fast_scratch, ethosu_fast_scratch_size, (int)(starts % 16));
    return 0;
}
"""
pytestmark = pytest.mark.slow


def test_a_u55s_bundle_compiles_and_holds_the_right_bytes(tmp_path):
    model = wired(lambda m, x: m.a(x), name='*/ "naïve" ??/\n#error \\')
    run = lab.run(model, None, "ethos-u55-128", int8_io=True)
    bundle, report, port = lab.fvp_bundle(run), run.report, run.report.inputs[0]
    assert not bundle.findings
    assert "FVP" not in (bundle.folder / "README.md").read_text()
    (tmp_path / "main.c").write_text(MAIN)
    sources = ("main.c", bundle.folder / "model.c", "-I", bundle.folder)
    done = python("-m", "ziglang", "cc", "-std=c99", *STRICT, *sources, "-o", "main", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    *whole, scale = subprocess.check_output([tmp_path / "main"], cwd=tmp_path).split()
    assert list(map(int, whole)) == [report.scratch_bytes, 0, report.planned_bytes, 1, 8, -port.zero_point]
    assert np.float32(float(scale)) == np.float32(port.scale)
    assert (tmp_path / "program").read_bytes() == (bundle.folder / "model.pte").read_bytes()
    assert (tmp_path / "input").read_bytes() == port.stored(run.inputs[0]).tobytes()
    assert (tmp_path / "output").read_bytes() == report.outputs[0].stored(run.outputs[0]).tobytes()
    assert lab.check(bundle.folder / "model.c").pte_bytes == report.pte_bytes


def test_scalars_booleans_and_indices_compile_for_a_cortex_m(tmp_path):
    model = wired(lambda m, x, gain: (m.a(x).argmax(1), gain > 0, gain * 2), image(), torch.tensor(0.5))
    folder = lab.fvp_bundle(lab.run(model, None, "ethos-u65-256")).folder
    uses = "const int shape[] = MODEL_INPUT_1_SHAPE; MODEL_OUTPUT_0_TYPE index; MODEL_OUTPUT_1_TYPE flag;"
    (folder / "use.c").write_text(f'#include "model.h"\n{uses}\n')
    compile_c(folder / "use.c", tmp_path / "model.elf", "model.c", *STRICT, child=Child("The compiler", 600))
    assert (folder / "model.pte").read_bytes() in (tmp_path / "model.elf").read_bytes()


def test_a_dedicated_mode_names_its_fast_scratch_and_lower_prints_the_sizes():
    run = lab.run(models.small(), None, lab.Target(memory_mode="Dedicated_Sram_384KB"))
    folder, report = lab.fvp_bundle(run).folder, run.report
    assert report.fast_scratch_bytes
    assert "-DNPU_REGIONCFG_1=3 -DNPU_REGIONCFG_2=0" in (folder / "README.md").read_text()
    (folder / "main.c").write_text(AS_THE_BACKEND)
    done = python("-m", "ziglang", "cc", "-std=c99", *STRICT, "main.c", "model.c", "-o", "main", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert subprocess.check_output([folder / "main"]).split() == [b"1", b"%d" % report.fast_scratch_bytes, b"0"]
    assert f"MODEL_FAST_SCRATCH_BYTES {report.fast_scratch_bytes} " in (folder / "model.h").read_text()
    sizes = f"{report.scratch_bytes:,} bytes of NPU scratch, {report.fast_scratch_bytes:,} of fast scratch"
    assert f"{sizes}, {report.planned_bytes:,} of the runtime's tensors" in page.as_text(report, brief=True)


def test_anybodys_program_is_bundled_with_room_for_its_sorting(command, tmp_path):
    report = lab.build(wired(lambda m, x: m.a(x).flatten(1).topk(3)[0]), "ethos-u55-128")
    assert report.scratch_bytes < 16 * 512
    status, out, _ = command("bundle", report.pte_path, "--out", tmp_path / "firmware")
    (folder,) = (tmp_path / "firmware").iterdir()
    assert status == 0
    assert "its numbers were not checked" in out
    assert f"MODEL_SCRATCH_BYTES {16 * 512} " in (folder / "model.h").read_text()
    assert command("compare-output", folder, folder / "expected-0.bin")[0] == 0


def test_the_firmware_gets_the_preprocessing_and_the_labels(tmp_path):
    names = ['a "b" \\', "??/", "*/ é\n1", "%s", "李", "e", "f", "g"]
    model = wired(lambda m, x: m.a(x).mean((2, 3)))
    folder = lab.fvp_bundle(lab.run(model, mean=[0.5, 0, 1], std=1e-5, resize=10, labels=names)).folder
    (tmp_path / "main.c").write_text(r"""
#include <stdio.h>
#include "model.h"
int main(void) {
    const float mean[] = MODEL_IMAGE_MEAN, std[] = MODEL_IMAGE_STD;
    printf("%g %g %d", mean[0], std[2], MODEL_IMAGE_RESIZE);
    for (int n = 0; n < MODEL_LABEL_COUNT; n++) printf("|%s", model_labels[n]);
    return 0;
}
""")
    sources = ("main.c", folder / "model.c", "-I", folder)
    done = python("-m", "ziglang", "cc", "-std=c99", *STRICT, *sources, "-o", "main", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert subprocess.check_output([tmp_path / "main"]).decode().split("|") == ["0.5 1e-05 10", *names]
