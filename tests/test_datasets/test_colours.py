import numpy as np

from sa_datasets.colours import colourise, contact_sheet, overlay, shrink
from sa_datasets.taxonomies import Taxonomy

CLASSES = Taxonomy.from_names("own", ["a", "b"], [(200, 0, 0), (0, 0, 100)])
LABEL = np.array([[0, 1, 255]], np.uint8)


def test_ignored_pixels_are_black_alone_and_untinted_in_an_overlay():
    assert colourise(LABEL, CLASSES).tolist() == [[[200, 0, 0], [0, 0, 100], [0, 0, 0]]]
    tinted = overlay(np.full((1, 3, 3), 40, np.uint8), LABEL, CLASSES, opacity=0.25)
    assert tinted.tolist() == [[[80, 30, 30], [30, 30, 55], [40, 40, 40]]]


def test_shrinking_a_label_invents_no_class():
    label = np.random.default_rng(0).choice(np.array([0, 9], np.uint8), (30, 100))
    assert shrink(label, 40).shape == (12, 40)
    assert set(shrink(label, 40).ravel()) == {0, 9}


def test_a_contact_sheet_holds_every_pixel_of_uneven_rows():
    wide, tall = np.full((5, 20, 3), 1, np.uint8), np.full((12, 4, 3), 2, np.uint8)
    sheet = contact_sheet([[wide, tall], [tall]])
    assert ((sheet == 1).sum(), (sheet == 2).sum()) == (wide.size, 2 * tall.size)
