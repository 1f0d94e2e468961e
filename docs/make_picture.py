"""Draw the README's picture, from scikit-image's photographs (NASA; Rachel Michetti, CC0)."""

from pathlib import Path

from matplotlib.figure import Figure
from skimage import data

import scenegaze as sg
from scenegaze.maps.pictures import overlay, thumbnail

MODELS = {
    "gbvs": "GBVS",
    "aws": "AWS",
    "auto-meaning": "Meaning (model-labelled)",
    "scenegaze": "scenegaze",
}

figure = Figure(figsize=(11, 3.25), layout="constrained")
for row, pixels in zip(figure.subplots(2, 5), (data.astronaut()[:341], data.coffee()), strict=True):
    stimulus = sg.Stimulus.of(pixels)
    image = thumbnail(stimulus, 400)
    tiles = [image, *(overlay(image, sg.predict(stimulus, model)) for model in MODELS)]
    for ax, tile, title in zip(row, tiles, ["Image", *MODELS.values()], strict=True):
        ax.imshow(tile)
        ax.axis("off")
        if ax.get_subplotspec().is_first_row():
            ax.set_title(title, fontsize=11)
figure.savefig(Path(__file__).with_name("maps.jpg"), dpi=130, pil_kwargs={"quality": 85})
