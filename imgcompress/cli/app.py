"""The command group, and the exit status for each kind of error."""

import sys
from importlib import import_module

import click

from .. import __version__
from ..errors import ImgcompressError, UsageError, annotate_errors
from .command import Command
from .output import print_error, print_line, replace_parameters_with_flags

COMMANDS = (
    "compress",
    "quantize",
    "svd",
    "decode",
    "denoise",
    "sweep",
    "compare",
    "palette",
    "cluster",
)


class _LazyGroup(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            module = import_module(f".{cmd_name}", __package__)
            epilog = f"\b\nExample: imgcompress {cmd_name} {module.EXAMPLE}"
            self.add_command(Command(cmd_name, module.run_command, epilog))
        return self.commands.get(cmd_name)


def run(arguments: list[str]) -> None:
    group = _LazyGroup(
        help="Compress and denoise images.",
        epilog="Example: imgcompress compress photos/ -r --resize 1600x -o web/",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(__version__, message="imgcompress %(version)s")(group)
    click.option(
        "--install-completion",
        is_flag=True,
        expose_value=False,
        callback=_install_completion,
        help="Set up completion for bash, zsh or fish.",
    )(group)
    try:
        with annotate_errors(None):
            group.main(arguments, prog_name="imgcompress")
    except ImgcompressError as error:
        names = {str(item.name) for command in group.commands.values() for item in command.params}
        cause = replace_parameters_with_flags(error.cause, names)
        print_error(f"{error.file}: {cause}" if error.file else cause)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _install_completion(context: click.Context, parameter: click.Parameter, is_set: bool) -> None:
    if is_set and not context.resilient_parsing:
        from .completion import install_completion

        print_line(f"Wrote {install_completion(context.command)}. It applies to new terminals.")
        context.exit()
