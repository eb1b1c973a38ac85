"""The ``second-opinion`` command. Each subcommand imports what it needs, so help is instant."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from second_opinion import STUDIES
from second_opinion.errors import BuildError, InputError

if TYPE_CHECKING:
    from second_opinion.audit.study import Study

Pairs = tuple[tuple[str, str], ...]
STUDY = click.Choice(STUDIES, case_sensitive=False)
PROFILE = click.Choice(["quick", "full"], case_sensitive=False)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


class Commands(click.Group):
    """Ends with one message: status 2 for bad input, 1 for a failed build."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError, BuildError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, BuildError) else 2)


def _setting(name: str, **options: Any) -> Callable[[Any], Any]:
    """An option that notebooks and workers read from ``SECOND_OPINION_<NAME>``."""

    def export(ctx: click.Context, option: click.Parameter, value: Any) -> None:
        if value is not None:
            os.environ[f"SECOND_OPINION_{name.upper()}"] = str(value)

    return click.option(f"--{name}", expose_value=False, callback=export, **options)


def _where_to_run(command: Any) -> Any:
    for option in (
        _setting("device", type=click.Choice(["cpu", "cuda"]), help="Where networks train."),
        _setting("scheduler", metavar="ADDRESS", help="Send the fits to this Dask scheduler."),
        _setting("workers", type=click.IntRange(1, 256), metavar="N", help="Local processes."),
    ):
        command = option(command)
    return command


_overrides = click.option(
    "-p",
    "--parameter",
    "pairs",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter.",
)


def _study(name: str) -> "Study":
    from second_opinion.audit.study import load_study

    return load_study(name)


def _options(function: Callable[..., Any], pairs: Pairs) -> dict[str, Any]:
    """``-p`` pairs as the function's keyword-only arguments."""
    from second_opinion.runtime.parameters import overrides

    return overrides(pairs, function.__kwdefaults__ or {})


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="second-opinion")
def main() -> None:
    """Rerun and audit three machine-learning studies in health care."""


@main.command()
@click.argument("study", type=STUDY, required=False)
@click.option("--profile", type=PROFILE, default="quick", show_default=True)
@click.option("--out", type=FOLDER, default="_build", show_default=True, help="Gets html/.")
@_overrides
@_setting("record", type=FOLDER, help="Lead with this record.")
@_where_to_run
def build(study: str | None, profile: str, out: Path, pairs: Pairs) -> None:
    """Build the book; or, with -p cohort PATH, a report on your own data."""
    if pairs and not study:
        raise InputError(
            f"-p needs a study, as in: second-opinion build icu -p {' '.join(pairs[0])}"
        )
    cohort = dict(pairs).get("cohort")
    if study and cohort is not None and cohort not in _study(study).cohorts:
        from second_opinion.runtime.building.reports import build_report

        index = build_report(_study(study), profile, out, pairs)
    else:
        from second_opinion.runtime.building.build import build_book

        index = build_book([study] if study else STUDIES, profile, out, pairs)
    click.echo(f"Built {index}")


@main.command()
@click.argument("name", required=False)
def fetch(name: str | None) -> None:
    """Download one open data set or all, with checksums."""
    from second_opinion.runtime import datasets

    failures = []
    for each in [name] if name else datasets.NAMES:
        try:
            click.echo(f"{each}: {datasets.fetch(each)}")
        except (InputError, OSError) as error:
            failures.append(str(error))
    if failures:
        raise InputError("\n".join(failures))


@main.command()
@click.argument("study", type=STUDY)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(study: str, folder: Path, seed: int) -> None:
    """Write example input files for a study into DIR."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as draft:
        files = _study(study).simulate(Path(draft), seed=seed)
        if taken := [folder / file.name for file in files if (folder / file.name).exists()]:
            raise InputError(f"{taken[0]} exists, and would be overwritten. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            click.echo(shutil.move(file, folder / file.name))


@main.command()
@click.argument("study", type=STUDY)
@click.argument("path", type=EXISTING)
@click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON.")
@_overrides
def check(study: str, path: Path, as_json: bool, pairs: Pairs) -> None:
    """Read your data and print its cohort flow. Trains nothing."""
    import json

    function = _study(study).check
    counts, tables = function(path, **_options(function, pairs))
    if as_json:
        click.echo(json.dumps(counts, indent=2))
    else:
        click.echo(
            "\n\n".join(f"{title}\n{t.to_string(index=False)}" for title, t in tables.items())
        )


@main.command()
@click.argument("path", type=EXISTING)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@_overrides
def findings(path: Path, out: Path, pairs: Pairs) -> None:
    """Export the values read from CRT notes, to correct in a spreadsheet."""
    from second_opinion.crt.data.review import export_findings

    rows = export_findings(path, out, **_options(export_findings, pairs))
    click.echo(f"Wrote {rows:,} rows to {out}")


@main.command()
@click.argument("study", type=STUDY, required=False)
@click.option("--record", "folder", type=FOLDER, help="The record to check.")
@click.option("--claim", default="", metavar="ID", help="Only what this claim rests on.")
@click.option("--scores", is_flag=True, help="Train nothing: score the recorded predictions.")
@click.option("--cache", "use_cache", is_flag=True, help="Reuse finished fits.")
@_where_to_run
def verify(
    study: str | None, folder: Path | None, claim: str, scores: bool, use_cache: bool
) -> None:
    """Refit or rescore, and name each number that differs from the record."""
    from second_opinion.audit.verify import verify_record
    from second_opinion.runtime.paths import record_dir

    found = verify_record(folder or record_dir(), study, claim, scores, use_cache)
    click.echo(found.summary())
    raise SystemExit(1 if found.differences else 0)


@main.command()
@click.argument("study", type=STUDY, required=False)
@click.option("--profile", type=PROFILE, default="full", show_default=True)
@click.option("--record", "folder", type=FOLDER, help="Write here, not to data/results.")
@click.option("--part", "parts", multiple=True, metavar="PREFIX", help="Refit only these parts.")
@_where_to_run
def record(study: str | None, profile: str, folder: Path | None, parts: tuple[str, ...]) -> None:
    """Run on open data, and replace the record."""
    from second_opinion.audit import recording
    from second_opinion.runtime.paths import INSTALLED, record_dir

    if folder is None and (INSTALLED or profile != "full"):
        raise InputError(
            "Only a full run in a checkout replaces the book's record. Give --record DIR."
        )
    if parts and not study:
        raise InputError(
            f"--part needs a study, as in: second-opinion record icu --part {parts[0]}"
        )
    folder = (folder or record_dir()).resolve()
    studies = [_study(name) for name in ([study] if study else STUDIES)]
    for each in studies:
        recording.prepare(each, profile, folder, parts)
    for each in studies:
        recording.record(each, profile, folder, parts)
        click.echo(f"Recorded {each.name}")


@main.command()
@click.argument("cohort")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def splits(cohort: str, out: Path) -> None:
    """Write an ICU cohort's training, validation and test stays as CSV."""
    from second_opinion.icu.checks.outside import write_splits

    click.echo(f"Wrote {write_splits(cohort, out):,} rows to {out}")


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option("--out", type=FOLDER, help="Also write a one-page report; gets html/.")
@click.option("--record", "folder", type=FOLDER, help="The record to compare with.")
def score(file: Path, as_json: bool, out: Path | None, folder: Path | None) -> None:
    """Score your PhysioNet 2012 mortality risks against every recorded model."""
    import json

    from second_opinion.icu.checks.outside import score_file
    from second_opinion.runtime.site import require_ours

    if out:
        require_ours(out / "html")
    audit = score_file(file, folder)
    click.echo(json.dumps(audit.as_json(), indent=2) if as_json else audit.as_text())
    if out:
        from second_opinion.icu.show.outside import write_audit

        write_audit(audit, out)
        click.echo(f"Built {out / 'html' / 'index.html'}", err=True)


@main.command("clear-cache")
def clear_cache() -> None:
    """Delete all cached fits and patient data. Downloads stay."""
    from second_opinion.runtime import cache

    click.echo(f"Freed {cache.clear() / 1e6:,.1f} MB")
