import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from boneax.errors import UsageError
from boneax.settings.stages import Decision
from boneax.systems import decision

RANDOM = np.random.default_rng(0)
DISEASED = RANDOM.random(400) < 0.15
HELD_OUT = np.clip(RANDOM.normal(0.12 + 0.2 * DISEASED, 0.1), 0, 1)


@pytest.mark.parametrize(
    ("disease", "other"),
    [
        ("tumor", "normal"),
        ("Fractured", "Non_fractured"),
        ("abnormal", "Normal"),
        ("cancer", "Healthy"),
        ("fracture", "no fracture"),
        ("nodule", "normal"),
        ("nonunion", "normal"),
        ("fractured", "unfractured"),
        ("malignant", "benign"),
        ("benign", "normal"),
        ("1", "0"),
    ],
)
def test_the_disease_is_the_positive_class(disease, other):
    classes = sorted([disease, other])
    assert classes[decision.positive_class(Decision(), classes)] == disease
    assert classes[decision.positive_class(Decision(positive=other.upper()), classes)] == other


def test_a_positive_class_needs_two_classes():
    with pytest.raises(UsageError, match="two classes"):
        decision.positive_class(Decision(sensitivity=0.9), "abc")


def test_no_threshold_has_a_higher_balanced_accuracy():
    cut = decision.threshold(Decision(), DISEASED, HELD_OUT)
    best = max(balanced_accuracy_score(DISEASED, other <= HELD_OUT) for other in HELD_OUT)
    assert balanced_accuracy_score(DISEASED, cut <= HELD_OUT) == best


def test_the_sensitivity_asked_for_is_just_reached():
    cut = decision.threshold(Decision(sensitivity=0.95), DISEASED, HELD_OUT)
    assert np.mean(HELD_OUT[DISEASED] > cut) < 0.95 <= np.mean(HELD_OUT[DISEASED] >= cut)
