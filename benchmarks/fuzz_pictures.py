"""Small sound images, stacks, videos and flow files, for `benchmarks.fuzz` to damage."""

import av
import numpy as np
import tifffile
import torch
from PIL import Image

from bipole.io.flow import write_flow

FILM = np.random.default_rng(0).integers(256, size=(4, 16, 32, 3), dtype=np.uint8)
DEEP = FILM.astype(np.uint16) * 257


def images(folder):
    picture, tags = Image.fromarray(FILM[0]), Image.Exif()
    tags[0x0112], tags[0x010E] = 6, "A description"
    for suffix in ("png", "jpg", "webp", "bmp", "gif", "ppm", "tga", "jp2"):
        picture.save(folder / f"colour.{suffix}", exif=tags)
    picture.convert("CMYK").save(folder / "inks.jpg")
    picture.convert("P").save(folder / "palette.png", transparency=3)
    Image.fromarray(DEEP[0, ..., 0]).save(folder / "deep_grey.png")
    (folder / "deep.ppm").write_bytes(b"P6 32 16 65535\n" + DEEP[0].tobytes())
    write_flow(folder / "deep_colour.png", torch.ones(2, 8, 8))


def tiffs(folder):
    picture = Image.fromarray(FILM[0])
    for compression in ("tiff_lzw", "jpeg", "packbits"):
        picture.save(folder / f"{compression}.tif", compression=compression)
    picture.convert("1").save(folder / "fax.tif", compression="group4")
    for mode in ("P", "CMYK", "YCbCr", "RGBA"):
        picture.convert(mode).save(folder / f"{mode}.tif")
    tifffile.imwrite(folder / "tiled.tif", FILM[0], tile=(16, 16), compression="zlib", bigtiff=True)
    tifffile.imwrite(folder / "float.tif", FILM[0, ..., 0] / np.float32(255))


def stacks(folder):
    first, *rest = map(Image.fromarray, FILM)
    for suffix in ("gif", "png", "webp", "tif"):
        first.save(folder / f"pages.{suffix}", save_all=True, append_images=rest, duration=50)
    grey, time = DEEP[..., 0], {"axes": "TYX", "finterval": 0.1, "TimeIncrement": 0.1}
    tifffile.imwrite(folder / "imagej.tif", grey, imagej=True, metadata=time)
    tifffile.imwrite(folder / "stack.ome.tif", grey, metadata=time | {"UUID": "urn:uuid:0"})
    tifffile.imwrite(folder / "shaped.tif", grey, photometric="minisblack", compression="zlib")


def videos(folder):
    for name, codec, layout in [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "gray16le"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.mov", "qtrle", "argb"),
        ("a.ts", "mpeg2video", "yuv420p"),
        ("a.y4m", "wrapped_avframe", "yuv420p"),
    ]:
        with av.open(str(folder / name), "w", options={"fflags": "bitexact"}) as container:
            stream = container.add_stream(codec, 25)
            encoder = stream.cctx
            encoder.height, encoder.width, encoder.pix_fmt = *FILM.shape[1:3], layout
            for picture in FILM:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            container.mux(stream.encode(None))


def flows(folder):
    field = torch.from_numpy(FILM[:2, :6, :8, 0] / 10)
    for suffix in ("flo", "png"):
        write_flow(folder / f"field.{suffix}", field)
