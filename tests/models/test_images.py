import random
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import transforms

from delegation_lab import LabError, models
from delegation_lab.models.data import calibration, photos
from delegation_lab.models.data.images import Preprocessing, open_image, sample_folder


@pytest.fixture(scope="module")
def cat():
    return open_image(photos.HELD_OUT["cat"].path)


def test_preprocessing_equals_torchvisions_for_any_size(cat):
    rng, steps = random.Random(1), Preprocessing()
    oracle = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(steps.mean, steps.std),
        ]
    )
    for _ in range(25):
        photo = cat.resize((rng.randint(20, 700), rng.randint(20, 700)))
        array = steps.array(steps.crop(photo))
        assert array.flags.c_contiguous and array.dtype == np.float32
        np.testing.assert_allclose(array[0], oracle(photo).numpy(), atol=1e-5)


def test_files_as_people_save_them(cat, tmp_path):
    grey, exif = cat.convert("L"), Image.Exif()
    exif[0x0112] = 6
    forms = {
        "alpha.PNG": (cat.convert("RGBA"), {}, cat),
        "grey.png": (grey, {}, grey),
        "deep.png": (Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}, grey),
        "float.tif": (Image.fromarray(np.asarray(grey, np.float32) / 255), {}, grey),
        "float 255.TIFF": (Image.fromarray(np.asarray(grey, np.float32)), {}, grey),
        "int32.tif": (Image.fromarray(np.asarray(grey, np.int32)), {}, grey),
        "int32 of 16 bits.tif": (Image.fromarray(np.asarray(grey, np.int32) * 257), {}, grey),
        "int32 in full.tif": (Image.fromarray(np.asarray(grey, np.int32) << 23), {}, grey),
        "print.JPG": (cat.convert("CMYK"), {"quality": 100}, cat),
        "téléphone 1.jpeg": (cat.rotate(90, expand=True), {"exif": exif, "quality": 100}, cat),
        "clear.png": (Image.new("RGBA", (4, 4)), {}, Image.new("RGB", (4, 4), "white")),
    }
    for name, (saved, options, expected) in forms.items():
        saved.save(tmp_path / name, **options)
        difference = np.asarray(open_image(tmp_path / name), float) - np.asarray(expected.convert("RGB"))
        assert np.abs(difference).mean() < 2, name
    assert len(sample_folder(tmp_path, 100)) == len(forms)


def test_sampling_spans_subfolders_and_ignores_strays(tmp_path):
    for folder, count in {"a": 30, "b": 30, "c/deep": 2}.items():
        (tmp_path / folder).mkdir(parents=True)
        for number in range(count):
            (tmp_path / folder / f"{number}.jpg").touch()
    clean = sample_folder(tmp_path, 10)
    assert Counter(path.parent.name for path in clean) == {"a": 4, "b": 4, "deep": 2}
    for stray in ["a/Thumbs.db", "a/._1.jpg", "notes.txt", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg"]:
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert sample_folder(tmp_path, 10) == clean
    assert "Only 62 of the 100" in calibration.from_folder(tmp_path, Preprocessing(), 100).notes[0]
    assert calibration.from_folder(tmp_path, Preprocessing(), 62).notes == ()


def test_a_damaged_image_is_an_image_or_a_plain_error(cat, tmp_path):
    rng, errors = random.Random(2), 0
    for extension in ("png", "jpg", "gif", "bmp", "webp", "tif"):
        cat.resize((24, 24)).save(path := tmp_path / f"photo.{extension}")
        whole = path.read_bytes()
        for _ in range(25):
            cut = rng.randrange(len(whole))
            path.write_bytes(whole[:cut] + rng.choice([b"", rng.randbytes(4) + whole[cut + 4 :]]))
            try:
                assert open_image(path).mode == "RGB"
            except LabError as error:
                errors += 1
                assert path.name in str(error)
    assert errors > 30


def test_default_calibration_is_seeded_and_apart_from_the_test_photos():
    first, second = ([x for (x,) in calibration.from_photos(Preprocessing(), 7).load()] for _ in range(2))
    assert np.array_equal(first, second) and len({x.tobytes() for x in first}) == 7
    assert not set(photos.FOR_CALIBRATION.values()) & set(photos.HELD_OUT.values())


@pytest.mark.parametrize("scale", [-1, 1e9, np.nan])
def test_a_float_image_with_no_clear_white_is_refused(cat, tmp_path, scale):
    Image.fromarray(np.asarray(cat.convert("L"), np.float32) * np.float32(scale)).save(tmp_path / "depth.tif")
    with pytest.raises(LabError, match="not clear which are black and white"):
        open_image(tmp_path / "depth.tif")


@pytest.mark.parametrize("size", [(320, 96), (96, 320), (50, 49)])
def test_a_model_that_is_not_square_sees_all_of_a_photo_of_its_shape(cat, size):
    steps = models.custom(nn.Identity(), torch.zeros(1, 3, *size[::-1])).preprocessing
    assert np.array_equal(steps.crop(cat.resize(size)), cat.resize(size))
