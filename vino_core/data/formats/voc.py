"""Reading Pascal VOC sets: an XML file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from vino_core.data.formats.finding import ImageIndex, files_in
from vino_core.data.formats.labelled import Annotation, LabelledImage, each_usable, stated_size
from vino_core.errors import InputError

XML = frozenset({".xml"})


def read_voc(folder: Path, index: ImageIndex) -> list[LabelledImage]:
    """XML files of other kinds are passed over."""
    found = []
    for file in files_in(folder, XML):
        try:
            root = ElementTree.fromstring(file.read_bytes().strip(b" \t\r\n"))
            if root.tag == "annotation" or root.find("object") is not None:
                found.append(_labelled(file, root, index))
        except (InputError, OSError) as error:
            found.append(LabelledImage(file, faults=(str(error),)))
        except (ParseError, ValueError, LookupError) as error:
            found.append(LabelledImage(file, faults=(f"{file} is not Pascal VOC XML: {error}",)))
    return found


def _labelled(file: Path, root: Element, index: ImageIndex) -> LabelledImage:
    places = ((f"{file}, object {number}", item) for number, item in enumerate(root.findall("object"), 1))
    annotations, faults = each_usable(places, _annotation)
    # The file name inside goes stale when a set is renamed, so the XML file's own name comes first.
    stated = Path((root.findtext("filename") or file.name).strip().replace("\\", "/"))
    own = file.with_suffix(stated.suffix)
    path = index.find(own if index.has(own) or not index.has(stated) else file.parent / stated.name)
    return LabelledImage(
        path, annotations, stated_size(root.findtext("size/width"), root.findtext("size/height")), faults
    )


def _annotation(item: Element) -> Annotation:
    def text(path: str) -> str:
        if not (value := (item.findtext(path) or "").strip()):
            raise ValueError(f"it has no {path}")
        return value

    x1, y1, x2, y2 = (float(text(f"bndbox/{name}")) for name in ("xmin", "ymin", "xmax", "ymax"))
    return Annotation(text("name"), (x1, y1, x2, y2))
