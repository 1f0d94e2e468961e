"""Setting a study up, and its critical regions. All studies here are simulated."""

import polars as pl

import scenegaze as sg
from benchmarks.harness import Row, call
from benchmarks.simulation import read_all, write_study


def _setting_up(bench, count):
    folder = write_study(bench.folder / "study", count)
    table = call(lambda: pl.read_csv(folder / "fixations.csv")).cpu_s
    files = call(lambda: (read_all(folder / "stimuli"), read_all(folder / "maps")), 1).cpu_s

    (folder / "study.toml").unlink()
    cost = bench.command("init", folder, "--px-per-deg", 24)
    what = f"`init`, {count:,} images and maps"
    yield Row(what, cost.cpu_s, "reading the table", table, cost.peak_mb)
    (folder / "study.toml").unlink()
    cost = call(lambda: sg.init(folder, px_per_deg=24), 1)
    yield Row("The same through `sg.init`", cost.cpu_s, "reading the table", table)

    floor = "reading the input", table + files
    cost = bench.command("check", folder, "--out", bench.folder / "check", "--jobs", 1)
    yield Row(f"`check`, {count:,} images and maps", cost.cpu_s, *floor, cost.peak_mb)
    cost = call(lambda: sg.check(folder, jobs=1), 1)
    yield Row("The same through `sg.check`, with no picture", cost.cpu_s, *floor)


def _file_for_each_trial(bench, count):
    table = pl.read_csv(bench.folder / "study" / "fixations.csv", infer_schema=False)
    folder = bench.folder / "trials"
    folder.mkdir()
    for number, trial in enumerate(table.partition_by("observer", "stimulus")[:count]):
        trial.write_csv(folder / f"{number}.csv")
    floor = "reading them with polars", call(lambda: list(map(pl.read_csv, folder.iterdir()))).cpu_s
    command = "import", folder, "--out", bench.folder / "imported.csv", "--jobs"
    one, two = (bench.command(*command, jobs) for jobs in (1, 2))
    yield Row(f"`import`, {count:,} tables of one trial each", one.cpu_s, *floor, one.peak_mb)
    yield Row("The same with two jobs (wall time)", two.wall_s, "one job", one.wall_s)


def _regions(bench, scenes):
    folder = write_study(bench.folder / "pairs", 2 * scenes)
    number = pl.int_range(2 * scenes)
    names = pl.select(stimulus=number.cast(pl.String).str.zfill(5))
    names.with_columns(scene=number // 2, condition=number % 2).write_csv(folder / "stimuli.csv")
    boxes = names.with_columns(left=300, top=200, right=400 + number % 50, bottom=300)
    boxes.write_csv(folder / "regions.csv")
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write('stimulus_table = "stimuli.csv"\nregions = "regions.csv"\n')
    floor = "reading the maps", call(lambda: read_all(folder / "maps")).cpu_s
    out, maps = bench.folder / "regions", folder / "maps"
    cost = bench.command("regions", folder, "--model", maps, "--out", out, "--jobs", 1)
    what = f"`regions`, {scenes:,} scenes in two conditions, figures included"
    yield Row(what, cost.cpu_s, *floor, cost.peak_mb)
    study = sg.load(folder)
    cost = call(lambda: sg.critical_regions(study, [maps], jobs=1), 1)
    yield Row("Its tables through `sg.critical_regions`", cost.cpu_s, *floor)


def run(bench):
    yield from _setting_up(bench, 5000 if bench.large else 40)
    yield from _file_for_each_trial(bench, 3000 if bench.large else 100)
    yield from _regions(bench, 500 if bench.large else 18)
