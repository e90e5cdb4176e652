"""What scores on several questions are read against: the commonest answers, and two reviewers' agreement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.core.items import Labelled, Output
from harness.core.labels import Answer, Choice, Question, Task
from harness.core.questions import Several
from harness.core.result import Difference
from harness.scoring.score import Gold, ScoredOutputs


def commonest_answers(gold: Gold) -> dict[str, Answer]:
    """Among the test items themselves, so that no other constant answer is right more often."""
    answers = {}
    for name, question in gold.task.named.items():
        values = [item.answers[name] for item in gold.items if name in item.answers]
        answers[name] = Answer(question.commonest(values)) if values else Answer(None, "unparsable")
    return answers


def always(answers: dict[str, Answer], gold: Gold) -> ScoredOutputs:
    return gold.mark([Output(item.id, answers=answers) for item in gold.items])


def agreement(scored: ScoredOutputs, test: Sequence[Labelled]) -> dict[str, Difference]:
    """By METRIC and METRIC/QUESTION: a system's mean agreement with two reviewers, minus theirs with each other."""
    reviewed, by_metric = {example.item.id: example for example in test if example.reviews}, dict[str, list[Question]]()
    for question in scored.gold.task.questions:
        if any(question.name in example.reviews for example in reviewed.values()):
            by_metric.setdefault(_agreement_metric(question), []).append(question)
    found = {}
    for metric, questions in by_metric.items():
        if len(questions) > 1:
            found[metric] = _against_reviewers(scored, reviewed, questions, metric)
        found |= {f"{metric}/{one.name}": _against_reviewers(scored, reviewed, [one], metric) for one in questions}
    return found


def _agreement_metric(question: Question) -> str:
    if isinstance(question, Choice) and question.ordered:
        return "weighted-kappa"
    return "kappa" if question.heads else "set-f1" if isinstance(question, Several) else "accuracy"


def _against_reviewers(
    scored: ScoredOutputs, reviewed: Mapping[str, Labelled], questions: Sequence[Question], metric: str
) -> Difference:
    """Each question is put twice, with each reviewer as the gold. The other reviewer is then one more system."""
    twice = {f"{side} {one.name}": (one, side) for one in questions for side in (0, 1)}
    task = Task(tuple(replace(question, name=name) for name, (question, _) in twice.items()), several=True)
    items, ours, theirs = [], list[Output](), []
    for item in (item for item in scored.gold.items if item.id in reviewed):
        reviews = reviewed[item.id].reviews
        both = {name: (reviews[one.name], side) for name, (one, side) in twice.items() if one.name in reviews}
        items.append(replace(item, answers={name: pair[side] for name, (pair, side) in both.items()}))
        other = {name: Answer(pair[1 - side]) for name, (pair, side) in both.items()}
        theirs.append(Output(item.id, answers=dict.fromkeys(twice, Answer(None, "unparsable")) | other))
        for output in scored.outputs[item.id]:
            ours.append(replace(output, answers={name: output.answer(one.name) for name, (one, _) in twice.items()}))
    gold = replace(scored.gold, items=items, task=task)
    return gold.mark(ours).minus(gold.mark(theirs), metric)
