"""Results for people and other programs: console, CSV, HTML, COCO and YOLO."""
