"""What the results of all public functions have in common."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bipole.report.charts import Figure


class Result(ABC):
    """A result prints its summary, draws itself with `plot`, and shows both in a notebook.

    A dataclass that derives from this needs `repr=False`, or its tables replace the summary.
    A task that writes no report imports its chart inside `plot`, as Matplotlib slows its start.
    """

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def plot(self) -> "Figure":
        """The main chart. Its method `savefig` writes it to a file."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from bipole.report.page import chart

        lines = "".join(f"<p>{escape(line)}</p>" for line in str(self).splitlines())
        return f'{lines}<img alt="The main chart" src="{chart("", self.plot()).uri}">'
