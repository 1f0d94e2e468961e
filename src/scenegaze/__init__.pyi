from . import maps as maps
from . import meaning as meaning
from . import metrics as metrics
from . import modes as modes
from . import plot as plot
from . import stats as stats
from .core.errors import InputError as InputError
from .core.errors import Undefined as Undefined
from .core.geometry import Geometry as Geometry
from .core.geometry import Screen as Screen
from .core.map import Map as Map
from .core.predictor import Predictor as Predictor
from .core.region import Region as Region
from .core.stimulus import Stimulus as Stimulus
from .core.study import Study as Study
from .pipeline.load import load as load

__version__: str
from .analyses.score import score as score
from .analyses.score import summarize as summarize
