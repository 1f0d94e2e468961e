"""The seven metrics in pysaliency. Run by the peers' own Python: STIMULI MAPS TABLE SIGMA OUT."""

import sys
from pathlib import Path

import numpy as np
import pysaliency
from pysaliency.baseline_utils import BaselineModel
from pysaliency.models import SaliencyMapNormalizingModel

images, maps, table, sigma, out = sys.argv[1:]
stimuli = pysaliency.FileStimuli([str(path) for path in sorted(Path(images).iterdir())])
x, y, n = np.load(table).T
fixations = pysaliency.Fixations.create_without_history(x, y, n.astype(int))
model = pysaliency.SaliencyMapModelFromFiles(
    stimuli, [str(p) for p in sorted(Path(maps).iterdir())]
)
truth = pysaliency.FixationMap(stimuli, fixations, float(sigma), convolution_mode="constant")
# Its cheapest baseline, which is computed once for each size and not cross-validated.
baseline = BaselineModel(stimuli, fixations, 0.024, eps=1e-3)
means = [
    model.AUC(stimuli, fixations, average="image"),
    model.sAUC(stimuli, fixations, average="image"),
    model.NSS(stimuli, fixations, average="image"),
    model.CC(stimuli, truth),
    model.SIM(stimuli, truth),
    model.KLDiv(stimuli, truth),
    SaliencyMapNormalizingModel(model, 1e-20).information_gain(stimuli, fixations, baseline),
]
np.save(out, means)
