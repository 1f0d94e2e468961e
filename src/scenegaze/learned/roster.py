"""Which folds, and which training study's parameters, serve an image. Loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scenegaze.core import Array
from scenegaze.learned.folds import Folds

_SAME_SIZE = 0.005


@dataclass(frozen=True)
class Origin:
    """What a model can tell of an image.

    Attributes
    ----------
    folds
        Those that never saw it.
    studies
        Weights of the training studies' parameters, summing to one.
    """

    folds: slice
    studies: Array


@dataclass(frozen=True)
class Roster:
    """A model's training images, and the studies that they came from.

    Attributes
    ----------
    longer_side_deg
        The median over each study's images.
    usual_studies
        The weights of the studies for an image that matches none. A study that a model was
        adapted away from has weight zero.
    """

    folds: Folds
    study_of_image: Array
    longer_side_deg: Array
    usual_studies: Array

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Roster":
        folds = Folds(arrays["folds.hashes"], arrays["folds.held_out_by"])
        return cls(
            folds, arrays["study_of_image"], arrays["longer_side_deg"], arrays["usual_studies"]
        )

    def arrays(self) -> dict[str, Array]:
        return {
            "folds.hashes": self.folds.hashes,
            "folds.held_out_by": self.folds.held_out_by,
            "study_of_image": self.study_of_image,
            "longer_side_deg": self.longer_side_deg,
            "usual_studies": self.usual_studies,
        }

    def before(self, earlier: "Roster") -> "Roster":
        """Join the roster of the weights that training started from. An image in both is ours."""
        older = earlier.arrays() | {
            "study_of_image": earlier.study_of_image + len(self.usual_studies),
            "usual_studies": 0 * earlier.usual_studies,
        }
        return self.from_arrays(
            {name: np.concatenate([rows, older[name]]) for name, rows in self.arrays().items()}
        )

    def origin(self, image_hash: Array, size_deg: tuple[float, float]) -> Origin:
        """Place an image by its hash and by the size at which it is shown.

        A training image is of its own study. A new one that is shown at a training study's size is
        taken for more of that study, so that a study is treated alike whether or not all its
        images were at hand for training.
        """
        known = self.folds.recognize(image_hash)
        if known is not None:
            fold, study = self.folds.held_out_by[known], self.study_of_image[known]
            own = np.eye(len(self.usual_studies), dtype=np.float32)[study]
            return Origin(slice(fold, fold + 1), own)
        alike = self.usual_studies * np.isclose(max(size_deg), self.longer_side_deg, _SAME_SIZE)
        return Origin(slice(None), alike / alike.sum() if alike.any() else self.usual_studies)
