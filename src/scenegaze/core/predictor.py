"""What a saliency model, a folder of maps, meaning maps and a user's function have in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from scenegaze.core.map import Map
from scenegaze.core.stimulus import Stimulus

if TYPE_CHECKING:
    from scenegaze.core.study import Study


class Predictor(ABC):
    """Turns a stimulus into a map. Predictors are pickled to reach worker processes.

    Attributes
    ----------
    description
        A noun phrase for the methods paragraph.
    citations
        The full references that the description cites.
    max_jobs
        The most processes that may run it at once; 1 keeps it in the caller's process.
    """

    description: str = "a user's predictor"
    citations: tuple[str, ...] = ()
    max_jobs: int | None = None

    @abstractmethod
    def predict(self, stimulus: Stimulus, *, center_bias: bool = True) -> Map:
        """Make the map, at the stimulus's size.

        With ``center_bias=False``, leave out whatever center bias can be left out.
        """

    def covers(self, stimulus: Stimulus) -> bool:
        """Whether there is a map for this stimulus."""
        return stimulus.has_pixels

    def key(self, stimulus: Stimulus) -> str | None:
        """A hash of all that the map depends on, or None if its results must not be cached."""
        return None

    def for_study(self, study: "Study") -> "Predictor":
        """The predictor to use within `study`, for those that are fitted to its fixations."""
        return self
