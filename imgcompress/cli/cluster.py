"""The `cluster` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

from . import options as o
from .options import drop_unset_options, make_option
from .output import format_table

if TYPE_CHECKING:
    from ..tabular.export import ClusteredTable

EXAMPLE = "flowers.csv --standardize -o flowers/"


def run_command(
    context: click.Context,
    points: Annotated[str, o.make_argument("POINTS", "CSV, TSV, text or .npy; - is stdin.")],
    k: Annotated[
        int | None, make_option("Method", "Cluster count (default: suggested).", "-k", metavar="K")
    ] = None,
    standardize: Annotated[
        bool, make_option("Method", "Give all columns equal variance.", "--standardize")
    ] = False,
    distance: Annotated[
        str | None,
        make_option(
            "Method",
            "euclidean (default), manhattan, minkowski, mahalanobis, cosine or correlation.",
            metavar="NAME",
        ),
    ] = None,
    p: Annotated[
        float | None,
        make_option("Method", "Minkowski's exponent (default: 2).", "-p", "--p", metavar="1..20"),
    ] = None,
    init: Annotated[
        str | None,
        make_option("Method", "bisecting (default), k-means++ or random.", metavar="NAME"),
    ] = None,
    restarts: Annotated[
        int | None,
        make_option("Method", "Initializations (default: 10, fewer above K = 100).", metavar="N"),
    ] = None,
    seed: o.Seed = None,
    weights: Annotated[
        str | None, make_option("Table", "Weight each point by this column.", metavar="NAME")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        make_option("Table", "Leave a column out; may be repeated.", metavar="NAME"),
    ] = None,
    delimiter: Annotated[
        str | None,
        make_option("Table", "A character, tab or space (default: detected).", metavar="CHAR"),
    ] = None,
    decimal: Annotated[
        str | None,
        make_option("Table", "The decimal separator, . or , (default: detected).", metavar="CHAR"),
    ] = None,
    header: Annotated[
        bool | None,
        make_option(
            "Table", "Whether the first row has names (default: detected).", "--header/--no-header"
        ),
    ] = None,
    out: Annotated[
        str | None,
        make_option(
            "Output",
            "A directory for labels, centers and plot; or one .csv, .png, .svg or .pdf.",
            "-o",
            "--output",
            metavar="PATH",
        ),
    ] = None,
    force: o.Force = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Cluster a table of numbers, and plot it."""
    from ..batches.discovery import InputEntry
    from ..formats.files import check_writable, read_bytes, write_bytes
    from ..record import Record
    from ..tabular.clustering import kmeans
    from ..tabular.export import ClusteredTable
    from ..tabular.reader import read_table
    from .reporter import Outcome, Reporter

    reporter, outputs = Reporter(context), _plan_outputs(out)
    options = drop_unset_options(distance=distance, p=p, init=init, restarts=restarts, seed=seed)

    def process(path: str) -> Outcome:
        for output in outputs:
            check_writable(output, force=force, inputs=[path])
        table = read_table(read_bytes(path), ignore or [], delimiter, decimal, header)
        point_weights = table.get_feature(weights) if weights else None
        table = table.exclude_feature(weights) if weights else table
        clusters = kmeans(
            table.points, k, weights=point_weights, standardize=standardize, **options
        )
        result = ClusteredTable(table, clusters)
        encoders = {"csv": result.encode_labels, "centers": result.encode_centers}
        files = {
            output: encoders[content]() if content in encoders else result.encode_plot(content)
            for output, content in outputs.items()
        }
        for output, data in files.items():
            write_bytes(output, data, force=force, inputs=[path])
        record = Record(
            input=path,
            output=out,
            method="kmeans",
            k=clusters.k,
            suggested=k is None,
            inertia=clusters.inertia,
            columns=table.feature_names,
            ignored_columns=table.passthrough_names,
            centers=clusters.centers.tolist(),
            labels=clusters.labels.tolist(),
        )
        return Outcome([record], _format_summary(path, result, list(outputs)))

    reporter.run_each([InputEntry(points)], process)
    reporter.finish()


def _plan_outputs(out: str | None) -> dict[str, str]:
    """The content of each output path: `csv` for labels, `centers`, or the plot's image format."""
    from ..batches.naming import is_file_path
    from ..formats.registry import WRITABLE_FORMATS, resolve_format_name

    if out is None:
        return {}
    if is_file_path(out):
        return {
            out: resolve_format_name(
                Path(out).suffix or "csv", ("csv", "svg", "pdf", *WRITABLE_FORMATS)
            )
        }
    contents = {"labels.csv": "csv", "centers.csv": "centers", "scatter.png": "png"}
    return {str(Path(out, name)): content for name, content in contents.items()}


def _format_summary(path: str, result: ClusteredTable, outputs: list[str]) -> str:
    table, clusters = result.table, result.clusters
    k = f"k = {clusters.k} (suggested)" if clusters.choices else f"k = {clusters.k}"
    lines = [f"{path}: {len(clusters.labels)} points, {k}, inertia {clusters.inertia:.6g}"]
    if table.passthrough_names:
        lines.append(f"columns left out: {', '.join(table.passthrough_names)}")
    rows = (
        [label, size, *(f"{value:.6g}" for value in center)]
        for label, size, *center in result.list_center_rows()
    )
    lines.append(format_table(["cluster", "points", *table.feature_names], rows))
    return "\n".join([*lines, *(f"-> {output}" for output in outputs)])
