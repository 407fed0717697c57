"""The papers' jobs as ordinary scripts, which import nothing of boneax or JAX.

python -m benchmarks.scripts.SYSTEM PLAN.json OUT [--tuned]

A plan holds the files, the labels, the preset's flags, and the outer and inner folds that boneax draws.
A script decodes each image once and keeps it in memory, saves its model, and writes its scores. It is spared
what else boneax does in a run: checking the files, confidence intervals, figures and the report.
"""
