import faery
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from bipole.errors import UserError
from bipole.event_arrays import pack
from bipole.io.events import Recording, binary, containers
from bipole.io.events import text as text_files

_random = np.random.default_rng(0)
T = np.sort(_random.integers(0, 20_000, 300))
X, Y, ON = (_random.integers(0, n, 300) for n in (128, 100, 2))
EVENTS = pack(T, X, Y, ON)
TYPESET = str.maketrans("_-", "\xa0−")
EPOCH = 1_700_000_000_000_000


def aedat2(t=T, chip="eu.seebetter.ini.chips.davis.DAVIS240C"):
    address = (239 - X) << 12 | (179 - Y) << 22 | ON << 11
    if "DVS128" in chip:
        address = (127 - X) << 1 | (127 - Y) << 8 | 1 - ON
    other = [[1 << 15 if "DVS128" in chip else 1 << 31, t[0]]]
    rows = np.concatenate([other, np.stack([address, t], 1)]).astype(">u4")
    return f"#!AER-DAT2.0\r\n# AEChip: {chip}\r\n".encode() + rows.tobytes()


def dat(t=T):
    rows = np.stack([t, X | Y << 14 | ON << 28], 1).astype("<u4")
    return b"% Version 2\n% Width 304\n% Height 240\n\x0c\x08" + rows.tobytes()


def nmnist():
    return np.stack([X, Y, ON << 7 | T >> 16, T >> 8 & 255, T & 255], 1).astype("u1").tobytes()


def text(form="{s:.6f} {x} {y} {on}", head=""):
    rows = (
        form.format(t=t, s=t / 1e6, ms=t / 1e3, x=x, y=y, on=on, p=2 * on - 1, b=bool(on))
        for t, x, y, on in zip(T, X, Y, ON, strict=True)
    )
    return (head + "\n".join(rows) + "\n").encode()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="events.txt"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture(params=[7, 1000], ids=["small chunks", "one chunk"])
def chunked(request, monkeypatch):
    monkeypatch.setattr(binary, "CHUNK", request.param)
    for module in (containers, text_files):
        monkeypatch.setattr(module, "CHUNK", request.param * 10)


def same(source, expected=EVENTS, **options):
    return np.array_equal(Recording(source, **options).read(), expected)


@pytest.mark.usefixtures("chunked")
@pytest.mark.parametrize(
    ("name", "content", "size"),
    [
        ("a.aedat", aedat2(), (240, 180)),
        ("a.aedat", aedat2().replace(b"AEChip", b"Remark"), (240, 180)),
        ("a.aedat", aedat2(chip="eu.seebetter.ini.chips.davis.DVS240"), (240, 180)),
        ("a.aedat", aedat2(chip="ch.unizh.ini.jaer.chip.retina.DVS128"), (128, 128)),
        ("a.aedat", aedat2(chip="DVS128").replace(b"AEChip", b"Remark"), (128, 128)),
        ("a.dat", dat(), (304, 240)),
        ("a.bin", nmnist(), (128, 100)),
        ("a.txt", text(), (128, 100)),
        ("a.csv", text("{t},{x},{y},{p},checked", "t,x,y,p,note\n"), (128, 100)),
        ("a.txt", text(head="240 180\n"), (240, 180)),
        ("a.txt", text("{x}\t{y}\t{t}\t{p}", "# my recording\n\n"), (128, 100)),
        ("a.csv", text("{x},{y},{on},{t}").replace(b"\n", b"\r\n"), (128, 100)),
        ("a.csv", text("{b}, {y}, {x}, {ms}", "\ufeffPolarity, Y, X, Time (ms)\n"), (128, 100)),
        ("a.csv", text("{s:.6f};{x};{y};{on}", "t;x;y;p\n").replace(b".", b","), (128, 100)),
        ("a.csv", text("{t},{x},{y},{b}\n,,,", "t,x,y,p\n-,-,-,-\n"), (128, 100)),
        ("a.csv", text("{t:_};{x};{y};{p}").decode().translate(TYPESET).encode(), (128, 100)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_gives_the_same_events(saved, name, content, size):
    assert same(saved(content, name))
    assert Recording(saved(content, name)).summary.size == size


@pytest.mark.parametrize(
    ("name", "version"), [("a.aedat4", None), ("a.es", None), ("a.raw", "evt2"), ("a.raw", "evt3")]
)
def test_packed_formats_are_read_and_their_truncation_is_seen(tmp_path, name, version):
    array = np.array(list(zip(T, X, Y, ON, strict=True)), faery.EVENTS_DTYPE)
    stream = faery.events_stream_from_array(array, (128, 100))
    stream.to_file(tmp_path / name, version=version, zero_t0=False)
    assert same(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[:-1001] if name != "a.es" else whole[:17])
    with pytest.raises(UserError, match="truncated"):
        Recording(tmp_path / name).read()


def test_an_aedat4_header_that_would_crash_the_decoder_is_an_error(data, saved):
    content = (data / "events" / "sample.aedat4").read_bytes()
    content = content.replace(b"compression", b"compressio\xd0")
    with pytest.raises(UserError, match="damaged"):
        Recording(saved(content, "a.aedat4"))


@pytest.mark.parametrize("compression", [None, ("lz4", 1), ("zstd", 1)])
def test_a_fuzzed_aedat4_file_never_crashes_the_decoder(tmp_path, saved, compression):
    array = np.array(list(zip(T, X, Y, ON, strict=True))[:20], faery.EVENTS_DTYPE)
    stream = faery.events_stream_from_array(array, (128, 100))
    stream.to_file(tmp_path / "clean.aedat4", compression=compression)
    clean, random, refused = (tmp_path / "clean.aedat4").read_bytes(), np.random.default_rng(0), 0
    for trial in range(300):
        content = np.frombuffer(clean, np.uint8).copy()
        content[random.integers(14, 70 if trial % 2 else len(clean))] = random.integers(256)
        try:
            Recording(saved(content.tobytes(), "a.aedat4")).read()
        except UserError:
            refused += 1
    assert 100 < refused < 300


def test_changing_a_chunk_does_not_change_the_next_reading(saved):
    recording = Recording(saved(dat(), "a.dat"))
    assert recording.summary.count == len(EVENTS)
    for chunk in recording:
        chunk["t"] = 0
    assert np.array_equal(recording.read(), EVENTS)


@pytest.mark.usefixtures("chunked")
def test_hdf5_layouts_keep_epoch_time_exact(tmp_path):
    with h5py.File(tmp_path / "dsec.h5", "w") as file:
        for name, column in zip("txyp", (T.astype("u4"), X, Y, ON), strict=True):
            file.create_dataset(f"events/{name}", data=column, **hdf5plugin.Blosc("zstd"))
        file["t_offset"] = EPOCH
    with h5py.File(tmp_path / "mvsec.hdf5", "w") as file:
        file["davis/left/events"] = np.stack([X, Y, (EPOCH + T) / 1e6, 2 * ON - 1], 1)
        file["davis/right/events"] = np.zeros((5, 4))
    with h5py.File(tmp_path / "table.h5", "w") as file:
        file["CD/events"] = pack(EPOCH + T, X, Y, ON)
    for name in ("dsec.h5", "mvsec.hdf5", "table.h5"):
        assert same(tmp_path / name, pack(EPOCH + T, X, Y, ON))


@pytest.mark.usefixtures("chunked")
def test_numpy_archives(tmp_path):
    np.savez(tmp_path / "named.npz", x=X, y=Y, t=T, p=ON, frame=np.zeros((4, 9)))
    np.savez_compressed(tmp_path / "matrix.npz", event_data=np.stack([X, Y, T, ON], 1), label=3)
    np.savez(tmp_path / "structured.npz", EVENTS)
    np.savez(tmp_path / "unnamed.npz", T, X, Y, ON)
    assert all(same(path) for path in tmp_path.iterdir())


@pytest.mark.usefixtures("chunked")
@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_files(tmp_path, compressed):
    polarity = {"timeStamp": T.astype("u4"), "x": X.astype("u2"), "y": 1.0 * Y, "polarity": ON > 0}
    contents = [
        {"t": T / 1e6, "x": X, "y": Y, "p": ON, "note": "text", "cell": np.array([1, "a"], "O")},
        {"TD": {"x": X[:, None], "y": Y[:, None], "p": ON[:, None] + 1, "ts": T[:, None]}},
        {"aedat": {"data": {"polarity": polarity, "special": {"timeStamp": T[:3]}}}},
        {"recording": np.stack([X, Y, ON, T], 1)},
        {"events": np.stack([T, X, Y, ON])},
    ]
    for content in contents:
        savemat(tmp_path / "a.mat", content, do_compression=compressed)
        assert same(tmp_path / "a.mat")


@pytest.mark.usefixtures("chunked")
def test_matlab_7_3_keeps_its_arrays_on_their_sides(tmp_path):
    struct = {"TD/ts": T[None], "TD/x": X[None], "TD/y": Y[None], "TD/p": ON[:, None]}
    for content in (struct, {"ev": np.stack([X, Y, ON, T]), "#refs#/a": np.zeros((4, 9))}):
        with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
            file.update({name: 1.0 * array for name, array in content.items()})
        with (tmp_path / "a.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
        assert same(tmp_path / "a.mat")


def test_a_dataset_that_was_not_written_to_its_end_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("events", data=EVENTS, maxshape=[None]).resize([10**12])
    with pytest.raises(UserError, match="never written"):
        Recording(tmp_path / "a.h5").read()


def test_files_of_other_arrays_say_what_they_hold_and_run_no_pickle(tmp_path):
    savemat(tmp_path / "a.mat", {"vx": np.zeros((9, 9)), "vy": np.zeros((9, 9))})
    np.savez(tmp_path / "two.npz", first=EVENTS, second=EVENTS)
    np.savez(tmp_path / "pickled.npz", events=np.array([{}]))
    causes = {"a.mat": "but vx, vy", "two.npz": "several", "pickled.npz": "pickle="}
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            Recording(tmp_path / name).read()


@pytest.mark.parametrize("polarity", [ON, ON > 0, 2 * ON - 1])
def test_tables_in_memory_and_npy_files_agree(tmp_path, polarity):
    frame = pd.DataFrame({"x": X, "y": Y, "t": T, "p": polarity})
    np.save(tmp_path / "a.npy", frame.to_records(index=False))
    for table in (frame, dict(frame), frame.to_records(index=False), frame.to_numpy(float)):
        assert same(table)
    assert same(tmp_path / "a.npy")


def test_nanoseconds_since_1970_are_exact_and_float32_is_refused(saved):
    assert same(saved(text("1700000000{t:06}000 {x} {y} {on}")), pack(EPOCH + T, X, Y, ON))
    with pytest.raises(UserError, match="float32 cannot tell apart"):
        Recording({"t": np.float32((EPOCH + T) / 1e6), "x": X, "y": Y, "p": ON}, time_unit="s")


@pytest.mark.usefixtures("chunked")
@pytest.mark.parametrize("write", [aedat2, dat])
def test_a_counter_that_wraps_is_unwrapped_and_stragglers_are_sorted_stably(saved, write):
    t = 2**32 - 10_000 + (T + np.random.default_rng(1).integers(0, 900, len(T))) // 50 * 50
    expected = pack(t, X, Y, ON)[np.argsort(t, kind="stable")]
    assert same(saved(write(t % 2**32), "a.dat"), expected)


def test_nmnist_overflow_rows_advance_the_clock(saved):
    content = bytes([1, 2, 128, 0, 5, 0, 240, 0, 0, 0, 3, 4, 0, 0, 1])
    assert same(saved(content, "a.bin"), pack([5, 8193], [1, 3], [2, 4], [1, 0]))


def test_ambiguous_tables_name_the_option_that_settles_them(saved):
    with pytest.raises(UserError, match="--time-unit"):
        Recording(saved(text("{ms} {x} {y} {on}"))).read()
    assert same(saved(text("{ms} {x} {y} {on}")), time_unit="ms")
    with pytest.raises(UserError, match="--columns"):
        Recording(saved(text("{on} {y} {t} {x}"))).read()
    assert same(saved(text("{on} {y} {t} {x}")), columns="p,y,t,x")


def test_the_size_can_be_given_and_is_checked(saved):
    assert Recording(saved(text()), size=(346, 260)).summary.size == (346, 260)
    with pytest.raises(UserError, match="outside the 64 x 64 sensor"):
        Recording(saved(text()), size=(64, 64)).read()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.aedat", aedat2()[:-3], "truncated"),
        ("a.dat", dat()[:-3], "truncated"),
        ("a.bin", nmnist()[:-3], "truncated"),
        ("a.txt", text()[:-3], "truncated"),
        ("a.txt", b"n/a 1 1 1\n" + text(), "event 1 lacks a value"),
        ("a.txt", text() + b"0.03 five 1 1\n", "event 301 holds 'five'"),
        ("a.dat", dat(np.where(np.arange(300) == 99, 10**9, T)), "jumps back"),
        ("a.aedat", b"#!AER-DAT3.1\r\n", "AEDAT 3.1"),
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(50), "a.h5"),
        ("a.txt", b"", "not a known event format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(saved, name, content, cause):
    with pytest.raises(UserError, match=cause):
        Recording(saved(content, name)).read()


@pytest.mark.parametrize("name", ["a.aedat", "a.dat", "a.bin", "a.txt"])
def test_fuzzed_files_give_valid_events_or_a_clear_error(saved, name):
    clean = {"a.aedat": aedat2, "a.dat": dat, "a.bin": nmnist, "a.txt": text}[name]()
    random, refused = np.random.default_rng(0), 0
    for trial in range(150):
        content = np.frombuffer(clean, np.uint8).copy()
        places = random.integers(70 if trial % 2 else len(content), size=random.integers(1, 6))
        content[places] = random.integers(128 if name == "a.txt" else 256, size=len(places))
        end = random.integers(len(content)) if trial % 5 == 0 else None
        try:
            recording = Recording(saved(content[:end].tobytes(), name))
            events = recording.read()
        except UserError as error:
            assert name in str(error)
            refused += 1
        else:
            assert (np.diff(events["t"]) >= 0).all()
            assert ((events["x"] >= 0) & (events["x"] < recording.summary.size[0])).all()
    assert 0 < refused < 150


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        ("IMU_rotBars.aedat", 464_666, (240, 180)),
        ("TranslatingSquare.aedat", 16_000, (240, 180)),
        ("RotatingBar.aedat", 45_000, (240, 180)),
        ("slider_depth.txt", 50_000, (240, 180)),
        ("sample.aedat4", 111_954, (320, 240)),
        ("sample_ncars.dat", 2_009, (78, 42)),
        ("sample_nmnist.bin", 4_325, (34, 34)),
        ("sample_aedat_header.aedat", 0, (346, 260)),
        ("evt2.raw", 521_252, (640, 480)),
        ("dvs.es", 473_225, (320, 240)),
        ("evt3.raw", 343_474, (640, 480)),
        ("event.hdf5", 17, (146, 182)),
    ],
)
def test_real_recordings(data, name, count, size):
    summary = Recording(data / "events" / name).summary
    assert (summary.count, summary.size) == (count, size)


@pytest.mark.parametrize("row", [0, 5])
def test_a_spreadsheet_error_is_not_skipped_as_a_comment(tmp_path, row):
    lines = [f"{0.001 * (i + 1):.6f},{i},3,1" for i in range(9)]
    lines[row] = "#DIV/0!,4,3,1"
    (path := tmp_path / "events.csv").write_text("\n".join(["t,x,y,p", *lines]))
    with pytest.raises(UserError, match="DIV"):
        list(Recording(path, time_unit="s"))
