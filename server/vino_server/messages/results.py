"""From detections to a reply's result."""

from vino_client.replies import Detection, Point, Prediction, Result, RoboflowResult, RunLengths
from vino_core.detections import Detections
from vino_core.stored.records import Bank


def _counts(found: Detections, bank: Bank) -> dict[str, int]:
    return {bank.labels[label_id].name: count for label_id, count in found.counts.items()}


def result_of(name: str, size: tuple[int, int], found: Detections, bank: Bank) -> Result:
    detections = [
        Detection(
            label=bank.labels[id].name, label_id=id, score=round(score, 5), box=[round(value, 2) for value in box]
        )
        for id, score, box in found
    ]
    for detection, mask in zip(detections, found.masks or [], strict=False):
        detection.mask = RunLengths(**mask.rle())
        detection.area, detection.length, detection.width, detection.angle = mask.measures()
    counts = _counts(found, bank)
    return Result(
        name=name,
        width=size[0],
        height=size[1],
        counts=counts,
        truncated=found.truncated,
        doubt=round(found.doubt, 2),
        detections=detections,
    )


def roboflow_result_of(name: str, size: tuple[int, int], found: Detections, bank: Bank) -> RoboflowResult:
    predictions = [
        Prediction(
            x=round((x1 + x2) / 2, 2),
            y=round((y1 + y2) / 2, 2),
            width=round(x2 - x1, 2),
            height=round(y2 - y1, 2),
            confidence=round(score, 5),
            label=bank.labels[id].name,
            class_id=id,
        )
        for id, score, (x1, y1, x2, y2) in found
    ]
    for prediction, mask in zip(predictions, found.masks or [], strict=False):
        prediction.points = [Point(x=x, y=y) for x, y in mask.outline()]
    image, counts = {"width": size[0], "height": size[1]}, _counts(found, bank)
    return RoboflowResult(
        name=name,
        image=image,
        counts=counts,
        truncated=found.truncated,
        doubt=round(found.doubt, 2),
        predictions=predictions,
    )
