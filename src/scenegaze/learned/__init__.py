"""Models that learn from fixations. Modules here import torch unless they say otherwise."""

import os

# Torch's threads spin while they wait for one another, which triples the time on a busy computer.
# It reads this when it is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
