"""Reading Pascal VOC sets: an XML file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from vino_core.data.formats.labelled import Annotation, ImageIndex, LabelledImage, files_in, stated_size
from vino_core.errors import InputError

XML = frozenset({".xml"})


def read_voc(folder: Path, images: Path | None = None) -> list[LabelledImage]:
    index, found = ImageIndex(images or folder), []
    for file in files_in(folder, XML):
        try:
            root = ElementTree.fromstring(file.read_bytes().strip(b" \t\r\n"))
            annotations = [_annotation(item) for item in root.findall("object")]
            size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
        except (ParseError, ValueError, LookupError) as error:
            raise InputError(f"{file} is not Pascal VOC XML: {error}") from error
        if annotations:
            # The file name inside goes stale when a set is renamed, so the XML file's own name comes first.
            stated = Path((root.findtext("filename") or file.name).strip().replace("\\", "/"))
            own = file.with_suffix(stated.suffix)
            found.append(LabelledImage(index.find(own if index.has(own) else stated), annotations, size))
    return found


def _annotation(item: Element) -> Annotation:
    def text(path: str) -> str:
        if not (value := (item.findtext(path) or "").strip()):
            raise ValueError(f"an object has no {path}")
        return value

    x1, y1, x2, y2 = (float(text(f"bndbox/{name}")) for name in ("xmin", "ymin", "xmax", "ymax"))
    return Annotation(text("name"), (x1, y1, x2, y2))
