"""The flow algorithm's parameters, its presets, and the steps that can be switched off."""

# ruff: noqa: RUF009 (a Column is immutable)

from dataclasses import dataclass

from bipole.circuit import Column

PATHWAYS = ("MT:V1", "MSTl:MT", "MT:MT", "V1:pool", "MT:pool", "form:MT")
FEEDBACK = PATHWAYS[:2]


@dataclass(frozen=True)
class FlowParameters:
    """All chosen by us, on real and generated pairs. Lengths are pixels of each scale."""

    halved: bool = False
    """Whether the finest scale is left out, if the frame is large enough."""
    reaches: tuple[int, ...] = (32, 12, 5)
    """For each pass, how far away the neighbours are whose velocities a place tries."""
    finest_reaches: tuple[int, ...] = (12, 3)
    """If there are none, the finest scale has only a brief solver."""
    last_reach: int = 6
    """Unless this is 0, one more competition ends each scale, with no solver after it."""
    field: tuple[int, ...] = (1, 2, 4)
    """The steps that build up MT's receptive field."""
    voters: tuple[int, int] = (4, 4)
    """How many neighbours vote at a pass's reach, and how many at half of it."""
    search: int = 14
    """The top speed of the wide search."""
    searched_places: int = 20_000
    """It runs on scales up to this size. Its winners also compete on the next one."""
    rounds: tuple[int, int] = (2, 14)
    """How often the solver renews its weights, and its sweeps after each renewal."""
    unmatched: float = 0.1
    """A place whose confidence is under this is filled in from its surface."""
    fill_reach: float = 30.0
    fill_edge: float = 30.0
    """How far that fill spreads, and by how much a change of colour shortens it."""
    colour_weights: tuple[float, float, float] = (3.0, 6.0, 6.0)
    contrast_floor: float = 0.01
    gradient_floor: float = 0.03
    tolerance: float = 0.3
    """The mismatch of features that halves a detector's response."""
    edge_sharpness: float = 300.0
    coupling: float = 0.6
    least_link: float = 0.25
    vote_floor: float = 0.6
    noise: float = 0.01
    """Above this much sensor noise, edges gate less and neighbours are coupled more."""
    v1: Column = Column(alpha=10.0, beta=10.0, feedback_gain=0.05)
    v1_pool: Column = Column(alpha=1e-6)
    mt: Column = Column(alpha=10.0, beta=10.0, kappa=0.3, feedback_gain=0.02, beta_q=10.0)
    memory_weight: float = 0.9
    """The weight of a match with the frame before, which still shows what is being hidden."""
    cut_below: float = 0.07
    """A frame whose mean confidence is lower than this is a scene cut, and predicts nothing."""


PRESETS = {
    "video": FlowParameters(),
    "fast": FlowParameters(
        halved=True,
        reaches=(6,),
        finest_reaches=(),
        last_reach=0,
        field=(1,),
        voters=(0, 0),
        search=4,
        searched_places=5_000,
        rounds=(2, 10),
        unmatched=0.05,
        colour_weights=(3.0, 8.0, 8.0),
        tolerance=0.35,
        coupling=0.3,
        least_link=0.15,
        memory_weight=0.0,
    ),
}
