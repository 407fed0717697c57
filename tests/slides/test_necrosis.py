import numpy as np
import pytest

from boneax.errors import UsageError
from boneax.settings.slides import Slides
from boneax.slides import necrosis


@pytest.mark.parametrize(
    ("classes", "flags", "expected"),
    [
        (["Non-Tumor", "Non-Viable-Tumor", "Viable", "viable: non-viable"], {}, ([1], [2, 3])),
        (["synthetic-necrotic", "synthetic-non-tumor", "synthetic-viable"], {}, ([0], [2])),
        (["NonViable", "not viable", "Necrosis", "non-necrotic", "ViableTumor"], {}, ([0, 1, 2], [4])),
        (["dead", "stroma", "viable"], {"necrotic_classes": "Dead"}, ([0], [2])),
        (["necrotic", "viable", "viable: non-viable"], {"viable_classes": "viable"}, ([0], [1])),
    ],
)
def test_classes_are_told_by_name_or_flag(classes, flags, expected):
    assert necrosis.tumour_classes(classes, Slides(**flags)) == expected


def test_wrong_classes_are_refused():
    with pytest.raises(UsageError, match="--viable_classes names 'c': choose from a, b"):
        necrosis.tumour_classes(["a", "b"], Slides(viable_classes="c"))
    with pytest.raises(UsageError, match="necrotic and as viable"):
        necrosis.tumour_classes(["a", "b"], Slides(viable_classes="a", necrotic_classes="A"))


def test_a_model_that_knows_no_necrosis_does_not_report_none():
    found = necrosis.measure(np.array([1.0, 2.0]), necrosis.tumour_classes(["normal", "viable"], Slides()))
    assert found.percent is None and "--necrotic_classes" in found.reason
