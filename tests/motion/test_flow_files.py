import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bipole.errors import UserError
from bipole.io.flow import read_flow, resize_flow, write_flow
from bipole.io.images import write_png
from bipole.io.wheel import colour_flow, top_speed, with_legend
from bipole.measure.flow import angular_error, direction, endpoint_error


def field(height=5, width=7):
    flow = 30 * torch.randn(1, 2, height, width, generator=torch.Generator().manual_seed(0))
    flow[..., 0, 0] = torch.nan
    return flow


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(".flo", 0), (".png", 1 / 128)]))
def test_a_field_survives_either_format(tmp_path_factory, height, width, kind):
    path = tmp_path_factory.mktemp("flow") / f"field{kind[0]}"
    write_flow(path, field(height, width))
    torch.testing.assert_close(
        read_flow(path), field(height, width), atol=kind[1], rtol=0, equal_nan=True
    )


def test_opencv_reads_our_files_and_we_read_its(tmp_path):
    expected = field()[0].permute(1, 2, 0).numpy()
    write_flow(tmp_path / "ours.flo", field())
    theirs = cv2.readOpticalFlow(str(tmp_path / "ours.flo"))
    assert (theirs[0, 0] > 1e9).all()
    np.testing.assert_array_equal(theirs[1:], expected[1:])
    cv2.writeOpticalFlow(str(tmp_path / "theirs.flo"), theirs)
    torch.testing.assert_close(read_flow(tmp_path / "theirs.flo"), field(), equal_nan=True)
    write_flow(tmp_path / "ours.png", field())
    valid, v, u = cv2.split(cv2.imread(str(tmp_path / "ours.png"), cv2.IMREAD_UNCHANGED))
    assert (valid[0, 0], valid[1, 1]) == (0, 1)
    np.testing.assert_allclose((np.dstack([u, v])[1:] - 32768.0) / 64, expected[1:], atol=0.01)


def test_the_public_files_have_their_known_content(data):
    kitti = read_flow(data / "kitti/flow_occ/000010_10.png")
    assert kitti.isnan().any()
    assert 40 < kitti.nan_to_num().abs().max() < 50
    whale = read_flow(data / "middlebury/RubberWhale/flow10.flo")
    assert whale.shape == (1, 2, 388, 584)
    assert whale.isnan().any()
    assert top_speed(whale) < 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.flo", b"", "not a .flo"),
        ("a.flo", b"PIEH\xff\xff\xff\x7f\xff\xff\xff\x7f", "damaged"),
        ("a.flo", b"PIEH\x02\0\0\0\x02\0\0\0" + bytes(31), "damaged"),
        ("a.png", b"text", "cannot be read"),
        ("a.txt", b"", "not a flow file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_flow(tmp_path / name)


def test_a_colour_picture_is_not_taken_for_kitti_flow(tmp_path):
    write_png(tmp_path / "picture.png", colour_flow(field()[0], 10))
    with pytest.raises(UserError, match="16-bit"):
        read_flow(tmp_path / "picture.png")


def test_kitti_refuses_what_it_cannot_hold(tmp_path):
    with pytest.raises(UserError, match="512"):
        write_flow(tmp_path / "fast.png", torch.full((2, 3, 3), 600.0))


def test_resizing_scales_each_component_by_its_own_ratio():
    resized = resize_flow(torch.ones(1, 2, 10, 40), (30, 20))
    torch.testing.assert_close(resized.mean((0, 2, 3)), torch.tensor([0.5, 3.0]))


def test_unknown_vectors_stay_out_of_scores_and_scales():
    truth = torch.zeros(1, 2, 4, 4)
    truth[..., 0, :] = torch.nan
    flow = torch.tensor([0.6, -0.8]).view(1, 2, 1, 1).expand(1, 2, 4, 4)
    assert endpoint_error(flow, truth) == pytest.approx(1)
    assert angular_error(flow, truth) == pytest.approx(45)
    assert top_speed(truth + flow) == pytest.approx(1)
    assert direction(flow)[0, 0, 0] == pytest.approx(53.13, abs=0.01)


def test_the_wheel_has_middleburys_colours():
    flow = torch.tensor([[1, 0], [0, 1], [-1, 0], [0, -1], [0, 0], [2, 0], [torch.nan, 0]])
    expected = [(255, 0, 0), (255, 229, 0), (0, 209, 255), (88, 0, 255), (255,) * 3, (191, 0, 0)]
    pixels = colour_flow(flow.T[:, None], 1.0)
    np.testing.assert_allclose(pixels[0], [*expected, (0, 0, 0)], atol=2)
    page = with_legend(pixels, 1.0)
    np.testing.assert_array_equal(page[:1, :7], pixels)
    assert (page[:, 7:] != with_legend(pixels, 2.0)[:, 7:]).any()
