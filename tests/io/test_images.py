import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from bipole.errors import UserError
from bipole.io.images import as_image, list_images, read_image, to_grey

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(0, 2**16, (6, 9, 4), dtype=np.uint16)


def pixels(source):
    return as_image(source)[0].permute(1, 2, 0).squeeze(2).numpy()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def deep_png(path, values, orientation=1):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [(b"IHDR", header), (b"eXIf", exif(orientation).tobytes()[6:])]
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*c) for c in chunks))
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_at_either_depth(tmp_path, orientation):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif(orientation))
    shallow = pixels(tmp_path / "a.png")
    assert shallow.shape == ((6, 9, 3) if orientation < 5 else (9, 6, 3))
    deep = pixels(deep_png(tmp_path / "b.png", RGB.astype(np.uint16) * 257, orientation))
    np.testing.assert_allclose(deep, shallow, atol=1e-6)
    if orientation == 6:
        np.testing.assert_allclose(shallow * 255, np.rot90(RGB, -1), atol=1e-4)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("CMYK", "tif"), ("CMYK", "jpg"), ("P", "png"), ("P", "gif"), ("L", "jpg"), ("1", "png")],
)
def test_modes_look_as_in_a_viewer(tmp_path, mode, suffix):
    colours = np.zeros((16, 32, 3), np.uint8)
    colours[:, 16:] = (255, 0, 0) if mode in ("CMYK", "P") else 255
    Image.fromarray(colours).convert(mode).save(tmp_path / f"a.{suffix}", quality=100)
    expected = colours if mode in ("CMYK", "P") else colours[..., 0]
    np.testing.assert_allclose(pixels(tmp_path / f"a.{suffix}"), expected / 255, atol=0.02)


def test_transparent_parts_show_white(tmp_path):
    Image.fromarray(np.dstack([RGB, np.full((6, 9), 51, np.uint8)])).save(tmp_path / "a.png")
    np.testing.assert_allclose(pixels(tmp_path / "a.png"), 0.2 * RGB / 255 + 0.8, atol=1e-6)
    Image.new("P", (3, 2)).save(tmp_path / "b.png", transparency=0)
    assert pixels(tmp_path / "b.png").min() == 1


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_keep_their_depth(tmp_path, channels):
    expected = DEEP[..., :channels] / 65535
    if channels % 2 == 0:
        expected = expected[..., :-1] * expected[..., -1:] + 1 - expected[..., -1:]
    found = read_image(deep_png(tmp_path / "a.png", DEEP[..., :channels]))[0].permute(1, 2, 0)
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), atol=1e-6)


@pytest.mark.parametrize(("magic", "channels"), [(b"P5", 1), (b"P6", 3)])
def test_sixteen_bit_netpbm_keeps_its_depth(tmp_path, magic, channels):
    values = DEEP[..., :channels]
    (tmp_path / "a.pnm").write_bytes(magic + b" 9 6 65535\n" + values.astype(">u2").tobytes())
    np.testing.assert_allclose(pixels(tmp_path / "a.pnm"), values.squeeze() / 65535, atol=1e-6)


def test_arrays_and_tensors_of_any_usual_form_agree():
    expected = torch.tensor(RGB).permute(2, 0, 1)[None] / 255
    forms = [
        RGB,
        RGB / 255,
        RGB.astype(int),
        RGB[None],
        RGB.transpose(2, 0, 1),
        RGB[::-1].copy()[::-1],
    ]
    forms += [(RGB.astype(np.uint16) * 257).astype(">u2"), Image.fromarray(RGB)]
    for form in [*forms, torch.tensor(RGB), expected[0], expected.double()]:
        torch.testing.assert_close(as_image(form), expected)
    assert as_image(RGB[..., 0] > 9).shape == to_grey(expected).shape == (1, 1, 6, 9)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (RGB.astype(float), "scale them to 0..1"),
        (np.zeros((0, 4)), "empty"),
        (np.zeros((7, 8, 9)), "not an image"),
        (np.array([["a"]]), "real numbers"),
    ],
)
def test_bad_arrays_name_their_cause(array, cause):
    with pytest.raises(UserError, match=cause):
        as_image(array)


def test_bad_files_are_named(tmp_path):
    whole = deep_png(tmp_path / "whole.png", DEEP).read_bytes()
    Image.fromarray(RGB).save(tmp_path / "a.png")
    contents = [b"", b"text", whole[:200], (tmp_path / "a.png").read_bytes()[:100]]
    for content in [*contents, b"P5 13000 13000 255\n"]:
        (tmp_path / "bad.png").write_bytes(content)
        with pytest.raises(UserError, match=r"bad\.png"):
            read_image(tmp_path / "bad.png")


def test_folders_list_their_images_in_natural_order(tmp_path):
    with pytest.raises(UserError, match="holds no images"):
        list_images(tmp_path)
    for name in ("10.png", "2.PNG", "1.jpg", "._1.jpg", "Thumbs.db"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["1.jpg", "2.PNG", "10.png"]


def test_real_files(data):
    images = {path.name: read_image(path) for path in list_images(data / "images")}
    assert len(images) == 11
    for twin in ("hopper_orientation_6.jpg", "hopper.webp"):
        assert (images[twin] - images["hopper.jpg"]).abs().mean() < 0.03
    assert len(images["16_bit_binary.pgm"].unique()) > 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_damaged_tags_do_not_stop_a_read(tmp_path, suffix):
    tags = exif(6)
    tags[0x010E] = "caf?? au lait"
    latin = tags.tobytes().replace(b"??", b"\xe9\xff")
    for content, shape in ((latin, (9, 6, 3)), (b"Exif\0\0no tags at all", (6, 9, 3))):
        Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", exif=content)
        assert pixels(tmp_path / f"a.{suffix}").shape == shape


def test_a_damaged_colour_profile_does_not_stop_a_read(tmp_path):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "a.jpg", icc_profile=b"damaged")
    np.testing.assert_allclose(pixels(tmp_path / "a.jpg")[0, 0], (1, 0, 0), atol=0.02)
