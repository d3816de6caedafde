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
from delegation_lab.models.data.calibration import sample_folder
from delegation_lab.models.data.images import EXTENSIONS, Preprocessing, open_image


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
        assert array.flags.c_contiguous
        assert array.dtype == np.float32
        np.testing.assert_allclose(array[0], oracle(photo).numpy(), atol=1e-5)


def test_files_as_people_save_them(cat, tmp_path):
    grey, exif = cat.convert("L"), Image.Exif()
    exif[0x0112] = 6
    forms = {
        "alpha.PNG": (cat.convert("RGBA"), {}, cat),
        "grey.png": (grey, {}, grey),
        "deep.png": (Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}, grey),
        "print.JPG": (cat.convert("CMYK"), {"quality": 100}, cat),
        "téléphone 1.jpeg": (cat.rotate(90, expand=True), {"exif": exif, "quality": 100}, cat),
        "clear.png": (Image.new("RGBA", (4, 4)), {}, Image.new("RGB", (4, 4), "white")),
    }
    for name, (saved, options, expected) in forms.items():
        saved.save(tmp_path / name, **options)
        difference = np.asarray(open_image(tmp_path / name), float) - np.asarray(expected.convert("RGB"))
        assert np.abs(difference).mean() < 2, name
    assert len(sample_folder(tmp_path, 100, EXTENSIONS, "image")) == len(forms)


def test_sampling_spans_subfolders_and_ignores_strays(tmp_path):
    for folder, count in {"a": 30, "b": 30, "c/deep": 2}.items():
        (tmp_path / folder).mkdir(parents=True)
        for number in range(count):
            (tmp_path / folder / f"{number}.jpg").touch()
    clean = sample_folder(tmp_path, 10, EXTENSIONS, "image")
    assert Counter(path.parent.name for path in clean) == {"a": 4, "b": 4, "deep": 2}
    for stray in ["a/Thumbs.db", "a/._1.jpg", "notes.txt", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg"]:
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert sample_folder(tmp_path, 10, EXTENSIONS, "image") == clean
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
    assert np.array_equal(first, second)
    assert len({x.tobytes() for x in first}) == 7
    assert not set(photos.FOR_CALIBRATION.values()) & set(photos.HELD_OUT.values())


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_an_image_that_does_not_say_what_white_is_is_refused(cat, tmp_path, dtype):
    Image.fromarray(np.asarray(cat.convert("L"), dtype)).save(tmp_path / "depth.tif")
    with pytest.raises(LabError, match="which values are black and white. Save it with 8 or 16 bits"):
        open_image(tmp_path / "depth.tif")


def stated(shape, **options):
    return models.custom(nn.Identity(), torch.zeros(shape), **options).image.preprocessing()


@pytest.mark.parametrize("size", [(320, 96), (96, 320), (50, 49), (8, 8)])
def test_an_image_of_the_models_size_is_left_alone(cat, size):
    steps = stated((1, 3, *size[::-1]), mean=0, std=1)
    assert np.array_equal(steps.array(steps.crop(cat.resize(size)))[0], transforms.ToTensor()(cat.resize(size)))


def test_what_is_stated_is_what_is_done():
    assert stated((1, 3, 224, 224), preprocess="ImageNet") == Preprocessing()
    assert stated((1, 3, 32, 32), mean=0.5, std=[1, 2, 3], resize=40) == Preprocessing(
        (1, 3, 32, 32), 40, (0.5, 0.5, 0.5), (1, 2, 3)
    )


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 3, 8, 8), {}, "--mean 0 --std 1 for pixels from 0 to 1.*--preprocess imagenet"),
        ((1, 3, 8, 8), {"mean": 0}, "both --mean and --std"),
        ((1, 3, 8, 8), {"resize": 9}, "both --mean and --std"),
        ((1, 3, 8, 8), {"mean": [0, 0], "std": 1}, "one number, or 3"),
        ((1, 3, 8, 8), {"mean": 0, "std": 0}, "above zero"),
        ((1, 3, 8, 8), {"mean": float("nan"), "std": 1}, "finite"),
        ((1, 3, 8, 8), {"mean": 0, "std": 1, "resize": 4}, "at least that size"),
        ((1, 1, 8, 8), {"preprocess": "imagenet"}, "takes grey"),
        ((1, 8), {"mean": 0, "std": 1}, "are for images"),
    ],
)
def test_nothing_is_guessed(shape, options, message):
    with pytest.raises(LabError, match=message):
        stated(shape, **options)
