"""Pictures, boxes, masks and label files."""
