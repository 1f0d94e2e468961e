from .center_bias import CenterBias as CenterBias
from .matching import match_histogram as match_histogram
from .resizing import resize as resize
from .smoothing import blur as blur
from .smoothing import fixation_map as fixation_map
from .smoothing import lowpass_sigma_px as lowpass_sigma_px
