"""Turns downloads, folders and videos into datasets. `adapters` knows each format's layout."""

from typing import TYPE_CHECKING

from sa_datasets.lazy import lazy_exports

if TYPE_CHECKING:
    from sa_datasets.conversion.cluster import cluster_executor
    from sa_datasets.conversion.converter import convert
    from sa_datasets.conversion.report import Report

__all__ = ["Report", "cluster_executor", "convert"]

__getattr__ = lazy_exports(
    __name__, cluster=["cluster_executor"], converter=["convert"], report=["Report"]
)
