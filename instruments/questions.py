"""Comprehension checks and demographics, each defined in text/NAME.toml."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from manyarms.tasks.prompts import Entry, Pages, Question, StepContext, answers, ask_until_valid
from manyarms.tasks.settings import Name, Settings, TextStep

Option = Annotated[str, Field(min_length=1, max_length=200)]


class ComprehensionStep(TextStep):
    kind: Literal["comprehension"] = "comprehension"
    attempts: int = Field(3, ge=1, le=20)


class DemographicsStep(TextStep):
    kind: Literal["demographics"] = "demographics"


class Query(Settings):
    """Offers `options`; or takes a whole number within `range`; or takes any text."""

    id: Name
    text: str = Field(min_length=1, max_length=400)
    options: tuple[Option, ...] = Field((), max_length=9)
    range: tuple[int, int] | None = None
    correct: int | None = None
    explanation: str = ""

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        if self.options and self.range:
            raise ValueError("give options or a range, not both")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("write the range as [lowest, highest]")
        if len(set(self.options)) < len(self.options):
            raise ValueError("two options are the same. Reword one")
        if self.correct is not None and not 1 <= self.correct <= len(self.options):
            raise ValueError("correct must be the number of one of the options, counting from 1")
        return self


class Questionnaire(Settings):
    title: str
    questions: tuple[Query, ...] = Field(min_length=1, max_length=200)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({query.id for query in self.questions}) < len(self.questions):
            raise ValueError("two questions have the same id. Give each its own")
        return self


class Quiz(Questionnaire):
    @model_validator(mode="after")
    def _markable(self) -> Self:
        for query in self.questions:
            if query.correct is None:
                raise ValueError(f"question '{query.id}' needs options, and correct = a number")
        return self


def play_comprehension(context: StepContext, step: ComprehensionStep, quiz: Questionnaire) -> None:
    """Repeat each question, with its explanation, until it is right or the attempts run out."""
    for number, query in enumerate(quiz.questions, 1):
        position = (number, len(quiz.questions))
        context.report(number - 1, len(quiz.questions))
        tries = [int(row["value"]) for row in context.rows("answers") if row["item"] == query.id]
        while query.correct not in tries and len(tries) < step.attempts:
            response = context.ask(
                Question(quiz.title, query.text, query.options, query.id, position)
            )
            tries.append(response.value + 1)
            cells = {"item": query.id, "value": tries[-1], "key": query.correct}
            context.record("answers", cells | response.cells)
            if tries[-1] != query.correct:
                context.ask(Pages(context.say("questions.wrong", explanation=query.explanation)))


def whole_number_problem(say: Callable[..., str], low: int, high: int, typed: str) -> str:
    if typed.removeprefix("-").isdecimal() and low <= int(typed) <= high:
        return ""
    return say("questions.whole_number", low=low, high=high)


def play_demographics(context: StepContext, form: Questionnaire) -> None:
    """A typed answer may be left empty."""

    def problem(query: Query, typed: str) -> str:
        return (
            whole_number_problem(context.say, *query.range, typed) if query.range and typed else ""
        )

    answered = answers(context)
    for number, query in enumerate(form.questions, 1):
        if query.id in answered:
            continue
        position = (number, len(form.questions))
        context.report(number - 1, len(form.questions))
        if query.options:
            response = context.ask(
                Question(form.title, query.text, query.options, query.id, position)
            )
            value = query.options[response.value]
        else:
            entry = Entry(form.title, query.text, query.id, position=position)
            response = ask_until_valid(context.ask, entry, partial(problem, query))
            value = response.value
        context.record("answers", {"item": query.id, "value": value, **response.cells})
