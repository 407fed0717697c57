"""Jang's 1993 experiment: predict x(t + 6) of the Mackey-Glass series from x(t − 18), …, x(t)."""

import numpy as np

from boneax.estimators import AnfisRegressor


def series(length: int = 1124, delay: int = 17, substeps: int = 10) -> np.ndarray:
    """dx/dt = 0.2 x(t − τ) / (1 + x(t − τ)¹⁰) − 0.1 x(t) from x(0) = 1.2, by Runge-Kutta."""
    lag, h = delay * substeps, 1 / substeps
    x = [0.0] * lag + [1.2]

    def slope(now: float, before: float) -> float:
        return 0.2 * before / (1 + before**10) - 0.1 * now

    for _ in range(length * substeps):
        now, start, end = x[-1], x[-1 - lag], x[-lag]
        k1 = slope(now, start)
        k2 = slope(now + h * k1 / 2, (start + end) / 2)
        k3 = slope(now + h * k2 / 2, (start + end) / 2)
        x.append(now + h * (k1 + 2 * k2 + 2 * k3 + slope(now + h * k3, end)) / 6)
    return np.array(x[lag::substeps])


def mackey_glass_rmse() -> float:
    """Two bells on each of four inputs make 16 rules. The first 500 rows train, and the next 500 test."""
    x, t = series(), np.arange(118, 1118)
    inputs, target = np.stack([x[t - 18], x[t - 12], x[t - 6], x[t]], axis=1), x[t + 6]
    model = AnfisRegressor(placement="grid", firing="product", ridge=1e-6, epochs=500, random_state=0)
    errors = model.fit(inputs[:500], target[:500]).predict(inputs[500:]) - target[500:]
    return float(np.sqrt(np.mean(errors**2)))


if __name__ == "__main__":
    print(f"Test RMSE {mackey_glass_rmse():.4f}")
