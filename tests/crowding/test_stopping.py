import pytest

from bipole.paradigms.crowding.design import FAST
from bipole.paradigms.crowding.training import WINDOW, Readout
from bipole.subjects.networks.probing import Layer


def windows_trained(losses):
    readout = Readout(Layer("layer", 0, 1, 4, 4), (0,), FAST, "")
    while not readout.done:
        readout.losses.append(losses[len(readout.losses)])
        readout.seen += WINDOW
    return len(readout.losses)


@pytest.mark.parametrize(
    ("losses", "windows"),
    [
        ([0.37, 0.02], 2),
        ([0.7, 0.4, 0.27, 0.22, 0.21, 0.2, 0.19, 0.18], 6),
        ([0.72, 0.69, 0.68, 0.66, 0.65, 0.63, 0.62, 0.6, 0.59, 0.57, 0.56, 0.54], 12),
        ([0.7] * 12, 6),
    ],
    ids=["learnt", "decodable and slow", "not yet decodable and slow", "at chance"],
)
def test_training_goes_on_while_it_may_change_a_verdict(losses, windows):
    assert windows_trained(losses) == windows
