"""Whatever passes the check decodes in TensorFlow, and looks as it should."""

import io
import random
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from pack_support import picture, saved
from tfdyno.datasets.pack.image_files import BadImage, check

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")
PICTURE = picture(9)
GREY = PICTURE.convert("L")
JPEG, PNG = saved(PICTURE, "JPEG", quality=95), saved(PICTURE, "PNG")
KEPT = {
    "JPEG": JPEG,
    "with a trailer": JPEG + b"video",
    "progressive": saved(PICTURE, "JPEG", progressive=True),
    "grey JPEG": saved(GREY, "JPEG"),
    "of a phone": saved(PICTURE, "MPO", save_all=True, append_images=[GREY]),
    "damaged EXIF": saved(PICTURE, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    "PNG": PNG,
    "alpha": saved(PICTURE.convert("RGBA"), "PNG"),
    "palette": saved(PICTURE.convert("P"), "PNG"),
    "one bit": saved(PICTURE.convert("1"), "PNG"),
}
SIXTEEN = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
CONVERTED = [
    ("WEBP", saved(PICTURE, "WEBP", quality=95), PICTURE, 3),
    ("WEBP", saved(PICTURE, "WEBP", lossless=True), PICTURE, 0),
    ("TIFF", saved(PICTURE, "TIFF", compression="tiff_lzw"), PICTURE, 0),
    ("TIFF", saved(SIXTEEN, "TIFF"), GREY, 0),
    ("TIFF", saved(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"), GREY, 0),
    ("BMP", saved(PICTURE, "BMP"), PICTURE, 0),
    ("GIF", saved(GREY, "GIF", save_all=True, append_images=[GREY.rotate(90)]), GREY, 0),
    ("CMYK", saved(PICTURE.convert("CMYK"), "JPEG", quality=95), PICTURE, 2),
    ("16 bits", saved(SIXTEEN, "PNG"), GREY, 0),
    ("irregular JPEG", JPEG[:-2] + b"sixteen more bytes" + JPEG[-2:], PICTURE, 3),
]


def decoded(tf, content):
    return tf.io.decode_image(content, channels=3, expand_animations=False).numpy()


def distance(pixels, image):
    assert pixels.shape == (image.height, image.width, 3)
    return np.abs(pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


def chunk(name, data):
    return len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)


def png_of(width, height, rows, interlace=0):
    header = width.to_bytes(4) + height.to_bytes(4) + bytes([8, 0, 0, 0, interlace])
    return PNG[:8] + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + PNG[-12:]


@pytest.mark.parametrize("kind", KEPT)
def test_a_good_file_keeps_its_bytes(tf, kind):
    assert check(KEPT[kind]) == check(KEPT[kind], side=32) == (KEPT[kind], "")
    assert decoded(tf, KEPT[kind]).shape == (32, 48, 3)


def test_an_interlaced_png_is_kept(tf):
    content = png_of(2, 2, b"\0\1" + b"\0\2" + b"\0\3\4", interlace=1)
    assert check(content).content == content
    assert decoded(tf, content)[..., 0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(("reason", "content", "shown", "loss"), CONVERTED, ids=range(10))
def test_what_tensorflow_would_refuse_or_misread_is_converted(tf, reason, content, shown, loss):
    checked = check(content)
    assert checked.reason == reason
    assert checked.content.startswith((JPEG[:3], PNG[:8]))
    assert distance(decoded(tf, checked.content), shown) <= loss


def test_a_phones_heic_is_converted(tf):
    pillow_heif.from_pillow(PICTURE).save(file := io.BytesIO(), quality=95)
    assert distance(decoded(tf, check(file.getvalue()).content), PICTURE) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_every_orientation_comes_out_upright(tf, kind):
    for orientation in range(1, 9):
        (exif := Image.Exif())[274] = orientation
        content = saved(PICTURE, kind, exif=exif)
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        assert distance(decoded(tf, check(content).content), upright) < 4
        half = upright.resize((upright.width // 2, upright.height // 2))
        assert distance(decoded(tf, check(content, side=16).content), half) < 8


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "side", "expected"),
    [((500, 375), 224, (299, 224)), ((90, 700), 10, (10, 78)), ((801, 800), 49, (49, 49))],
)
def test_resizing_keeps_the_proportions_and_averages_fine_stripes(tf, kind, size, side, expected):
    stripes = Image.fromarray(np.tile(np.arange(size[0]) % 2 * 255, (size[1], 1)).astype(np.uint8))
    pixels = decoded(tf, check(saved(stripes.convert("RGB"), kind), side).content)
    assert pixels.shape[1::-1] == expected
    assert np.abs(pixels[:, 1:-1].astype(int) - 128).max() < 25


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>404</html>", "is not an image"),
        (JPEG[:-40], "truncated"),
        (JPEG[:-2], "truncated"),
        (JPEG[:-100] + JPEG[-2:], "truncated"),  # which Pillow fills with grey
        (saved(PICTURE.convert("CMYK"), "JPEG")[:-100] + JPEG[-2:], "truncated"),
        (saved(Image.new("F", (2, 2), 256), "TIFF"), "not from 0 to 1"),
        (PNG[:-12], "truncated"),
        (PNG[:-20] + bytes([PNG[-20] ^ 1]) + PNG[-19:], "checksum"),
        (png_of(4, 4, bytes(15)), "rows are missing"),
        (png_of(60_000, 60_000, b""), "too large"),
        (png_of(70_000, 1, bytes(70_001)), "too large"),
        (JPEG.replace(b"\x08\x00\x20\x00\x30", b"\x08\xea\x60\xea\x60"), "60,000 × 60,000"),
        (saved(PICTURE, "WEBP")[:-30], "damaged"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(BadImage, match=cause):
        check(content)


def test_no_damaged_file_that_passes_is_refused_by_tensorflow(tf):
    chance, passed = random.Random(0), 0
    for _ in range(1500):
        content = bytearray(chance.choice(list(KEPT.values())))
        place = chance.randrange(len(content))
        content[place : place + chance.choice((0, 1, 1, 40))] = chance.randbytes(
            chance.randrange(3)
        )
        start = 8
        while content[1:4] == b"PNG" and start + 12 <= len(content):  # with the checksums mended
            end = start + 12 + int.from_bytes(content[start : start + 4])
            content[end - 4 : end] = zlib.crc32(content[start + 4 : end - 4]).to_bytes(4)
            start = end
        try:
            checked = check(bytes(content))
        except BadImage:
            continue
        passed += decoded(tf, checked.content).shape[2] == 3
    assert 300 < passed < 1200
