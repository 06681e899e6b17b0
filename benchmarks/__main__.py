import typer

from benchmarks.compare import compare
from benchmarks.fairness import fairness
from benchmarks.learning import learning
from benchmarks.paths import paths

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (compare, paths, learning, fairness):
    app.command()(command)
app()
