"""The noise matrix, and the probability of each row's true class."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax


@dataclass
class Posterior:
    proba: np.ndarray  # P(true class | x, given label)
    transition: np.ndarray  # P(given label | true class)
    quality: np.ndarray


def infer_posterior(
    mean_proba: np.ndarray, labels: np.ndarray, trusted: np.ndarray, used: np.ndarray
) -> Posterior:
    n, K = mean_proba.shape
    pred, conf = mean_proba.argmax(1), mean_proba.max(1)
    T = np.eye(K) + 0.5 / K
    for k in range(K):
        rows = np.flatnonzero((pred == k) & used)
        if len(rows):
            T[k] += np.bincount(labels[rows[conf[rows] >= np.median(conf[rows])]], minlength=K)
    T /= T.sum(1, keepdims=True)
    L = np.log(np.maximum(mean_proba, 1e-6)).astype(float)
    lik = T.T[labels]

    def f(th: np.ndarray) -> tuple[float, np.ndarray]:
        p = softmax(np.exp(th[0]) * L + th[1:], axis=1)
        j = p * lik
        z = j.sum(1)
        g = p - j / z[:, None]
        return (-np.log(z).sum() + 0.05 * th @ th) / n, (
            np.r_[np.exp(th[0]) * (g * L).sum(), g.sum(0)] + 0.1 * th
        ) / n

    th = minimize(f, np.zeros(K + 1), jac=True, method="L-BFGS-B").x
    post = softmax(np.exp(th[0]) * L + th[1:], axis=1) * lik
    post /= post.sum(1, keepdims=True)
    post[trusted] = np.eye(K)[labels[trusted]]
    return Posterior(post, T, post[np.arange(n), labels])
