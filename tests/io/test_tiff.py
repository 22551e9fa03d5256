import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bipole.errors import UserError
from bipole.io.images import as_image, read_image
from bipole.io.video import Clip

DEEP = np.random.default_rng(0).integers(0, 2**16, (20, 37, 4), dtype=np.uint16)
RGB = (DEEP[..., :3] >> 8).astype(np.uint8)
GREY = RGB[..., 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def pixels(source):
    return as_image(source)[0].permute(1, 2, 0).squeeze(2).numpy()


def numbered(*shape):
    """Planes of 20 x 24 that are filled with their own number."""
    numbers = np.arange(np.prod(shape), dtype=np.uint8).reshape(*shape, 1, 1)
    return np.tile(numbers, (20, 24))


def numbers(path, stack=None):
    return [round(255 * float(frame.image.mean())) for frame in Clip(path, stack=stack)]


@given(
    st.sampled_from([np.uint8, np.uint16, np.uint32, np.float16, np.float32]),
    st.booleans(),
    st.fixed_dictionaries(
        {
            "tile": st.sampled_from([None, (16, 16)]),
            "compression": st.sampled_from([None, "lzw", "zlib", "packbits", "zstd"]),
            "bigtiff": st.booleans(),
            "byteorder": st.sampled_from("<>"),
        }
    ),
)
def test_every_layout_shows_the_same_picture(tmp_path_factory, kind, planar, layout):
    path = tmp_path_factory.mktemp("tiff") / "without a suffix"
    expected = DEEP[..., :3] / 65535
    values = (expected * (np.iinfo(kind).max if np.dtype(kind).kind == "u" else 1)).astype(kind)
    values, order = (values.transpose(2, 0, 1), "separate") if planar else (values, "contig")
    tifffile.imwrite(path, values, photometric="rgb", planarconfig=order, **layout)
    tolerance = {np.uint8: 4e-3, np.float16: 1e-3}.get(kind, 2e-5)
    np.testing.assert_allclose(pixels(path), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", name) for name in ("raw", "group3", "group4", "tiff_ccitt", "packbits")),
        *((mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")),
        *((mode, "tiff_lzw") for mode in ("P", "LA", "RGBA", "CMYK")),
        ("YCbCr", "raw"),
        ("LAB", "raw"),
    ],
)
def test_another_programs_files_show_their_picture(path, mode, compression):
    picture = Image.fromarray((DEEP[:3, :4] >> 8).astype(np.uint8)).resize((48, 32))
    picture = (picture if "A" in mode[-1] else picture.convert("RGB")).convert(mode)
    picture.save(
        path, compression=compression, **({"quality": 100} if compression == "jpeg" else {})
    )
    assert abs(pixels(path) - pixels(picture)).mean() < 0.01


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (GREY, {"photometric": "miniswhite"}, 1 - GREY / 255),
        (DEEP[..., 0], {"photometric": "miniswhite"}, 1 - DEEP[..., 0] / 65535),
        (GREY > 99, {"photometric": "miniswhite"}, GREY <= 99),
        (DEEP[..., 0] >> 4, {"bitspersample": 12}, (DEEP[..., 0] >> 4) / 4095),
        (GREY >> 4, {"bitspersample": 4}, (GREY >> 4) / 15),
        (
            GREY,
            {"colormap": DEEP.reshape(-1, 4)[:256, :3].T},
            DEEP.reshape(-1, 4)[GREY, :3] / 65535,
        ),
        (DEEP, {"photometric": "rgb", "extrasamples": ["unspecified"]}, DEEP[..., :3] / 65535),
    ],
)
def test_tags_say_what_the_samples_mean(path, values, options, expected):
    tifffile.imwrite(path, values, **options)
    np.testing.assert_allclose(pixels(path), expected, atol=1e-6)


def test_either_kind_of_alpha_shows_on_white(path):
    colour, alpha = np.split(DEEP / 65535, [3], -1)
    for kind, stored in (("unassalpha", colour), ("assocalpha", colour * alpha)):
        values = (np.dstack([stored, alpha]) * 65535).round().astype(np.uint16)
        tifffile.imwrite(path, values, photometric="rgb", extrasamples=[kind])
        np.testing.assert_allclose(pixels(path), colour * alpha + 1 - alpha, atol=1e-4)


@pytest.mark.parametrize("orientation", range(10))
def test_orientation_is_obeyed_and_tags_may_have_any_encoding(path, orientation, capsys):
    tags = [(274, "H", 1, orientation), (315, "s", 0, b"Ren\xe9 \x81\xff")]
    tifffile.imwrite(path, RGB, extratags=tags)
    picture = Image.fromarray(RGB)
    picture.getexif()[274] = orientation
    np.testing.assert_allclose(pixels(path), pixels(ImageOps.exif_transpose(picture)), atol=1e-6)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("kind", [np.int16, np.int32, np.float32])
def test_samples_without_a_range_are_stretched_alike_through_a_stack(path, kind):
    stack = np.tile(np.array([[[-100, 0]], [[100, 300]]], kind), (1, 20, 20))
    stack[0, 9, 9] = 30_000
    tifffile.imwrite(path, stack, photometric="minisblack")
    assert [frame.image[0, 0, 0, :2].tolist() for frame in Clip(path)] == [[0, 0.25], [0.5, 1]]


def test_thumbnails_and_pyramids_are_passed_over(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[:5, :5], subfiletype=1, metadata=None)
        for plane in numbered(3):
            file.write(plane, subifds=1, metadata=None)
            file.write(plane[::2, ::2], subfiletype=1, metadata=None)
    assert read_image(path).shape == (1, 1, 20, 24)
    assert numbers(path) == [0, 1, 2]


def test_pages_that_were_added_one_by_one_keep_their_order(path):
    for metadata in ({}, None):
        path.unlink(missing_ok=True)
        for n, plane in enumerate(numbered(5)):
            compression = "zlib" if n % 2 else None
            tifffile.imwrite(path, plane, append=True, compression=compression, metadata=metadata)
        assert numbers(path) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"finterval": 0.5}},
        {"imagej": True, "truncate": True, "metadata": {"finterval": 500, "tunit": "ms"}},
        {"ome": True, "compression": "lzw", "metadata": {"TimeIncrement": 0.5}},
    ],
)
def test_time_comes_from_the_metadata(path, options):
    def write(axes, *shape):
        metadata = options["metadata"] | {"axes": axes}
        tifffile.imwrite(path, numbered(*shape), **options | {"metadata": metadata})

    write("TYX", 5)
    assert numbers(path) == [0, 1, 2, 3, 4]
    assert [frame.time for frame in Clip(path)] == [0, 500, 1000, 1500, 2000]
    write("TZCYX", 3, 5, 2)
    with pytest.raises(UserError, match=r"time, 3.*slices, 5.*channels, 2.*--stack T,Z=0,C=0"):
        numbers(path)
    assert numbers(path, "Z=2,C=1") == [5, 15, 25]
    assert numbers(path, "z, t=1, c=0") == [10, 12, 14, 16, 18]
    for wrong in ("Z=5,C=0", "A", "T,Z", "C=x"):
        with pytest.raises(UserError, match="does not fit its axes"):
            numbers(path, wrong)
    write("ZYX", 5)
    with pytest.raises(UserError, match=r"slices.*--stack Z"):
        numbers(path)
    assert numbers(path, "Z") == [0, 1, 2, 3, 4]


def test_time_in_the_last_axis_is_not_taken_for_width(path):
    film = numbered(6).transpose(1, 2, 0)
    tifffile.imwrite(path, film)
    with pytest.raises(UserError, match="height, width and time"):
        numbers(path)
    tifffile.imwrite(path, film, photometric="minisblack", planarconfig="contig")
    with pytest.raises(UserError, match="--stack S"):
        numbers(path)
    assert numbers(path, "S") == [0, 1, 2, 3, 4, 5]


def test_a_stack_that_is_cut_short_says_so(path, capsys):
    tifffile.imwrite(path, numbered(4, 2), imagej=True, metadata={"axes": "TCYX"})
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match="cut short"):
        numbers(path)
    tifffile.imwrite(path, numbered(6), compression="zlib", metadata=None)
    with tifffile.TiffFile(path) as file:
        end = file.pages[4].offset
    path.write_bytes(path.read_bytes()[:end])
    assert numbers(path) == [0, 1, 2, 3]
    assert capsys.readouterr().err.count("cut short") == 1


@pytest.mark.parametrize(
    ("options", "tags", "times"),
    [
        ({"imagej": True}, {"unit": "caf??", "finterval": 2}, [0, 2000, 4000]),
        (
            {"ome": True},
            {"Name": "caf??", "Plane": {"DeltaT": [5, 5, 6, 6, 9, 9]}},
            [0, 1000, 4000],
        ),
    ],
)
def test_axes_and_times_survive_text_in_another_encoding(path, options, tags, times):
    tifffile.imwrite(path, numbered(3, 2), metadata={"axes": "TCYX", **tags}, **options)
    path.write_bytes(path.read_bytes().replace(b"caf??", b"caf\xe9\x81"))
    assert numbers(path, "C=1") == [1, 3, 5]
    assert [frame.time for frame in Clip(path, stack="C=1")] == times
