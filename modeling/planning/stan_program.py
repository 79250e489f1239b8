"""The `stan_program` call."""

from collections.abc import Sequence

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.dataset import Arms, Source
from manyarms.modeling.engines.programs import program_text
from manyarms.modeling.fitting.constants import Constants, names_in
from manyarms.modeling.models.registry import Model, model_name
from manyarms.modeling.planning.design import Design
from manyarms.modeling.tasks.registry import analysis_of, bare_model, built_in_analyses, task_of


def stan_program(
    model: Model | None = None,
    horizons: Sequence[int] = (1, 6),
    *,
    study: Source | None = None,
    constants: Constants | None = None,
) -> str:
    """A model as a self-contained Stan program, to edit and pass to `fit(stan=...)`.

    Args:
        model: A name from docs/models.md, or your own model's class, file or name. By default,
            the one that suits the study, or eei-ewa.
        horizons: Without a study, the design's numbers of free choices, if the model has them.
        study: Gives the number of arms and the constants, which are written into the program.
            Without one, a model for any number of arms is written for three.
        constants: The model's fixed numbers by name, in place of the study's.

    >>> print(manyarms.stan_program("delta+lapse", study="my-study"))
    """
    design = None if study is None else Design.of(study)
    name = model_name(model) if model else design.main_model if design else "eei-ewa"
    if design:
        design = design.with_constants(constants, [name])
        return program_text(design.plan(name, np.random.default_rng(0)).family, standalone=True)
    analysis = analysis_of(task_of(name, list(built_in_analyses())))
    if names_in([name]) or constants:
        raise ManyarmsError(f"The model {name} takes its constants from a study. Give --study.")
    levels = horizons if analysis.level_column else ()
    family = analysis.family(bare_model(name), Arms(2 if levels else 3), levels)
    family.require_sound()
    return program_text(family, standalone=True)
