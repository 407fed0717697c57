import numpy as np
import pytest

from boneax.evaluation import confidence, studies
from boneax.evaluation.metrics import Scored


def scored(labels, diseased):
    diseased = np.array(diseased)
    return Scored(np.array(labels), (diseased >= 0.5).astype(int), np.c_[1 - diseased, diseased])


def test_views_are_pooled_and_one_diseased_view_makes_the_study_diseased():
    views = scored([0, 1, 0, 0, 0], [0.1, 0.7, 0.2, 0.6, 0.1])
    pooled = studies.pool(views, np.array([0, 0, 1, 1, 1]), 1, np.full(5, 0.35))
    assert pooled.probabilities[:, 1] == pytest.approx([0.4, 0.3])
    assert pooled.labels.tolist() == pooled.predicted.tolist() == [1, 0]


def test_the_calibration_error_weighs_each_bin_by_its_rows():
    found = confidence.reliability(scored([0, 0, 0, 1, 1], [0.15, 0.15, 0.15, 0.15, 0.85]), positive=1)
    assert found["expected_calibration_error"] == pytest.approx((4 * 0.1 + 0.15) / 5)


def test_the_most_doubtful_are_passed_on_first():
    doubt, right = np.array([0.1, 0.9, 0.2, 0.8]), np.array([True, False, True, False])
    curves = confidence.deferral(doubt, right, right_if_passed=np.array([False, True, True, False]))
    assert curves["all"][::5] == [0.5, 0.75, 0.75, 0.75, 0.5]
    assert curves["kept"][:20:5] == pytest.approx([0.5, 2 / 3, 1, 1])
