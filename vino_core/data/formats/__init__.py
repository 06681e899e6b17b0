"""Label files: COCO, YOLO and Pascal VOC."""
