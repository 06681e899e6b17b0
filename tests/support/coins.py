"""A real photograph, and where its 24 coins are."""

import numpy as np
from PIL import Image
from skimage import data, filters, measure, segmentation

PHOTO = Image.fromarray(data.coins()).convert("RGB")


def _outline_the_coins():
    """By a watershed, which shares nothing with the model."""
    grey = data.coins()
    basins = segmentation.watershed(filters.sobel(grey), np.select([grey < 30, grey > 150], [1, 2]))
    regions = [region for region in measure.regionprops(measure.label(basins == 2)) if region.area > 300]
    return [[region.bbox[index] for index in (1, 0, 3, 2)] for region in regions]


BOXES = _outline_the_coins()


def overlaps(found, truth):
    """Found x truth."""
    a, b = np.array(found, float).reshape(-1, 1, 4), np.array(truth, float)
    shared = (np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[:, 2:] - b[:, :2]).prod(-1) - shared)


def assert_found(found, truth, least=0.9, overlap=0.6):
    """Nearly every object is found, none twice, and little else."""
    hits = overlaps(found, truth) > overlap
    assert hits.sum(0).max() == 1
    assert hits.any(0).mean() >= least and hits.any(1).mean() >= least
