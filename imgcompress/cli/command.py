"""A Click command from a function whose parameters are annotated with their flags and help."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, get_args, get_origin

import click


class Parameter(NamedTuple):
    """An option in the help section `panel`, or a positional argument if `panel` is None."""

    panel: str | None
    help: str
    flags: tuple[str, ...]
    metavar: str


class Command(click.Command):
    """`function` takes the context first, and then parameters of `Annotated[type, Parameter]`."""

    def __init__(self, name: str, function: Callable[..., None], epilog: str) -> None:
        _, *parameters = inspect.signature(function).parameters.values()
        self._specs = {item.name: get_args(item.annotation)[1] for item in parameters}
        super().__init__(
            name,
            callback=click.pass_context(function),
            params=list(map(_create_parameter, parameters)),
            help=function.__doc__,
            short_help=function.__doc__,
            epilog=epilog,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows_by_panel: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.params:
            spec = self._specs[parameter.name]
            flags = [*parameter.opts, *parameter.secondary_opts]
            usage = f"{', '.join(flags)} {spec.metavar}" if spec.panel else spec.metavar
            rows = rows_by_panel.setdefault(spec.panel or "Arguments", [])
            rows.append((usage.strip(), spec.help))
        for panel, rows in rows_by_panel.items():
            with formatter.section(panel):
                formatter.write_dl(rows)


def _create_parameter(parameter: inspect.Parameter) -> click.Parameter:
    annotation, spec = get_args(parameter.annotation)
    value_type = get_args(annotation)[0] if type(None) in get_args(annotation) else annotation
    is_list = get_origin(value_type) is list
    # The library checks paths; this type only makes the shell complete them.
    is_text = is_list or value_type is str
    click_type: Any = click.Path(readable=False, allow_dash=True) if is_text else value_type
    if spec.panel is None:
        metavar = f"{spec.metavar}..." if is_list else spec.metavar
        return click.Argument(
            [parameter.name],
            required=True,
            type=click_type,
            nargs=-1 if is_list else 1,
            metavar=metavar,
        )
    flags = spec.flags or [f"--{parameter.name.replace('_', '-')}"]
    return click.Option(
        [*flags, parameter.name],
        type=click_type,
        default=parameter.default,
        is_flag=value_type is bool,
        multiple=is_list,
        help=spec.help,
    )
