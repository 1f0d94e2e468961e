"""Against the MIT benchmark's MATLAB code, pysaliency and the GBVS toolbox, on 30 OSIE images."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

import scenegaze as sg
from scenegaze import metrics
from scenegaze.metrics.protocols import MIT
from scenegaze.models.registry import get_model

SHAPE = 600, 800


@pytest.fixture(scope="module")
def expected(shared):
    return pl.read_csv(shared / "reference" / "metrics.csv")


@pytest.fixture(scope="module")
def study(shared, expected):
    return sg.load(shared / "data" / "osie" / "study.toml").select(map(str, expected["image"]))


def test_the_study_has_the_references_pixels(shared, study):
    theirs = pl.read_csv(shared / "reference" / "fixations_1001_1030.csv")
    assert (study.kept.select("x", "y").to_numpy() // 1 == theirs["col0", "row0"].to_numpy()).all()


@pytest.mark.parametrize(
    ("protocol", "columns"),
    [
        (
            "mit",
            {
                "auc-judd": "mit_auc_judd_nojitter",
                "auc-borji": "derived_borji_expectation",
                "sauc": "derived_sauc_mit_expectation",
                "nss": "mit_nss",
                "cc": "mit_cc",
                "kl": "mit_kldiv",
                "sim": "mit_sim",
                "ig": "mit_infogain",
                "emd": "mit_emd",
            },
        ),
        ("benchmark", {"auc": "pysal_auc", "sauc": "pysal_sauc", "nss": "pysal_nss"}),
    ],
)
def test_protocols_give_the_peers_numbers(shared, study, expected, protocol, columns):
    scores = sg.score(study, shared / "reference" / "gbvs_png", columns, protocol=protocol, jobs=1)
    for metric, column in columns.items():
        ours = scores.filter(metric=metric)["value"].to_numpy()
        assert ours == pytest.approx(
            expected[column].to_numpy(), abs=1e-3 if metric == "emd" else 1e-5
        )


def test_plain_functions_give_pysaliencys_numbers(shared, study, expected):
    def smooth(fixations):
        x, y = np.unique(fixations.select("x", "y").to_numpy() // 1, axis=0).T
        return x, y, MIT.fixation_map(study.stimuli["1001"], x, y)

    sigma_px = sg.maps.lowpass_sigma_px(SHAPE, 8)
    for row in expected.iter_rows(named=True):
        name = str(row["image"])
        with Image.open(shared / "reference" / "gbvs_png" / f"{name}.png") as image:
            s = np.asarray(image)
        own = study.kept.filter(stimulus=name)
        x, y = own["x"], own["y"]
        once_x, once_y, g = smooth(own)
        baseline = smooth(study.kept.filter(pl.col("stimulus") != name))[2]
        reflected = sg.maps.blur(sg.maps.fixation_map(x, y, SHAPE, 0), 24, "reflect")
        ours = {
            "auc_judd_dedup": metrics.auc_judd(s, once_x, once_y),
            "nss_dedup": metrics.nss(s, once_x, once_y),
            "nss_truncated": metrics.nss(s, x - 0.5, y - 0.5),
            "cc": metrics.cc(s, g),
            "kldiv": metrics.kl(s, g),
            "kldiv_mit": metrics.kl(s, g, mit=True),
            "sim": metrics.sim(s, g),
            "infogain": metrics.ig(s, x, y, baseline),
            "infogain_dedup": metrics.ig(s, once_x, once_y, baseline),
            "infogain_uniform": metrics.ig(s, x, y),
            "cc_fixmap24": metrics.cc(s, reflected),
            "kldiv_fixmap24": metrics.kl(s, reflected),
            "sim_fixmap24": metrics.sim(s, reflected),
        }
        raw = sg.maps.fixation_map(once_x, once_y, SHAPE, sigma_px, truncate=6, period=1024)
        assert metrics.kl(s, raw, mit=True) == pytest.approx(
            row["mit_kldiv_rawdensity_real"], abs=1e-5
        )
        assert ours == pytest.approx({key: row[f"pysal_{key}"] for key in ours}, abs=1e-5), name


@pytest.mark.parametrize(("model", "suffix"), [("gbvs", "gbvs"), ("itti-koch", "ittikoch")])
def test_models_match_the_toolbox(shared, study, model, suffix):
    for name, stimulus in study.stimuli.items():
        theirs = np.load(shared / "reference" / "gbvs" / f"{name}_{suffix}.npy")
        assert metrics.cc(get_model(model).compute(stimulus), theirs) >= 0.999, name


def test_aws_predicts_osie(study):
    assert sg.score(study, "aws", "sauc", jobs=1)["value"].mean() >= 0.74


@pytest.mark.parametrize(("name", "bits"), [("osie", 2.25), ("mit1003", 1.21)])
def test_gold_standard_is_near_the_published(shared, name, bits):
    gold = sg.ceiling(sg.load(shared / "data" / name / "study.toml"), jobs=1)
    assert gold.bits == pytest.approx(bits, abs=0.05)
