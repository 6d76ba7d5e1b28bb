"""Label Studio's full JSON export, as the rows that its CSV and JSON-MIN exports have."""

from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]


def is_task(record: Record) -> bool:
    annotations = record.get("annotations")
    return (
        type(record.get("data")) is dict
        and type(annotations) is list
        and all(type(each) is dict and type(each.get("result")) is list for each in annotations)
    )


def annotation_numbers(task: Record) -> list[int]:
    """One for each of its rows. A task that nobody answered has a row too."""
    annotations = task["annotations"]
    kept = [at for at, each in enumerate(annotations) if not each.get("was_cancelled")]
    return kept or [len(annotations)]


def annotation(task: Record, number: int) -> Record:
    return task["annotations"][number] if number < len(task["annotations"]) else {"result": []}


def results(task: Record, number: int) -> Iterator[tuple[int, Record]]:
    """Relations between regions stand among them, and have no value."""
    for at, result in enumerate(annotation(task, number)["result"]):
        if type(result) is dict and "from_name" in result and type(result.get("value")) is dict:
            yield at, result


def task_rows(task: Record) -> Iterator[Record]:
    for number in annotation_numbers(task):
        answers: dict[str, list[Any]] = {}
        for _, result in results(task, number):
            value = result["value"].get(result.get("type"), result["value"])
            answers.setdefault(result["from_name"], []).append(value)
        who = annotation(task, number).get("completed_by")
        who = who.get("email", who.get("id")) if type(who) is dict else who
        own = {"id": task.get("id"), **answers, "annotator": who}
        own["annotation_id"] = annotation(task, number).get("id")
        # An imported column may have the name of an answer, and hold an earlier label.
        data = {
            f"data.{name}" if name in own else name: each for name, each in task["data"].items()
        }
        yield own | data
