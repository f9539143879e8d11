"""What a dataset holds, and whether it can be trusted."""

from sa_datasets.inspection.comparison import expand_names, open_for_comparison
from sa_datasets.inspection.gallery import Gallery, choose_gallery
from sa_datasets.inspection.summary import Summary, summarise
from sa_datasets.inspection.verification import Verification, verify

__all__ = [
    "Gallery",
    "Summary",
    "Verification",
    "choose_gallery",
    "expand_names",
    "open_for_comparison",
    "summarise",
    "verify",
]
