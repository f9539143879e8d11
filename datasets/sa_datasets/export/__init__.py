"""Datasets as folders of PNG files, for other toolkits."""

from sa_datasets.export.exporter import LAYOUTS, Export, export_dataset

__all__ = ["LAYOUTS", "Export", "export_dataset"]
