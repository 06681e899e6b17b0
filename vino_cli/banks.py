import unicodedata
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vino_cli.common import Url, connect, print_table, shown

if TYPE_CHECKING:
    from vino_client import Client

app = typer.Typer(help="List, inspect, change, export and import banks.", no_args_is_help=True)
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


class Mode(Enum):
    create = "create"
    merge = "merge"
    replace = "replace"


@app.command("list")
def list_banks(url: Url = None) -> None:
    """List the banks."""
    with connect(url) as client:
        rows: list[list[object]] = [
            [b.name, b.label_count, b.example_count, f"{b.bytes / 1e6:.1f}"] for b in client.banks()
        ]
    print_table(["bank", "labels", "examples", "MB"], rows)


@app.command()
def show(bank: str, url: Url = None) -> None:
    """Show a bank's labels and examples."""
    with connect(url) as client:
        labels, examples = client.bank(bank).labels, list(client.examples(bank))
    header = ["id", "label", "examples", "negatives", "threshold"]
    print_table(header, [[item.id, item.name, item.examples, item.negatives, item.threshold] for item in labels])
    print()
    rows: list[list[object]] = []
    for item in examples:
        where = ",".join(f"{value:.0f}" for value in item.box) if item.box else item.text or "crop"
        note = "negative" if item.negative else "odd one out" if item.odd else ""
        rows.append([item.id, item.label, where, item.source, note])
    print_table(["example", "label", "box", "source", ""], rows)


@app.command()
def delete(bank: str, yes: Yes = False, url: Url = None) -> None:
    """Delete a bank."""
    if yes or typer.confirm(f"Delete bank {shown(bank)} and all its examples?", abort=True):
        with connect(url) as client:
            client.delete_bank(bank)


@app.command()
def delete_example(bank: str, id: str, url: Url = None) -> None:
    """Delete one example, by the id that `show` gives."""
    with connect(url) as client:
        client.delete_example(bank, id)


@app.command()
def delete_label(bank: str, label: str, yes: Yes = False, url: Url = None) -> None:
    """Delete a label and its examples."""
    if yes or typer.confirm(f"Delete label {shown(label)} and all its examples?", abort=True):
        with connect(url) as client:
            client.delete_label(bank, _label_id(client, bank, label))


@app.command()
def rename_label(bank: str, label: str, name: str, url: Url = None) -> None:
    """Rename a label. Its id stays."""
    with connect(url) as client:
        client.change_label(bank, _label_id(client, bank, label), name=name)


@app.command()
def threshold(
    bank: str, label: str, value: Annotated[float | None, typer.Argument(min=0, max=1)] = None, url: Url = None
) -> None:
    """Set a label's own default threshold. With no value, it returns to the model's."""
    with connect(url) as client:
        client.change_label(bank, _label_id(client, bank, label), threshold=value)


@app.command("export")
def export_bank(bank: str, file: Path, url: Url = None) -> None:
    """Write a bank to one file."""
    with connect(url) as client:
        client.export_bank(bank, file)


@app.command("import")
def import_bank(
    bank: str,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    mode: Mode = Mode.create,
    url: Url = None,
) -> None:
    """Make a bank from an export."""
    with connect(url) as client:
        print(f"Bank {bank} has {client.import_bank(bank, file, mode.value).example_count} examples.")


def _label_id(client: "Client", bank: str, label: str) -> int:
    ids = {item.name: item.id for item in client.bank(bank).labels}
    if (name := unicodedata.normalize("NFC", label)) not in ids:
        raise typer.BadParameter(f"bank {bank} has no label {label!r}; `vino banks show {bank}` lists them")
    return ids[name]
