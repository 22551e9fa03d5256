import av
import numpy as np
import pytest
import torch
from PIL import Image

from bipole.errors import UserError
from bipole.io.images import as_image, write_png
from bipole.io.video import Clip, VideoWriter

FILM = np.random.default_rng(0).integers(255, size=(3, 32, 48, 3), dtype=np.uint8)


def encode(path, codec, layout, film, prepare=lambda container, stream: None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=48, height=32, pix_fmt=layout)
        prepare(container, stream)
        for picture in film:
            frame = av.VideoFrame.from_ndarray(
                picture, "rgb24" if picture.shape[2] == 3 else "rgba"
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_video(path, pictures, times):
    with VideoWriter(path) as video:
        for picture, time in zip(pictures, times, strict=True):
            video.write(picture, time)


def test_frames_come_in_natural_order(tmp_path):
    for n in range(1, 12):
        write_png(tmp_path / f"{n}.png", np.full((4, 4), n, np.uint8))
    frames = list(Clip(tmp_path, rate=10))
    assert [round(255 * float(frame.image.mean())) for frame in frames] == list(range(1, 12))
    assert frames[3].time == 300


def test_a_variable_frame_rate_keeps_its_timestamps(tmp_path):
    times = [0, 20, 120, 133, 500]
    write_video(tmp_path / "a.mp4", np.zeros((5, 17, 31, 3), np.uint8), times)
    clip = Clip(tmp_path / "a.mp4")
    assert clip.count == 5
    assert [frame.time for frame in clip] == pytest.approx(times)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_a_tag_that_turns_or_mirrors_is_obeyed(tmp_path, quarters, mirror):
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:16, :16] = 255
    write_video(tmp_path / "a.mp4", [picture] * 2, [0, 40])
    # The track header's matrix, as a phone writes it: its first row is where the x axis goes.
    cosine, sine = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarters]
    matrix = np.array([mirror * cosine, mirror * sine, 0, -sine, cosine], ">i4") * 2**16
    content = bytearray((tmp_path / "a.mp4").read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = matrix.astype(">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(content)
    image = next(iter(Clip(tmp_path / "a.mp4"))).image[0, 0].numpy()
    shown = np.rot90(picture[:, ::mirror, 0], -quarters) / 255
    np.testing.assert_allclose(image, shown, atol=0.1)


def test_deep_video_keeps_its_depth(tmp_path):
    ramp = np.tile(np.arange(1000, 1032, dtype=np.uint16), (16, 1))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=32, height=16, pix_fmt="gray16le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(ramp, format="gray16le")))
        container.mux(stream.encode(None))
    (frame,) = Clip(tmp_path / "a.mkv")
    assert len(frame.image.unique()) > 16


def test_arrays_tensors_and_generators_give_the_same_frames():
    array = np.random.default_rng(0).integers(0, 256, (3, 6, 8, 3), np.uint8)
    tensor = torch.from_numpy(array).permute(0, 3, 1, 2) / 255
    for source in (array, tensor, tensor[None], iter(array)):
        torch.testing.assert_close(torch.cat([frame.image for frame in Clip(source)]), tensor)


def test_frames_of_unequal_size_are_named(tmp_path):
    write_png(tmp_path / "1.png", np.zeros((4, 6), np.uint8))
    write_png(tmp_path / "2.png", np.zeros((5, 6), np.uint8))
    with pytest.raises(UserError, match=r"2\.png is 6 x 5, but the first frame is 6 x 4"):
        list(Clip(tmp_path))


@pytest.mark.parametrize("content", [b"", b"not a video" * 50])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.mp4"):
        list(Clip(tmp_path / "a.mp4"))


def test_the_public_clips_are_read(data):
    assert Clip(data / "video/VOT-Woman.mp4").count == 597
    assert [frame.image.shape for frame in Clip(data / "video/road")] == [(1, 1, 240, 300)] * 60


def test_an_oversized_frame_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    Image.new("1", (7000, 7000)).save(path := tmp_path / "huge.png")
    monkeypatch.setattr("bipole.io.pillow._values", None)
    with pytest.raises(UserError, match="36,000,000 pixels"):
        list(Clip([path, path]))


def test_reordered_frames_in_an_avi_keep_their_rate(tmp_path, capsys):
    picture = np.random.default_rng(0).integers(255, size=(32, 48, 3), dtype=np.uint8)
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("libx264", 50, width=48, height=32)
        for n in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, n, 1))))
        container.mux(stream.encode(None))
    assert [frame.time for frame in Clip(tmp_path / "a.avi")] == pytest.approx(np.arange(20) * 20)
    assert not capsys.readouterr().err


def test_a_tiff_stack_is_a_clip(tmp_path):
    first, *rest = (Image.fromarray(np.full((4, 6), n, np.uint16)) for n in (0, 65535, 0))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert [float(frame.image.mean()) for frame in Clip(tmp_path / "a.tif")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "ffv1"), ("a.avi", "mjpeg"), ("a.avi", "ffv1")]
)
@pytest.mark.parametrize("share", [0.5, 0.9, 1])
def test_a_video_that_is_cut_short_says_so(tmp_path, capsys, name, codec, share):
    pictures = np.random.default_rng(0).integers(255, size=(40, 32, 48, 3), dtype=np.uint8)
    layout = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = encode(tmp_path / name, codec, layout, pictures)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert 40 * share - 8 < len(list(Clip(path))) <= 40 * share
    assert capsys.readouterr().err.count("cut short") == (share < 1)


def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, capsys):
    def add_sound(container, _):
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux(stream.encode(sound))

    assert len(list(Clip(encode(tmp_path / "a.mkv", "ffv1", "yuv420p", FILM, add_sound)))) == 3
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mpeg2video"), ("a.mp4", "libx264")])
def test_interlaced_video_says_so_once(tmp_path, capsys, name, codec):
    def interlace(_, stream):
        stream.cctx.options = {"flags": "+ildct+ilme"}

    assert len(list(Clip(encode(tmp_path / name, codec, "yuv420p", FILM, interlace)))) == 3
    assert capsys.readouterr().err.count("is interlaced") == 1


@pytest.mark.parametrize("suffix", ["mkv", "avi", "mov"])
def test_tags_in_any_encoding_do_not_stop_a_read(tmp_path, suffix):
    def name(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "caf??"

    path = encode(tmp_path / f"a.{suffix}", "mpeg4", "yuv420p", FILM, name)
    assert b"caf??" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"caf??", b"caf\xe9\xff"))
    assert len(list(Clip(path))) == 3


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mov", "qtrle", "argb"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mkv", "ffv1", "bgra"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.apng", "apng", "rgba"),
    ],
)
def test_transparent_video_shows_on_white(tmp_path, name, codec, layout):
    film = np.full((3, 32, 48, 4), (200, 50, 0, 102), np.uint8)
    frames = list(Clip(encode(tmp_path / name, codec, layout, film)))
    assert [frame.time for frame in frames] == pytest.approx([0, 40, 80])
    np.testing.assert_allclose(frames[2].image, as_image(film[2]), atol=0.02)


@pytest.mark.parametrize(
    ("codes", "space", "span", "shown"),
    [((63, 102, 240), 1, 1, (1, 0, 0)), ((20, 128, 128), 5, 2, (20 / 255,) * 3)],
    ids=["red in BT.709", "dark grey in the full range"],
)
def test_colour_tags_are_obeyed(tmp_path, codes, space, span, shown):
    planes = np.tile(np.array(codes, np.uint8)[:, None, None], (1, 32, 48))
    frame = av.VideoFrame.from_ndarray(planes, format="yuv444p")
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32, pix_fmt="yuv444p")
        for target in (stream.cctx, frame):
            target.colorspace, target.color_range = space, span
        container.mux([*stream.encode(frame), *stream.encode(None)])
    (read,) = Clip(tmp_path / "a.mkv")
    assert read.image[0, :, 9, 9].tolist() == pytest.approx(shown, abs=0.01)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_follows_the_rules_for_stills(tmp_path, suffix):
    film = np.zeros((3, 8, 12, 4), np.uint8)
    for n in range(3):
        film[n, :4, : 4 + n] = (255, 0, 0, 255)
    first, *rest = map(Image.fromarray, film)
    tags = Image.Exif()
    tags[0x0112] = 6
    options = {"exif": tags, "lossless": True, "duration": [50, 120, 50]}
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, **options)
    frames = list(Clip(path))
    assert [frame.time for frame in frames] == pytest.approx([0, 50, 170])
    upright = film if suffix == "gif" else np.rot90(film, -1, (1, 2))  # GIF has no such tag.
    torch.testing.assert_close(torch.cat([frame.image for frame in frames]), as_image(upright))
    assert frames[0].image.equal(as_image(path))


@pytest.mark.parametrize("shape", [(64, 96, 10), (96, 64, 3), (48, 64, 500), (64, 96, 3, 10)])
def test_an_array_with_time_last_is_refused(shape):
    with pytest.raises(UserError, match=r"\(H, W, T\)"):
        Clip(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("shape", [(10, 96, 64), (64, 64, 96), (900, 96, 64), (99, 96, 64, 1)])
def test_an_array_with_time_first_is_read(shape):
    assert next(iter(Clip(np.zeros(shape, np.uint8)))).image.shape[2:] == shape[1:3]


def test_a_folder_of_decimal_times_is_in_order_of_time(tmp_path):
    for n in range(8):
        write_png(tmp_path / f"{round(n * 0.05, 2)}.png", np.full((4, 4), n, np.uint8))
    assert [round(255 * float(frame.image.mean())) for frame in Clip(tmp_path)] == list(range(8))
