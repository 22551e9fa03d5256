"""Small sound event files of every format, for `benchmarks.fuzz` to damage."""

import faery
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
from scipy.io import savemat

_random = np.random.default_rng(0)
T = np.sort(_random.integers(0, 20_000, 60))
X, Y, ON = (_random.integers(0, n, 60) for n in (128, 100, 2))
COLUMNS = {"t": T, "x": X, "y": Y, "p": ON}
FRAME = pd.DataFrame(COLUMNS)


def _stream():
    events = np.array(list(zip(T, X, Y, ON, strict=True)), faery.EVENTS_DTYPE)
    return faery.events_stream_from_array(events, (128, 100))


def records(folder):
    def write(name, header, columns, kind):
        (folder / name).write_bytes(header.encode() + np.stack(columns, 1).astype(kind).tobytes())

    davis, dvs = X << 12 | Y << 22 | ON << 11, X << 1 | Y << 8 | ON
    write("davis.aedat", "#!AER-DAT2.0\r\n# AEChip: DVS240\r\n", [davis, T], ">u4")
    write("unnamed.aedat", "#!AER-DAT2.0\r\n", [dvs, T], ">u4")
    header = "% Version 2\n% Width 304\n% Height 240\n\x0c\x08"
    write("a.dat", header, [T, X | Y << 14 | ON << 28], "<u4")
    write("a.bin", "", [X, Y, ON << 7, T >> 8, T & 255], "u1")
    words = [0 * T, 8 << 28 | T >> 6, 1 << X % 32, ON << 28 | (T & 63) << 22 | (X & ~31) << 11 | Y]
    write("evt21.raw", "% format EVT21;height=320;width=320\n% end\n", words, "<u4")
    words = [0x8000 | T >> 12, 0x6000 | T & 0xFFF, Y, 0x3000 | X, 0x4000 | X, 0x5000 | Y]
    write("vectors.raw", "% evt 3.0\n% end\n", words, "<u2")
    for version in ("evt2", "evt3"):
        _stream().to_file(folder / f"{version}.raw", version=version)


def packets(folder):
    _stream().to_file(folder / "a.es")
    for compression in (None, ("lz4", 1), ("zstd", 1)):
        name = compression[0] if compression else "plain"
        _stream().to_file(folder / f"{name}.aedat4", compression=compression)


def texts(folder):
    FRAME.to_csv(folder / "a.csv", index=False)
    seconds = FRAME.assign(t=T / 1e6, p=ON > 0)
    seconds.to_csv(folder / "sheet.csv", index=False, sep=";", decimal=",")
    rows = FRAME.to_csv(index=False, header=False, sep=" ")
    (folder / "a.txt").write_text(f"# A comment\n128 100\n{rows}")


def arrays(folder):
    np.save(folder / "named.npy", FRAME.to_records(index=False))
    np.save(folder / "matrix.npy", FRAME.to_numpy(float))
    np.savez(folder / "plain.npz", **COLUMNS)
    np.savez_compressed(folder / "compressed.npz", events=FRAME.to_numpy())
    savemat(folder / "struct.mat", {"TD": COLUMNS, "note": "text"})
    savemat(folder / "compressed.mat", {"events": FRAME.to_numpy(float)}, do_compression=True)


def hdf5(folder):
    with h5py.File(folder / "dsec.h5", "w") as file:
        for name, column in COLUMNS.items():
            file.create_dataset(f"events/{name}", data=column, **hdf5plugin.Blosc("zstd"))
        file["t_offset"] = 50_000_000_000
    with h5py.File(folder / "table.h5", "w") as file:
        file.create_dataset("CD/events", data=FRAME.to_records(index=False), maxshape=[None])
        file["CD/events"].attrs["unit"] = "us"
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        file["events"] = FRAME.to_numpy(float).T
    with (folder / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
