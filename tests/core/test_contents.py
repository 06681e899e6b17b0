from dataclasses import replace

from tests.support.pictures import BLUE_BOX, RED_BOX, scene
from vino_core.bank.checked import cut_checked
from vino_core.bank.contents import EXAMPLES_A_BANK, MOST_A_CLASS, Contents
from vino_core.bank.examples import Entry, cut_boxes
from vino_core.data.images import load_picture

PICTURE = load_picture(scene(size=(1600, 1200)))


def mark(box, label, negative=False):
    (example,), _ = cut_boxes(PICTURE, [box])
    return Entry(f"{example.key}{label}", example, label, negative, tuple(box))


def checked(*objects, known=2):
    image, _ = cut_checked(PICTURE, [box for box, _ in objects])
    return replace(image, label_ids=tuple(label for _, label in objects), labels_known=known)


def test_a_later_mark_corrects_a_checked_image():
    marks = [mark([12, 22, 50, 60], 0, negative=True), mark(BLUE_BOX, 1), mark([200, 200, 240, 240], 2)]
    (image,) = Contents.of([checked((RED_BOX, 0)), *marks]).checked
    assert (image.boxes, image.label_ids) == ((tuple(BLUE_BOX),), (1,))


def test_a_later_check_overrules_only_the_marks_that_it_contradicts():
    loose, elsewhere, denied = mark([2, 12, 58, 68], 0), mark(BLUE_BOX, 0), mark(RED_BOX, 0, negative=True)
    agreed, of_a_later_label = mark(BLUE_BOX, 1, negative=True), mark(BLUE_BOX, 2)
    contents = Contents.of([loose, elsewhere, denied, agreed, of_a_later_label, checked((RED_BOX, 0))])
    assert contents.marked == [loose, agreed, of_a_later_label]


def test_checked_images_fill_a_class_up_evenly_and_within_a_bound():
    crowded = checked(*(([x, 10, x + 20, 30], 0) for x in range(10, 1500, 30)))
    images = [replace(crowded, scene=f"{number}", picture=f"{number}") for number in range(4)]
    entries = Contents.of([mark(RED_BOX, 0), *images]).entries
    assert len(entries) == MOST_A_CLASS and {entry.scene for entry in entries[1:]} == {"0", "1", "2", "3"}
    many = [replace(crowded, scene=f"{n}", label_ids=tuple((7 * n + i) % 500 for i in range(50))) for n in range(1000)]
    entries = Contents.of(many).entries
    assert len(entries) == EXAMPLES_A_BANK and len({entry.label_id for entry in entries}) == 500
