"""Classes as sets of concepts, from which every mapping between them follows."""

from sa_datasets.taxonomies.catalogue import CLASS_TABLES, TAXONOMIES, class_table, load_taxonomy
from sa_datasets.taxonomies.class_files import (
    read_class_colours,
    read_class_table,
    write_class_table,
)
from sa_datasets.taxonomies.mapping import Destination, destinations, lookup_table
from sa_datasets.taxonomies.taxonomy import IGNORE, LabelClass, Role, Taxonomy
from sa_datasets.taxonomies.training import common_taxonomy, training_taxonomy

__all__ = [
    "CLASS_TABLES",
    "IGNORE",
    "TAXONOMIES",
    "Destination",
    "LabelClass",
    "Role",
    "Taxonomy",
    "class_table",
    "common_taxonomy",
    "destinations",
    "load_taxonomy",
    "lookup_table",
    "read_class_colours",
    "read_class_table",
    "training_taxonomy",
    "write_class_table",
]
