"""Models that learn from fixations. Modules here import torch unless they say otherwise."""
