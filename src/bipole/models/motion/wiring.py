"""The areas of the motion circuit and their projections, and those of its feedforward twin."""

from dataclasses import replace

from torch import Tensor

from bipole.circuit import Area, Circuit, Column, Integration, Projection
from bipole.circuit.integration import InstantArea, total
from bipole.models.motion import patterns
from bipole.models.motion.detectors import SPACING
from bipole.models.motion.parameters import MotionParameters, TwinParameters


def wire(p: MotionParameters, velocities: Tensor) -> Circuit:
    """The circuit, which takes the inputs `detectors` and `prior` once a frame."""
    mt = Integration(
        Column(kappa=p.mt_lateral, feedback_gain=p.mt_feedback),
        p.mt_field / SPACING,
        gain=p.mt_gain,
        slowness=p.mt_slowness,
        surround=p.mt_surround,
        lateral=2.0,
        tuning=p.mt_tuning,
        surround_field=p.mt_surround_field / SPACING,
        spread=p.mt_spread / SPACING,
        instant=True,
    )
    mst = Integration(
        Column(tau=p.mst_tau),
        p.mst_field / SPACING,
        shrink=4,
        gain=p.mst_gain,
        surround=p.mst_surround,
        tuning=p.mst_tuning,
    )
    if isinstance(p, TwinParameters):
        return _twin(p, replace(mt, lateral=0.0), mst, velocities)
    templates = patterns.templates(velocities)
    areas = {"V1": _v1(p, p.v1_pool), "MT": mt.area(), "MSTl": mst.area(), "MSTd": patterns.area()}
    projections = [
        *_ascent("V1", "MT", p, mt, velocities),
        mst.forward("MT", "MSTl", velocities),
        Projection("MT", "MSTd", patterns.Match(templates)),
        mt.feedback("MT", "V1", velocities, 1 / SPACING, p.feedback_synapse),
        mst.feedback("MSTl", "MT", velocities),
        Projection("MSTd", "MT", patterns.Expect(templates, p.patterns), modulates=True),
    ]
    return Circuit(areas, projections, output="MT")


def _twin(p: TwinParameters, mt: Integration, mst: Integration, velocities: Tensor) -> Circuit:
    """One pass of the loop, laid out as further areas. MSTl's slowness and the synapses stay."""
    second = replace(
        mt, field=p.second_field / SPACING, gain=p.second_gain, surround=p.second_surround
    )
    areas = {
        "early V1": _v1(p, p.v1_pool),
        "early MT": mt.area(),
        "MSTl": mst.area(),
        "V1": _v1(p, p.second_pool),
        "MT": second.area(),
        "MSTd": patterns.area(),
    }
    projections = [
        *_ascent("early V1", "early MT", p, mt, velocities),
        mst.forward("early MT", "MSTl", velocities),
        mt.feedback("early MT", "V1", velocities, synapse=p.feedback_synapse),
        mst.feedback("MSTl", "MT", velocities),
        *_ascent("V1", "MT", p, second, velocities),
        Projection("MT", "MSTd", patterns.Match(patterns.templates(velocities))),
    ]
    return Circuit(areas, projections, output="MT")


def _v1(p: MotionParameters, pool: float) -> Area:
    return InstantArea(Column(feedback_gain=p.v1_feedback, beta_q=pool), pool=total)


def _ascent(
    v1: str, mt: str, p: MotionParameters, stage: Integration, velocities: Tensor
) -> list[Projection]:
    return [
        Projection("detectors", v1),
        Projection("prior", v1, modulates=True),
        stage.forward(v1, mt, velocities, p.feedforward_synapse),
    ]
