"""Your own images: from a folder to a model and a report. See docs/own-images.md."""
