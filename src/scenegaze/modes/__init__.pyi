from .images import classify as classify
from .images import focalness as focalness
from .labels import label as label
