import unicodedata
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vino_cli.common import Url, connect, print_table, shown

if TYPE_CHECKING:
    from vino_client import Client
    from vino_client.replies import Accuracy

app = typer.Typer(help="List, inspect, change, export and import banks.", no_args_is_help=True)
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
FIGURES = "precision", "recall", "f1", "miscount"


class Mode(Enum):
    create = "create"
    merge = "merge"
    replace = "replace"


@app.command("list")
def list_banks(url: Url = None) -> None:
    """List the banks."""
    with connect(url) as client:
        rows: list[list[object]] = [
            [b.name, b.label_count, b.example_count, b.checked_count, f"{b.bytes / 1e6:.1f}"] for b in client.banks()
        ]
    print_table(["bank", "labels", "examples", "checked", "MB"], rows)


@app.command()
def show(bank: str, url: Url = None) -> None:
    """Show a bank's labels, examples and checked images."""
    with connect(url) as client:
        labels, examples = client.bank(bank).labels, list(client.examples(bank))
        checked = list(client.checked_images(bank))
    header = ["id", "label", "examples", "negatives", "checked", "threshold"]
    print_table(
        header,
        [[item.id, item.name, item.examples, item.negatives, item.checked_boxes, item.threshold] for item in labels],
    )
    print()
    rows: list[list[object]] = []
    for item in examples:
        where = _corners(item.box) if item.box else item.text or "crop"
        note = "negative" if item.negative else "odd one out" if item.odd else ""
        rows.append([item.id, item.label, where, item.source, note])
    print_table(["example", "label", "box", "source", ""], rows)
    if checked:
        print()
        print_table(
            ["checked image", "objects", "region", "source"],
            [[i.id, len(i.boxes), _corners(i.region), i.source] for i in checked],
        )


@app.command()
def report(
    bank: str, as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False, url: Url = None
) -> None:
    """Say how good a bank is, going by checked images that its fit had not seen."""
    with connect(url) as client:
        found = client.report(bank)
    if as_json:
        return print(found.model_dump_json())
    if not found.measured_images:
        return print(
            f"Bank {bank} has {found.checked_images} checked images; a report needs 3. See vino add --complete."
        )
    print(f"From {found.measured_images} of {found.checked_images} checked images. Percentages, with 90% intervals.\n")
    named: list[tuple[str, Accuracy]] = [*((label.name, label) for label in found.labels), ("all labels", found)]
    print_table(
        ["label", "objects", *FIGURES],
        [[name, item.objects, *(_figure(item, f) for f in FIGURES)] for name, item in named],
    )
    if found.disagreements:
        print("\nWhere the bank disagrees most with what was checked:\n")
        rows: list[list[object]] = [
            [item.source or item.checked_id, _corners(item.box), item.label or "-", item.found or "-"]
            for item in found.disagreements[:10]
        ]
        print_table(["image", "box", "checked as", "found as"], rows)
    return None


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
def delete_checked(bank: str, id: str, url: Url = None) -> None:
    """Delete one checked image, by the id that `show` gives."""
    with connect(url) as client:
        client.delete_checked(bank, id)


@app.command()
def delete_label(bank: str, label: str, yes: Yes = False, url: Url = None) -> None:
    """Delete a label, its examples and its checked boxes."""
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
def export_bank(
    bank: str,
    file: Path,
    fit: Annotated[bool, typer.Option("--fit", help="Add its vectors and fit, for use without a server.")] = False,
    url: Url = None,
) -> None:
    """Write a bank to one file."""
    with connect(url) as client:
        client.export_bank(bank, file, fit)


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


def _corners(box: tuple[float, ...]) -> str:
    return ",".join(f"{value:.0f}" for value in box)


def _figure(accuracy: "Accuracy", name: str) -> str:
    if name not in accuracy.intervals:
        return "-"
    low, high = accuracy.intervals[name]
    return f"{100 * getattr(accuracy, name):.0f} ({100 * low:.0f}-{100 * high:.0f})"
