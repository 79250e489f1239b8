"""Each task's analysis by the task's name, and which task a model is of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeVar

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.models.catalogue import unknown_model
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.tasks.registry import built_in_tasks, import_each

SomeAnalysis = TypeVar("SomeAnalysis", bound=type[Analysis])
_ANALYSES: dict[str, Analysis] = {}


def register_analysis(analysis: SomeAnalysis) -> SomeAnalysis:
    """Give a task an analysis of its own, in place of the one that any task has.

    Args:
        analysis: A subclass of `Analysis`, whose `task` is the task's name.

    >>> @manyarms.register_analysis
    ... class LeapfrogAnalysis(manyarms.Analysis):
    ...     task = "leapfrog"
    """
    ours = analysis.__module__.startswith(f"{__package__}.")
    if not analysis.task or not ours and analysis.task in built_in_tasks():
        raise ManyarmsError(f'{analysis.__name__} needs task = "NAME", of a task of your own.')
    _ANALYSES[analysis.task] = analysis(analysis.task)
    return analysis


@cache
def built_in_analyses() -> Mapping[str, Analysis]:
    return {name: _ANALYSES[name] for name in import_each(str(__package__), "analysis")}


def analysis_of(task: str) -> Analysis:
    return built_in_analyses().get(task) or _ANALYSES.get(task) or Analysis(task)


def bare_model(model: str) -> str:
    """Without the task that TASK:MODEL names."""
    return model.rpartition(":")[2]


def task_of(model: str, tasks: Sequence[str]) -> str:
    """The one task among these that the model is of."""
    named, _, model = model.rpartition(":")
    if named and named not in tasks:
        raise unknown("task", named, tasks)
    fitting = [task for task in ([named] if named else tasks) if analysis_of(task).offers(model)]
    if len(fitting) > 1:
        choices = " or ".join(f"{task}:{model}" for task in fitting)
        raise ManyarmsError(
            f"The model {model} suits several of the study's tasks. Write {choices}."
        )
    if fitting:
        return fitting[0]
    if others := [task for task, analysis in built_in_analyses().items() if analysis.offers(model)]:
        raise ManyarmsError(f"This study has no {others[0]} task. Choose a model of its own task.")
    every = dict.fromkeys([*tasks, *built_in_analyses()])
    raise unknown_model(
        model, dict.fromkeys(n for t in every for n in analysis_of(t).model_names())
    )


def usual_models(data: Dataset) -> dict[str, list[str]]:
    """What `compare` fits for each task unless told otherwise. The first is its main model."""

    tasks = data.tasks

    def spelled(task: str, model: str) -> str:
        shared = sum(analysis_of(other).offers(model) for other in tasks) > 1
        return f"{task}:{model}" if shared else model

    return {
        task: [spelled(task, model) for model in analysis_of(task).usual_models(data)]
        for task in tasks
    }
