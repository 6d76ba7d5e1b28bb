"""Annotators who share rows and so check each other, by expectation-maximisation.

Arrays are (rows, classes), but for those of Sources and of the calibration.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from skepd._data._annotations import Annotations
from skepd._data._evidence import Evidence
from skepd._inference._calibration import calibrate, calibrated, logarithms
from skepd._inference._confusion import Confusions
from skepd._inference._lesson import surest
from skepd._inference._rules import Rules, find_rules
from skepd._inference._verdict import Sources, Verdict, judge, settled

# With fewer rows on which answers can be compared, only the features can judge an annotator.
_LEAST_OVERLAP, _LEAST_OVERLAP_SHARE = 30, 0.1
_STEPS = 20
# The first steps leave the features out, whose calibration needs annotators that are known a bit.
_CALIBRATE_AT, _LEARN_AT = (3, 6, 9, 12, 15, 18), (2, 6, 12)
_CALIBRATION_ROWS = 50_000
# With this many answers in each cell of a matrix, on rows that have three, it needs no features.
_ANSWERS_PER_CELL = 10
# Members see what the rules see, so much of what they say has been counted already.
_FEATURES_BESIDE_RULES = 0.5
# The annotators' matrices are estimated too, which the posterior's own spread leaves out.
_WIDENING = 2


def is_crowd(data: Evidence) -> bool:
    """Whether enough rows have several answers."""
    if data.annotations is None:
        return False
    sizes = data.annotations.per_row[data.has_weight]
    n_answered = np.sum(sizes > 0)
    least = max(min(_LEAST_OVERLAP, n_answered / 2), _LEAST_OVERLAP_SHARE * n_answered, 1)
    return bool(np.sum(sizes > 1) >= least)


def is_mostly_rules(answers: Annotations) -> bool:
    return bool(find_rules(answers)[answers.annotators].mean() > 0.5)


def _check_each_other(people: Annotations, n_classes: int) -> bool:
    """Whether the answers alone settle the typical annotator's matrix.

    Features should then have no say in it. They would pull the classes towards what the members
    can see, and make errors of whatever the annotators agree on beyond that.
    """
    if not len(people.rows):
        return False
    counts = np.bincount(people.annotators, people.per_row[people.rows] >= 3)
    return bool(np.median(counts[people.annotators]) >= _ANSWERS_PER_CELL * n_classes**2)


def weigh_crowd(answers: Annotations, held_out_proba: np.ndarray | None, data: Evidence) -> Sources:
    n_classes, has_say = len(data.classes), data.has_weight & ~data.is_silent
    by_rule = find_rules(answers)[answers.annotators]
    is_ruled = is_mostly_rules(answers)
    people = Confusions(answers.select(~by_rule), n_classes)
    rules = Rules(answers.select(by_rule), n_classes, data.has_weight, is_ruled)
    leans_on_features = not is_ruled and not _check_each_other(people.answers, n_classes)
    scores = None if held_out_proba is None else logarithms(held_out_proba)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(has_say))[:_CALIBRATION_ROWS]

    def calibration(log_likelihood: np.ndarray, scores: np.ndarray) -> np.ndarray:
        known = settled(softmax(log_likelihood, axis=1), data)[sample] + np.float32(1e-9)
        return calibrate(scores[:, sample], np.ascontiguousarray(known.T))

    # Beside people, a rule may be someone who always gives one label.
    posterior = (answers if is_ruled else people.answers).votes(n_classes).astype(np.float32) + 0.01
    posterior = settled(posterior / posterior.sum(axis=1, keepdims=True), data)
    shares = _shares(posterior[has_say])
    if is_ruled:
        # Votes show the sizes of the classes only as far as the rules cover them evenly.
        shares = (shares + 1 / n_classes) / 2
    for step in range(_STEPS):
        shares = shares if is_ruled else _shares(posterior[has_say])
        if not leans_on_features or scores is None or step < _CALIBRATE_AT[0]:
            log_prior = np.log(shares)
        people.update(posterior * has_say[:, None])
        of_rules = rules.log_likelihood(shares)
        # People judge the rules, and not the other way round.
        counted = of_rules if is_ruled else np.zeros_like(of_rules)
        if step in _LEARN_AT:
            people.learn_shrinkage(log_softmax(log_prior + counted, axis=1), has_say)
        log_likelihood = people.log_likelihood() + counted
        if by_rule.any():
            rules.update(settled(softmax(log_likelihood + np.log(shares), axis=1), data), counted)
        if scores is not None and leans_on_features and step in _CALIBRATE_AT:
            log_prior = np.log(calibrated(scores, calibration(log_likelihood, scores))).T
        # Half steps, since rows that are all updated at once could swing back and forth.
        posterior += settled(softmax(log_prior + log_likelihood, axis=1), data)
        posterior /= 2

    if scores is not None and not is_ruled and not leans_on_features:
        log_prior = np.log(calibrated(scores, calibration(log_likelihood, scores))).T
    log_prior, independence = np.broadcast_to(log_prior, posterior.shape), 1.0
    if is_ruled:
        log_likelihood += rules.nearer_to_a_vote(of_rules, shares) - of_rules
    else:
        weight, independence, rule_weight = people.learn_weights(log_prior, of_rules, has_say)
        log_prior = weight * log_prior
        log_likelihood = rule_weight * of_rules + independence * log_likelihood
    if is_ruled and scores is not None:
        # Members mimic the rules, so a calibration may make them humbler, but not bolder.
        trust = _FEATURES_BESIDE_RULES * min(np.exp(calibration(log_likelihood, scores)[0]), 1)
        usual = np.exp(scores[:, sample]).mean(axis=1) + 0.1 / n_classes
        log_prior = log_prior + np.float32(trust) * (scores.T - np.log(usual))
    prior, likelihood = softmax(log_prior, axis=1).T, softmax(log_likelihood, axis=1).T
    return Sources(prior, likelihood, np.zeros(n_classes, dtype=bool), independence)


def _shares(posterior: np.ndarray) -> np.ndarray:
    counts = posterior.sum(axis=0, dtype=float) + 1
    return (counts / counts.sum()).astype(np.float32)


def crowd_lesson(held_out_proba: np.ndarray | None, data: Evidence) -> Evidence:
    """The labels for the next members, from the answers and the last members' predictions."""
    assert data.annotations is not None
    return surest(judge(weigh_crowd(data.annotations, held_out_proba, data), data).proba, data)


def crowd_interval(verdict: Verdict, data: Evidence) -> tuple[float, float]:
    """Around the share of wrong labels."""
    answers, quality = data.annotations, verdict.quality[data.is_used]
    assert answers is not None
    margin = _WIDENING * 1.96 * np.sqrt(np.sum(quality * (1 - quality)) + 1) / len(quality)
    # They are estimated from the rows that have several answers.
    margin /= np.sqrt(np.mean(answers.per_row[data.is_used] > 1))
    # Rules err together by their nature, so their agreement bounds nothing.
    by_people = np.bincount(answers.rows, ~find_rules(answers)[answers.annotators], len(data))
    is_ruled = ((by_people == 0) & ~data.is_trusted)[data.is_used]
    unbounded = np.mean(is_ruled * (quality - 1 / len(data.classes)).clip(0))
    # Annotators who err together now and then also do so unanimously, which nothing shows.
    unbounded += (1 - verdict.independence) * verdict.noise_rate
    low = verdict.noise_rate - margin - np.mean(is_ruled * (1 - quality))
    return float(max(low, 0)), float(min(verdict.noise_rate + margin + unbounded, 1))
